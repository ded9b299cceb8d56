/* Turns source text into lists, symbols, strings and numbers. */
#include "code.h"

#include <ctype.h>
#include <stdlib.h>

enum { MOST_NESTING = 200, LONGEST_NUMBER = 64 };

reader ebb_reader(ebb_thread *thread, const char *source, size_t length, uint32_t first_line) {
  size_t mark = length >= 3 && memcmp(source, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
  return (reader){thread, source + mark, source + length, first_line, ebb_weak_map_new(thread)};
}

static _Noreturn void refuse(const reader *input, uint32_t line, const char *reason) {
  input->thread->line = line;
  ebb_fail(input->thread, "%s", reason);
}

static int peek(const reader *input) {
  return input->next < input->end ? (unsigned char)*input->next : EOF;
}

/* Reads CR LF as LF. */
static int take(reader *input) {
  int byte = peek(input);
  if (byte == '\0')
    refuse(input, input->line, "a NUL byte: save the program as UTF-8 text");
  input->next += byte != EOF;
  input->line += byte == '\n';
  return byte == '\r' && peek(input) == '\n' ? take(input) : byte;
}

/* Skips spaces and comments, and returns what follows them. */
static int peek_token(reader *input) {
  for (bool in_comment = false;;) {
    int byte = peek(input);
    in_comment |= byte == ';';
    if (byte == EOF || !(in_comment || isspace(byte)))
      return byte;
    in_comment &= take(input) != '\n';
  }
}

static int take_escape(reader *input) {
  int byte = take(input);
  if (byte != 'n' && byte != '"' && byte != '\\')
    refuse(input, input->line, "a backslash must be followed by n, \" or another backslash");
  return byte == 'n' ? '\n' : byte;
}

static value read_string(reader *input) {
  uint32_t line = input->line;
  ebb_thread *thread = input->thread;
  ebb_scratch_clear(thread);
  take(input);
  for (int byte; (byte = take(input)) != '"';) {
    if (byte == EOF)
      refuse(input, line, "this string is never closed");
    char meant = (char)(byte == '\\' ? take_escape(input) : byte);
    ebb_scratch_append(thread, &meant, 1);
  }
  return ebb_intern(thread, STRING, thread->scratch.bytes, thread->scratch.length);
}

static value parse_number(const reader *input, const char *start, size_t length) {
  char digits[LONGEST_NUMBER + 1];
  char *end;
  snprintf(digits, sizeof digits, "%.*s", length < LONGEST_NUMBER ? (int)length : LONGEST_NUMBER,
           start);
  double number = strtod(digits, &end);
  input->thread->line = input->line;
  if (end != digits + length)
    ebb_fail(input->thread, "%s is not a number", digits);
  return from_number(number);
}

static value read_atom(reader *input) {
  const char *start = input->next;
  do
    take(input);
  while (peek(input) != EOF && !isspace(peek(input)) && !strchr("()\";'", peek(input)));
  size_t length = (size_t)(input->next - start);
  if (length == 2 && start[0] == '#' && (start[1] == 't' || start[1] == 'f'))
    return from_bool(start[1] == 't');
  bool prefixed = length > 1 && (start[0] == '-' || start[0] == '+' || start[0] == '.');
  if (isdigit((unsigned char)start[prefixed]))
    return parse_number(input, start, length);
  if (length == 1 && start[0] == '.')
    refuse(input, input->line, "there are no dotted lists: use cons");
  return ebb_intern(input->thread, SYMBOL, start, length);
}

static value read_form(reader *input, int nesting);

static value read_list(reader *input, int nesting) {
  uint32_t line = input->line;
  value reversed = NIL;
  take(input);
  for (int byte; (byte = peek_token(input)) != ')';) {
    if (byte == EOF)
      refuse(input, line, "this ( is never closed");
    reversed = ebb_cons(input->thread, read_form(input, nesting + 1), reversed);
  }
  take(input);
  value list = ebb_reverse(input->thread, reversed);
  if (list != NIL)
    ebb_weak_map_set(input->thread, input->lines, list, from_number(line));
  return list;
}

static value read_form(reader *input, int nesting) {
  ebb_thread *thread = input->thread;
  if (nesting > MOST_NESTING)
    refuse(input, input->line, "lists are nested more than 200 deep");
  switch (peek_token(input)) {
  case EOF:
    refuse(input, input->line, "nothing follows this quote");
  case ')':
    refuse(input, input->line, "this ) closes nothing");
  case '(':
    return read_list(input, nesting);
  case '"':
    return read_string(input);
  case '\'':
    take(input);
    return ebb_cons(thread, ebb_symbol(thread, "quote"),
                    ebb_cons(thread, read_form(input, nesting + 1), NIL));
  default:
    return read_atom(input);
  }
}

bool ebb_read(reader *input, value *form) {
  if (peek_token(input) == EOF)
    return false;
  uint32_t line = input->line;
  *form = read_form(input, 0);
  input->thread->line = line;
  return true;
}
