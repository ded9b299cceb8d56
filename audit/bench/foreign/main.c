/* The worker for programs that were linked with Boehm: runs one as it is, or through neap-run. */
#include "audit/bench/clock.h"
#include "audit/bench/driver/io.h"
#include "audit/bench/foreign/process.h"
#include "audit/bench/hash.h"
#include "audit/bench/report/trace.h"
#include "audit/bench/worker/pinning.h"
#include "audit/bench/worker/recorder.h"
#include "audit/bench/worker/result.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_WORDS = 8, SHORT_REPEATS = 20 };

static char *formatted(const char *first, const char *second, const char *third) {
  char *text;
  return allocated(asprintf(&text, "%s%s%s", first, second, third) < 0 ? NULL : text);
}

static char *beside_this_program(const char *name) {
  char self[PATH_MAX];
  if (!realpath("/proc/self/exe", self))
    result_fail("cannot find this worker's own folder");
  *strrchr(self, '/') = '\0';
  return formatted(self, "/", name);
}

static char *scratch;

static void remove_scratch(void) {
  DIR *folder = opendir(scratch);
  for (const struct dirent *entry; folder && (entry = readdir(folder));)
    unlinkat(dirfd(folder), entry->d_name, 0);
  if (folder)
    closedir(folder);
  rmdir(scratch);
}

static void enter_scratch(void) {
  const char *parent = getenv("TMPDIR");
  scratch = formatted(parent && *parent == '/' ? parent : "/tmp", "/neap-bench.XXXXXX", "");
  if (!mkdtemp(scratch) || chdir(scratch) != 0)
    result_fail("cannot make the folder %s", scratch);
}

/* Fills in the words after the first. */
static void prepare(const char *program, double size, char *command[static MOST_WORDS]) {
  char number[32];
  (void)snprintf(number, sizeof number, "%.0f", size);
  process_run(
      (char *[]){beside_this_program("programs/launch"), formatted(program, "", ""), number, NULL},
      false);
  size_t length;
  char *rest = read_file("output", &length);
  for (size_t i = 1; i < MOST_WORDS - 1; i++)
    command[i] = strsep(&rest, "\n");
}

static void record(interruption_kind kind, intervals spans, uint64_t *longest_ns) {
  for (const interval *span = spans.items; span < spans.items + spans.count; span++) {
    uint64_t length = (uint64_t)(span->end_ns - span->start_ns);
    recorder_add_interruption(kind, (uint64_t)span->start_ns, (uint64_t)span->end_ns,
                              (int32_t)span->thread);
    *longest_ns = length > *longest_ns ? length : *longest_ns;
  }
}

/* Each returns how many collections there were. */
static uint64_t record_trace(uint64_t *longest_ns) {
  size_t length;
  char *text = read_file("trace.json", &length);
  trace read = trace_from_text("trace.json", text, length);
  record(INTERRUPTION_PAUSE, read.held.pauses, longest_ns);
  record(INTERRUPTION_STALL, read.held.stalls, longest_ns);
  uint64_t collections =
      json_array_size(json_object_get(json_object_get(read.by_kind, "mark"), ""));
  trace_free(&read);
  free(text);
  return collections;
}

static uint64_t record_pauses(uint64_t *longest_ns) {
  FILE *file = open_input("pauses");
  intervals pauses = {0};
  for (uint64_t span[2]; fread(span, sizeof span, 1, file) == 1;)
    intervals_add(&pauses, (interval){(double)span[0], (double)span[1], 0});
  (void)fclose(file);
  record(INTERRUPTION_PAUSE, pauses, longest_ns);
  free(pauses.items);
  return pauses.count;
}

/* A line "metric NAME VALUE" is a figure. All others must be the same on every collector. */
static uint64_t read_output(void) {
  size_t length;
  char *text = read_file("output", &length);
  uint64_t checksum = 0;
  for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
    if (strncmp(line, "metric ", strlen("metric ")) == 0) {
      line += strlen("metric ");
      const char *name = strsep(&line, " ");
      result_metric(name, line ? strtoull(line, NULL, 10) : 0);
    } else {
      for (; *line; line++)
        checksum = bench_hash(checksum + (unsigned char)*line);
    }
  free(text);
  return checksum;
}

static void measure(char *const *command, bool on_neap, const char *mode) {
  process_cost total = {0};
  recorder_start();
  for (int left = strcmp(mode, "short") == 0 ? SHORT_REPEATS : 1; left > 0; left--) {
    unlink("pauses");
    process_cost cost = process_run(command, strcmp(mode, "refused") == 0);
    total = (process_cost){total.cpu_ns + cost.cpu_ns, cost.peak_rss_bytes};
  }
  uint64_t end_ns = now_ns();
  uint64_t longest_ns = 0;
  uint64_t collections = on_neap ? record_trace(&longest_ns) : record_pauses(&longest_ns);
  recorder_stop_at(end_ns);
  result_metric("cpu_ns", total.cpu_ns);
  result_metric("peak_rss_bytes", total.peak_rss_bytes);
  result_metric("end_rss_bytes", total.peak_rss_bytes);
  result_metric("operation_max_ns", longest_ns);
  result_metric("collections", collections);
  result_metric("full_collections", collections);
  result_real("worst_10ms_share", recorder_worst_share(10 * MILLISECOND));
}

int main(int argc, char **argv) {
  const char *program;
  const char *mode;
  const char *options;
  double size;
  int cpus;
  int detail;
  int is_peer;
  json_t *json = argc == 2 ? json_loads(argv[1], 0, NULL) : NULL;
  if (json_unpack(json, "{ss ss ss sF si sb sb}", "program", &program, "mode", &mode, "options",
                  &options, "size", &size, "cpus", &cpus, "detail", &detail, "peer", &is_peer) != 0)
    result_fail("this program is started by neap-bench: try neap-bench once WORKLOAD");
  if (cpus)
    pin_to(cpus);
  enter_scratch();
  result_on_failure(remove_scratch);
  char *command[MOST_WORDS] = {beside_this_program(BENCH_NEAP_RUN)};
  prepare(program, size, command);
  const char *inherited = getenv("NEAP_OPTIONS");
  char *given = formatted(options, ",", inherited ? inherited : "");
  char *value =
      is_peer ? beside_this_program("bench-spy.so") : formatted(given, ",trace=trace.json", "");
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread */
  if (setenv(is_peer ? "LD_PRELOAD" : "NEAP_OPTIONS", value, 1) != 0)
    result_fail("out of memory");
  measure(command + is_peer, !is_peer, mode);
  uint64_t checksum = read_output();
  remove_scratch();
  result_print(checksum, detail ? recorder_detail() : NULL);
  return 0;
}
