/* Prints to memory, because printing reads slots and writing to a file may block. */
#include "code.h"

#include <math.h>

enum { MOST_NESTING = 200 }; /* a vector may contain itself */

typedef struct {
  ebb_thread *thread;
  bool quoted;
} printer;

static void print(const printer *to, value any, int nesting);

static void put(const printer *to, const char *text) {
  ebb_scratch_append(to->thread, text, strlen(text));
}

static void print_number(const printer *to, double number) {
  char digits[32] = "nan";
  if (fabs(number) < 0x1p53 && number == floor(number))
    snprintf(digits, sizeof digits, "%lld", (long long)number);
  else if (!isnan(number))
    snprintf(digits, sizeof digits, "%.15g", number);
  put(to, digits);
}

static void print_text(const printer *to, const string *text, bool quoted) {
  if (!quoted) {
    ebb_scratch_append(to->thread, text->bytes, text->length);
    return;
  }
  put(to, "\"");
  for (const char *byte = text->bytes; byte < text->bytes + text->length; byte++) {
    if (*byte == '"' || *byte == '\\' || *byte == '\n')
      put(to, "\\");
    ebb_scratch_append(to->thread, *byte == '\n' ? "n" : byte, 1);
  }
  put(to, "\"");
}

static void print_list(const printer *to, value list, int nesting) {
  for (const char *before = "("; kind_of(list) == PAIR; list = cdr(list), before = " ") {
    put(to, before);
    print(to, car(list), nesting + 1);
  }
  if (list != NIL) {
    put(to, " . ");
    print(to, list, nesting + 1);
  }
  put(to, ")");
}

static void print_vector(const printer *to, value vector, int nesting) {
  put(to, "#(");
  for (size_t i = 0; i < ebb_vector_length(vector); i++) {
    put(to, i > 0 ? " " : "");
    print(to, ebb_vector_item(vector, i), nesting + 1);
  }
  put(to, ")");
}

static void print_opaque(const printer *to, const char *kind, const char *name) {
  put(to, "#<");
  put(to, kind);
  put(to, name);
  put(to, ">");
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
    print_number(to, to_number(any));
  else if (any == NIL)
    put(to, "()");
  else if (kind == CONSTANT)
    put(to, any == TRUE ? "#t" : "#f");
  else if (kind == STRING || kind == SYMBOL)
    print_text(to, unbox(any), to->quoted && kind == STRING);
  else if (kind == PAIR)
    print_list(to, any, nesting);
  else if (kind == VECTOR)
    print_vector(to, any, nesting);
  else if (kind == CLOSURE)
    print_opaque(to, "procedure ", text_of(((const closure *)unbox(any))->body->name));
  else if (kind == PRIMITIVE)
    print_opaque(to, "primitive ", ((const primitive *)unbox(any))->name);
  else
    print_opaque(to, opaque[kind], "");
}

const scratch_text *ebb_print(ebb_thread *thread, const value *values, size_t count, bool quoted) {
  printer to = {thread, quoted};
  ebb_scratch_clear(thread);
  for (size_t i = 0; i < count; i++)
    print(&to, values[i], 0);
  return &thread->scratch;
}
