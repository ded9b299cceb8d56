/* Prints to memory, because printing reads slots and writing to a file may block. */
#include "code.h"

#include <math.h>

enum { MOST_NESTING = 200 }; /* a vector may contain itself */

typedef struct {
  ebb_thread *thread;
  FILE *out;
  bool quoted;
} printer;

static void print(const printer *to, value any, int nesting);

static void print_number(FILE *out, double number) {
  if (fabs(number) < 0x1p53 && number == floor(number))
    fprintf(out, "%lld", (long long)number);
  else if (isnan(number))
    fputs("nan", out);
  else
    fprintf(out, "%.15g", number);
}

static void print_text(FILE *out, const string *text, bool quoted) {
  if (!quoted) {
    fwrite(text->bytes, 1, text->length, out);
    return;
  }
  fputc('"', out);
  for (size_t i = 0; i < text->length; i++) {
    char byte = text->bytes[i];
    if (byte == '"' || byte == '\\' || byte == '\n')
      fputc('\\', out);
    fputc(byte == '\n' ? 'n' : byte, out);
  }
  fputc('"', out);
}

static void print_list(const printer *to, value list, int nesting) {
  for (char before = '('; kind_of(list) == PAIR; list = cdr(list), before = ' ') {
    fputc(before, to->out);
    print(to, car(list), nesting + 1);
  }
  if (list != NIL) {
    fputs(" . ", to->out);
    print(to, list, nesting + 1);
  }
  fputc(')', to->out);
}

static void print_vector(const printer *to, value vector, int nesting) {
  fputs("#(", to->out);
  for (size_t i = 0; i < ebb_vector_length(vector); i++) {
    fputs(i > 0 ? " " : "", to->out);
    print(to, ebb_vector_item(vector, i), nesting + 1);
  }
  fputc(')', to->out);
}

static void print(const printer *to, value any, int nesting) {
  static const char *const opaque[] = {[WEAK_MAP] = "weak map",
                                       [COROUTINE] = "coroutine",
                                       [CHANNEL] = "channel",
                                       [FILE_PORT] = "file"};
  if (nesting > MOST_NESTING)
    ebb_fail(to->thread, "cannot print a value that is nested more than 200 deep");
  neap_safepoint(to->thread->mutator);
  value_kind kind = kind_of(any);
  if (kind == NUMBER)
    print_number(to->out, to_number(any));
  else if (any == NIL)
    fputs("()", to->out);
  else if (kind == CONSTANT)
    fputs(any == TRUE ? "#t" : "#f", to->out);
  else if (kind == STRING || kind == SYMBOL)
    print_text(to->out, unbox(any), to->quoted && kind == STRING);
  else if (kind == PAIR)
    print_list(to, any, nesting);
  else if (kind == VECTOR)
    print_vector(to, any, nesting);
  else if (kind == CLOSURE)
    fprintf(to->out, "#<procedure %s>", text_of(((const closure *)unbox(any))->body->name));
  else if (kind == PRIMITIVE)
    fprintf(to->out, "#<primitive %s>", ((const primitive *)unbox(any))->name);
  else
    fprintf(to->out, "#<%s>", opaque[kind]);
}

char *ebb_print(ebb_thread *thread, const value *values, size_t count, bool quoted,
                size_t *length) {
  char *text = NULL;
  printer to = {thread, allocated(thread, open_memstream(&text, length)), quoted};
  for (size_t i = 0; i < count; i++)
    print(&to, values[i], 0);
  return allocated(thread, ferror(to.out) || fclose(to.out) != 0 ? NULL : text);
}
