/* A temporary folder, and whole files. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include "tests/support/suite.h"

/* An entry for a table of tests. The test finds the path of an empty folder in *state. */
#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, scratch_set_up, scratch_tear_down)
int scratch_set_up(void **state);
int scratch_tear_down(void **state);

/* The result lasts until the next call. */
const char *path_in(const char *folder, const char *name);
/* Makes the folders above it too. */
void write_file(const char *path, const char *text);
/* The caller frees the text. NULL if the file cannot be opened. */
char *read_file(const char *path);

#endif
