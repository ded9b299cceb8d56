/* neap_on_warning: a heap's warnings and log lines go to a callback, or nowhere, and not stderr. */
#include "tests/support/child.h"
#include "tests/support/scratch.h"
#include "tests/support/waiting.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

typedef struct {
  char text[16 * KIB]; /* each message, and a bar after it */
  _Atomic size_t count;
} transcript;

static void record(const char *message, void *data) {
  transcript *heard = data;
  size_t length = strlen(heard->text);
  snprintf(heard->text + length, sizeof heard->text - length, "%s|", message);
  heard->count++;
}

static void log_to_a_callback(void *options) {
  static transcript heard;
  fixture *f = fixture_open(options);
  neap_on_warning(f->heap, record, &heard);
  collect_both(f);
  fixture_close(f);
  assert_contains(heard.text, "gc 1 eden (requested)");
  assert_contains(heard.text, "|gc 2 full (requested)");
  assert_contains(heard.text, "pacer: after");
  assert_null(strchr(heard.text, '\n'));
}

static void log_lines_go_to_the_callback_alone(void **state) {
  assert_string_equal(assert_child_succeeds(log_to_a_callback, *state), "");
}

static void change_listeners(void *options) {
  static transcript first;
  static transcript second;
  fixture *f = fixture_open(options);
  collect(f, NEAP_FULL);
  neap_on_warning(f->heap, record, &first);
  collect(f, NEAP_FULL);
  neap_on_warning(f->heap, NULL, NULL);
  collect(f, NEAP_FULL);
  neap_on_warning(f->heap, record, &second);
  collect(f, NEAP_FULL);
  fixture_close(f);
  assert_int_equal(first.count, 1);
  assert_contains(first.text, "gc 2 ");
  assert_int_equal(second.count, 1);
  assert_contains(second.text, "gc 4 ");
}

static void each_line_goes_where_the_latest_call_said(void **state) {
  const char *text = assert_child_succeeds(change_listeners, *state);
  assert_contains(text, "neap: gc 1 ");
  assert_string_equal(strchr(text, '\n'), "\n");
}

static void silence_one_of_two_heaps(void *options) {
  fixture *silent = fixture_open(options);
  neap_on_warning(silent->heap, NULL, NULL);
  collect(silent, NEAP_FULL);
  neap_leave(silent->mutator);
  fixture *other = fixture_open(options);
  collect(other, NEAP_EDEN);
  fixture_close(other);
  fixture_close(silent);
}

static void other_heaps_keep_stderr(void **state) {
  const char *text = assert_child_succeeds(silence_one_of_two_heaps, *state);
  assert_contains(text, "gc 1 eden");
  assert_null(strstr(text, "gc 1 full"));
}

static void outgrow_the_trace_file(void *folder) {
  static transcript heard;
  char options[KIB];
  snprintf(options, sizeof options, "trace=%s", path_in(folder, "trace.json"));
  fixture *f = fixture_open(options);
  neap_on_warning(f->heap, record, &heard);
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){8 * KIB, before.rlim_max});
  for (size_t i = 0; i < 30; i++)
    collect(f, NEAP_FULL);
  fixture_close(f);
  setrlimit(RLIMIT_FSIZE, &before);
  assert_int_equal(heard.count, 1);
  assert_contains(heard.text, "tracing stops here");
}

static void a_warning_goes_to_the_callback_alone(void **state) {
  assert_string_equal(assert_child_succeeds(outgrow_the_trace_file, *state), "");
}

#define GIVEN(test, options) cmocka_unit_test_prestate(test, (char[]){options})

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      GIVEN(log_lines_go_to_the_callback_alone, "log=gc+pacer,reducer=off"),
      GIVEN(log_lines_go_to_the_callback_alone, "log=gc+pacer,concurrent=off"),
      GIVEN(each_line_goes_where_the_latest_call_said, "log=gc,reducer=off"),
      GIVEN(other_heaps_keep_stderr, "log=gc,reducer=off"),
      IN_SCRATCH(a_warning_goes_to_the_callback_alone),
  };
  return RUN_SUITE(tests, argc, argv);
}
