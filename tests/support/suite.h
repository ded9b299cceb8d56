/* What every suite starts with. Assert only on the main thread: elsewhere cmocka exits silently. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <neap/neap.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* The body of main. An argument such as 'weak*' picks tests by name. */
#define RUN_SUITE(tests, argc, argv)                                                               \
  (suite_begin(argc, argv), cmocka_run_group_tests(tests, NULL, NULL))
void suite_begin(int argc, char **argv);

#define assert_at_least(value, least) assert_in_range(value, least, UINT64_MAX)
#define assert_at_most(value, most) assert_in_range(value, 0, most)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* NULL unsets it. No other thread may be reading the environment. */
void set_variable(const char *name, const char *value);

bool all_bytes_are(const void *start, size_t bytes, unsigned char value);

#endif
