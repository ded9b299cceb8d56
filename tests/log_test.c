/* log=gc writes one line for each cycle. */
#include "tests/support/child.h"
#include "tests/support/fixture.h"

#include <regex.h>
#include <string.h>

#define TIME "[0-9]+\\.[0-9] [um]s"
#define PAUSES " in " TIME "; [0-9]+ pauses?, total " TIME ", longest " TIME "; "
#define SIZE "[0-9]+\\.[0-9] [KM]iB"
#define REST "[^\n]*\n"

static void assert_matches(const char *text, const char *pattern) {
  regex_t compiled;
  assert_int_equal(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
  int result = regexec(&compiled, text, 0, NULL, 0);
  regfree(&compiled);
  if (result != 0)
    fail_msg("\"%s\" does not match \"%s\"", text, pattern);
}

static void collect_in_each_way(void *options) {
  fixture *f = fixture_open(options);
  grow(f, 0, 512 * KIB / sizeof(node));
  churn(f, 64 * KIB);
  collect(f, NEAP_EDEN);
  f->roots[0] = NULL;
  collect(f, NEAP_REDUCE);
  collect(f, NEAP_FULL);
  fixture_close(f);
}

static void each_cycle_has_a_line(void **state) {
  assert_matches(assert_child_succeeds(collect_in_each_way, *state),
                 "^neap: gc 1 eden \\(requested\\): 576.0 KiB -> 512.0 KiB" PAUSES "retired " SIZE
                 ", committed " SIZE ", released 0.0 KiB so far\n"
                 "neap: gc 2 reduce \\(requested\\): 512.0 KiB -> 0.0 KiB" PAUSES
                 "retired 5[0-9]{2}.0 KiB" REST "neap: gc 3 full \\(requested\\): [^\n]*"
                 "committed 0.0 KiB, released [1-9][0-9]*\\.[0-9] [KM]iB so far\n$");
}

static void collect_unasked(void *options) {
  fixture *f = fixture_open(options);
  churn_through(f, 1);
  fixture_close(f);
}

static void a_line_says_why(void **state) {
  assert_matches(assert_child_succeeds(collect_unasked, *state),
                 "^neap: gc 1 (eden|full) \\((eden|full) budget\\): " SIZE " -> ");
}

static void nothing_is_logged_unless_asked(void **state) {
  assert_string_equal(assert_child_succeeds(collect_in_each_way, *state), "");
  assert_null(strstr(assert_child_succeeds(collect_in_each_way, (char[]){"log=pacer"}), "gc 1"));
}

#define GIVEN(test, options) cmocka_unit_test_prestate(test, (char[]){options})

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      GIVEN(each_cycle_has_a_line, "log=gc,reducer=off"),
      GIVEN(each_cycle_has_a_line, "log=gc,concurrent=off"),
      GIVEN(a_line_says_why, "log=gc,reducer=off"),
      GIVEN(nothing_is_logged_unless_asked, "log=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
