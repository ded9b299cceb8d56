#include "audit/bench/retainers/scanner.h"

#include "audit/bench/driver/io.h"
#include "audit/bench/driver/units.h"

#include <inttypes.h>
#include <string.h>

static void advance(scanner *in) {
  in->line += in->next == '\n';
  in->next = getc_unlocked(in->file); /* NOLINT(concurrency-mt-unsafe): there is one thread */
  if (in->next == EOF && ferror(in->file))
    cannot("read", in->path);
}

static _Noreturn void reject(const scanner *in, const char *reason) {
  if (in->next == EOF)
    fatal("%s is cut short: it breaks off at line %" PRIu64, in->path, in->line);
  fatal("%s %s: line %" PRIu64 ": %s", in->path, in->verdict, in->line, show_name(reason).text);
}

scanner scanner_open(const char *path, const char *verdict) {
  scanner in = {.file = open_input(path), .path = path, .verdict = verdict, .line = 1};
  advance(&in);
  for (const char *mark = "\xef\xbb\xbf"; *mark && in.next == (unsigned char)*mark; mark++)
    advance(&in);
  return in;
}

void scanner_close(scanner *in) {
  if (scan_peek(in) != EOF)
    reject(in, "more follows the closing brace");
  fclose(in->file);
}

int scan_peek(scanner *in) {
  while (in->next == ' ' || in->next == '\n' || in->next == '\r' || in->next == '\t')
    advance(in);
  return in->next;
}

void scan_expect(scanner *in, char mark) {
  if (scan_peek(in) != mark) {
    char reason[16];
    snprintf(reason, sizeof reason, "'%c' expected", mark);
    reject(in, reason);
  }
  advance(in);
}

bool scan_has_item(scanner *in, size_t taken, char closer) {
  if (scan_peek(in) == closer) {
    advance(in);
    return false;
  }
  if (taken > 0)
    scan_expect(in, ',');
  return true;
}

static bool is_digit(int byte) {
  return byte >= '0' && byte <= '9';
}

uint64_t scan_count(scanner *in) {
  if (!is_digit(scan_peek(in)))
    reject(in, "a whole number expected");
  int64_t count = 0;
  for (; is_digit(in->next); advance(in))
    if (__builtin_mul_overflow(count, 10, &count) ||
        __builtin_add_overflow(count, in->next - '0', &count))
      reject(in, "a number is too large");
  return (uint64_t)count;
}

typedef struct {
  scanner *in;
  bool bare; /* a number or a word, whose end only the byte after it shows */
} feed;

/* One byte at a time, since jansson does not give back what it has read ahead. */
static size_t feed_byte(void *buffer, size_t capacity, void *context) {
  (void)capacity;
  const feed *from = context;
  int next = from->in->next;
  if (next == EOF || (from->bare && strchr(",}] \t\r\n", next)))
    return 0;
  *(unsigned char *)buffer = (unsigned char)next;
  advance(from->in);
  return 1;
}

json_t *scan_value(scanner *in) {
  int first = scan_peek(in);
  feed from = {in, first != '{' && first != '[' && first != '"'};
  json_error_t error;
  json_t *value =
      json_load_callback(feed_byte, &from, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &error);
  if (!value)
    reject(in, error.text);
  return value;
}

json_t *scan_string(scanner *in) {
  if (scan_peek(in) != '"')
    reject(in, "a string expected");
  return scan_value(in);
}
