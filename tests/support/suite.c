#include "tests/support/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void suite_begin(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0); /* so that an abort or a timeout shows which test was running */
  set_variable("NEAP_OPTIONS", NULL);
  if (argc > 1)
    cmocka_set_test_filter(argv[1]);
}

void check_contains(const char *text, const char *part, const char *file, int line) {
  if (strstr(text, part))
    return;
  print_error("\"%s\" is not in \"%s\"\n", part, text);
  _fail(file, line);
}

void set_variable(const char *name, const char *value) {
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): see the header */
  assert_int_equal(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

bool all_bytes_are(const void *start, size_t bytes, unsigned char value) {
  const unsigned char *first = start;
  return bytes == 0 || (*first == value && memcmp(first, first + 1, bytes - 1) == 0);
}
