/* trace=PATH: what the file holds, and that no trouble with it reaches the host. */
/* wraps: write */
#include "runtime/heap/heap.h"
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"
#include "tests/support/waiting.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static _Atomic(neap_heap *) watched;
static _Atomic size_t writes, writes_in_pauses, writes_by_mutators;

ssize_t __real_write(int to, const void *bytes, size_t size);
ssize_t __wrap_write(int to, const void *bytes, size_t size);
ssize_t __wrap_write(int to, const void *bytes, size_t size) {
  neap_heap *heap = watched;
  if (heap) {
    writes++;
    writes_in_pauses += NP_GET(heap->world.wanted);
    writes_by_mutators += neap_current(heap) != NULL;
  }
  return __real_write(to, bytes, size);
}

static const char *options_for(const char *path, const char *more) {
  static char options[2048];
  snprintf(options, sizeof options, "reducer=off,trace=%.1000s,%s", path, more);
  return options;
}

static fixture *open_traced(const char *folder, const char *more) {
  return fixture_open(options_for(path_in(folder, "trace"), more));
}

static void collect_times(fixture *f, size_t cycles) {
  for (size_t i = 0; i < cycles; i++)
    collect(f, NEAP_EDEN);
}

static size_t occurrences(const char *text, const char *part) {
  size_t count = 0;
  size_t length = strlen(part);
  for (; *text; text++) /* a sanitizer's strstr would measure the whole text each time */
    count += *text == *part && strncmp(text, part, length) == 0;
  return count;
}

/* Asserts that there is one whole event on each line. Returns how many cycles there are. */
static size_t cycles_in(const char *text, bool closed) {
  static const char start[] = "[\n{\"ph\":\"M\",\"name\":\"neap_trace\",\"pid\":";
  assert_non_null(text);
  assert_memory_equal(text, start, strlen(start));
  const char *ending = closed ? "}}\n]\n" : "}}";
  assert_string_equal(text + strlen(text) - strlen(ending), ending);
  size_t events = occurrences(text, "{\"ph\":");
  assert_int_equal(occurrences(text, "}},\n{\"ph\":"), events - 1);
  assert_int_equal(occurrences(text, "\n"), events + (closed ? 2 : 0));
  assert_int_equal(occurrences(text, "\"args\":{\"version\":1}"), 1);
  return occurrences(text, "\"name\":\"cycle\"");
}

static size_t cycles_in_file(const char *folder, const char *name, bool closed) {
  char *text = read_file(path_in(folder, name));
  size_t cycles = cycles_in(text, closed);
  free(text);
  return cycles;
}

static void a_trace_has_each_kind_of_event(void **state) {
  write_file(path_in(*state, "trace"), "an earlier run's");
  fixture *f = open_traced(*state, "concurrent=off");
  neap_external_add(f->mutator, 12345);
  grow(f, 0, 100);
  assert_true(make_garbage(f->mutator, f->mortal_type, 10000));
  churn_through(f, 1);
  collect(f, NEAP_REDUCE);
  neap_stats stats = stats_of(f);
  fixture_close(f);
  char *text = read_file(path_in(*state, "trace"));
  assert_int_equal(cycles_in(text, true), stats.eden_collections + stats.full_collections);
  assert_int_equal(occurrences(text, "\"name\":\"pause\""), stats.pause_count);
  assert_int_equal(occurrences(text, "\"name\":\"safepoint\""), stats.pause_count);
  assert_int_equal(occurrences(text, "\"name\":\"stall\""), stats.stall_count);
  static const char *const parts[] = {
      "\"mark\"",       "\"sweep\"",      "\"destructors\"",     "\"grace period\"",
      "\"madvise\"",    "\"live\":3200,", "\"external\":12345}", "\"collection\":\"reduce\"",
      "\"thread_name\""};
  for (size_t i = 0; i < LENGTH(parts); i++)
    assert_contains(text, parts[i]);
  free(text);
}

typedef struct {
  uint64_t track, start, end;
} span;

static uint64_t number_after(const char *line, const char *key, char **end) {
  return strtoull(strstr(line, key) + strlen(key), end, 10);
}

static uint64_t ns_after(const char *line, const char *key) {
  char *point;
  uint64_t microseconds = number_after(line, key, &point);
  assert_int_equal(strspn(point + 1, "0123456789"), 3);
  return microseconds * 1000 + number_after(point, ".", NULL);
}

static int compare_spans(const void *a, const void *b) {
  const span *first = a;
  const span *second = b;
  if (first->track != second->track)
    return first->track < second->track ? -1 : 1;
  if (first->start != second->start)
    return first->start < second->start ? -1 : 1;
  return first->end > second->end ? -1 : first->end < second->end;
}

static void assert_spans_nest(char *text) {
  span *spans = calloc(occurrences(text, "\n") + 1, sizeof *spans);
  size_t count = 0;
  for (char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
    *end = '\0';
    if (!strstr(line, "\"ph\":\"X\""))
      continue;
    uint64_t start = ns_after(line, "\"ts\":");
    spans[count++] =
        (span){number_after(line, "\"tid\":", NULL), start, start + ns_after(line, "\"dur\":")};
  }
  qsort(spans, count, sizeof *spans, compare_spans);
  for (size_t i = 0; i < count; i++)
    for (size_t j = i + 1;
         j < count && spans[j].track == spans[i].track && spans[j].start < spans[i].end; j++)
      assert_at_most(spans[j].end, spans[i].end);
  free(spans);
  assert_at_least(count, 100);
}

static bool allocate_and_collect(worker *self) {
  pthread_setname_np(pthread_self(), "a\"b\\\n\xe2\x82");
  for (size_t i = 0; i < 30; i++) {
    if (!make_garbage(self->mutator, self->f->mortal_type, 5000))
      return false;
    neap_collect(self->mutator, i % 4 ? NEAP_EDEN : NEAP_FULL);
  }
  return true;
}

static void trace_threads(const char *folder, neap_config config) {
  config.options = options_for(path_in(folder, "trace"), config.options);
  fixture *f = fixture_open_with(&config);
  grow(f, 0, 20000);
  writes = writes_in_pauses = writes_by_mutators = 0;
  watched = f->heap;
  worker workers[3];
  workers_start(f, workers, LENGTH(workers), allocate_and_collect, NULL);
  workers_join(workers, LENGTH(workers));
  fixture_close(f);
  watched = NULL;
  assert_at_least(writes, 30);
  assert_int_equal(writes_in_pauses, 0);
  char *text = read_file(path_in(folder, "trace"));
  assert_at_least(cycles_in(text, true), 30);
  if (writes_by_mutators > 0)
    assert_contains(text, "{\"name\":\"a\\u0022b\\u005c\\u000a\\ufffd\\ufffd\"}");
  assert_spans_nest(text);
  free(text);
}

static void spans_nest_and_only_the_collector_writes(void **state) {
  const neap_config configs[] = {
      {.options = ""}, {.options = "continuous=on"}, {.options = "", .no_barriers = true}};
  for (size_t i = 0; i < LENGTH(configs); i++) {
    trace_threads(*state, configs[i]);
    assert_int_equal(writes_by_mutators, 0);
  }
}

static void without_a_collector_thread_mutators_write_after_the_pause(void **state) {
  trace_threads(*state, (neap_config){.options = "concurrent=off"});
  assert_at_least(writes_by_mutators, 30);
}

static void collect_and_die(void *folder) {
  collect_times(open_traced(folder, ""), 5);
  raise(SIGKILL);
}

static void a_crash_loses_no_finished_cycle(void **state) {
  assert_child_fails(collect_and_die, *state);
  assert_int_equal(cycles_in_file(*state, "trace", false), 5);
}

static void a_path_that_cannot_be_opened_fails_creation(void **state) {
  neap_error error;
  neap_config config = {.options = options_for(path_in(*state, "missing/trace"), "")};
  assert_null(neap_heap_create(&config, &error));
  assert_int_equal(error.code, ENOENT);
  assert_contains(error.message, "cannot open the trace file");
  assert_contains(error.message, "missing/trace\": No such file");
}

static void outgrow_the_disk(void *folder) {
  struct rlimit roomy;
  getrlimit(RLIMIT_FSIZE, &roomy);
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){8000, roomy.rlim_max});
  fixture *f = open_traced(folder, "concurrent=off");
  collect_times(f, 100);
  fixture_close(f);
  setrlimit(RLIMIT_FSIZE, &roomy);
}

static void a_full_disk_ends_the_trace_at_a_whole_event(void **state) {
  const char *said = assert_child_succeeds(outgrow_the_disk, *state);
  assert_int_equal(occurrences(said, "File too large; tracing stops here"), 1);
  assert_in_range(cycles_in_file(*state, "trace", false), 1, 99);
}

static int open_pipe(const char *folder) {
  assert_int_equal(mkfifo(path_in(folder, "trace"), 0600), 0);
  int reader = open(path_in(folder, "trace"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  assert_true(reader >= 0);
  return reader;
}

static void lose_the_reader(void *folder) {
  signal(SIGPIPE, SIG_DFL);
  int reader = open_pipe(folder);
  fixture *f = open_traced(folder, "concurrent=off");
  close(reader);
  collect_times(f, 3);
  fixture_close(f);
}

static void a_closed_pipe_raises_no_signal(void **state) {
  assert_contains(assert_child_succeeds(lose_the_reader, *state), "Broken pipe; tracing stops");
}

static void *read_to_the_end(void *stream) {
  char *text = NULL;
  getdelim(&text, &(size_t){0}, '\0', stream);
  fclose(stream);
  return text;
}

static void a_full_pipe_holds_up_nothing_and_loses_nothing(void **state) {
  int reader = open_pipe(*state);
  fcntl(reader, F_SETPIPE_SZ, 4096);
  fixture *f = open_traced(*state, "");
  collect_times(f, 200);
  neap_error error;
  assert_null(neap_heap_create(&(neap_config){.options = options_for(path_in(*state, "trace"), "")},
                               &error));
  assert_int_equal(error.code, EBUSY);
  fcntl(reader, F_SETFL, 0);
  pthread_t thread = thread_start(read_to_the_end, fdopen(reader, "r"));
  fixture_close(f);
  char *text = thread_join(NULL, thread);
  assert_int_equal(cycles_in(text, true), 200);
  free(text);
}

static void a_second_heap_gets_a_file_of_its_own(void **state) {
  fixture *first = open_traced(*state, "");
  collect_times(first, 2);
  neap_detach(first->mutator);
  fixture *second = open_traced(*state, "");
  collect_times(second, 5);
  fixture_close(second);
  first->mutator = neap_attach(first->heap);
  collect_times(first, 1);
  fixture_close(first);
  assert_int_equal(cycles_in_file(*state, "trace", true), 3);
  assert_int_equal(cycles_in_file(*state, "trace.2", true), 5);
}

/* Returns the name that the child's trace would have. */
static const char *fork_and_collect(fixture *f, size_t cycles) {
  pid_t child = child_fork();
  if (child == 0) {
    collect_times(f, cycles);
    fixture_close(f);
    child_exit();
  }
  assert_int_equal(child_wait(child), 0);
  static char name[32];
  snprintf(name, sizeof name, "trace.%d", child);
  return name;
}

static void a_forked_child_gets_a_file_of_its_own_if_it_collects(void **state) {
  if (is_emulated()) /* qemu-user cannot start threads in a child forked beside threads */
    skip();
  fixture *f = open_traced(*state, "");
  collect_times(f, 2);
  assert_int_equal(cycles_in_file(*state, fork_and_collect(f, 5), true), 5);
  assert_null(read_file(path_in(*state, fork_and_collect(f, 0))));
  collect_times(f, 1);
  fixture_close(f);
  assert_int_equal(cycles_in_file(*state, "trace", true), 3);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      IN_SCRATCH(a_trace_has_each_kind_of_event),
      IN_SCRATCH(spans_nest_and_only_the_collector_writes),
      IN_SCRATCH(without_a_collector_thread_mutators_write_after_the_pause),
      IN_SCRATCH(a_crash_loses_no_finished_cycle),
      IN_SCRATCH(a_path_that_cannot_be_opened_fails_creation),
      IN_SCRATCH(a_full_disk_ends_the_trace_at_a_whole_event),
      IN_SCRATCH(a_closed_pipe_raises_no_signal),
      IN_SCRATCH(a_full_pipe_holds_up_nothing_and_loses_nothing),
      IN_SCRATCH(a_second_heap_gets_a_file_of_its_own),
      IN_SCRATCH(a_forked_child_gets_a_file_of_its_own_if_it_collects),
  };
  return RUN_SUITE(tests, argc, argv);
}
