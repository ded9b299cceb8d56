/* Reads a JSON file a piece at a time. A snapshot is nearly all numbers, and jansson would keep 40
 * bytes for each, so they are read here and everything else is handed to it. A failure is fatal. */
#ifndef NEAP_BENCH_SCANNER_H
#define NEAP_BENCH_SCANNER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
  FILE *file;
  const char *path;
  const char *verdict; /* what a syntax error says of the file, as in "is damaged" */
  uint64_t line;
  int next; /* the first byte that has not been taken, or EOF */
} scanner;

/* Skips any byte-order mark. "-" is standard input. */
scanner scanner_open(const char *path, const char *verdict);
/* Only space may be left. */
void scanner_close(scanner *in);

/* The next byte that is not space, or EOF. It is not taken. */
int scan_peek(scanner *in);
void scan_expect(scanner *in, char mark);
/* Whether the list that `closer` ends has an item after its first `taken`. Takes the comma or the
 * closer. */
bool scan_has_item(scanner *in, size_t taken, char closer);
/* A whole number from 0 to INT64_MAX. */
uint64_t scan_count(scanner *in);
/* These two return a new reference. */
json_t *scan_value(scanner *in);
json_t *scan_string(scanner *in);

#endif
