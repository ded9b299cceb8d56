/* Rounds of runs. Each round takes every workload on every collector in turn, so that a slow spell
 * of the machine falls on all alike. */
#include "audit/bench/clock.h"
#include "audit/bench/driver/numbers.h"
#include "audit/bench/driver/results.h"
#include "audit/bench/driver/worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

typedef struct {
  const settings *chosen;
  json_t *results;   /* one for each pair, by workload and then by collector */
  json_t *checksums; /* by workload name: that of its first good run */
  size_t workload_count, runs_started;
} campaign;

static void clear_progress(void) {
  if (isatty(STDERR_FILENO))
    fputs("\r\033[K", stderr);
}

/* The longest gap between two readings of the clock, in a loop that does nothing else. */
static uint64_t spin(uint64_t duration_ns) {
  uint64_t longest = 0;
  for (uint64_t last = now_ns(), end = last + duration_ns; last < end;) {
    uint64_t now = now_ns();
    longest = now - last > longest ? now - last : longest;
    last = now;
  }
  return longest;
}

static void add_result(campaign *state, const workload *work, collector_id id) {
  json_array_append_new(state->results, json_pack("{ss ss si s{} s[] s[]}", "workload", work->name,
                                                  "collector", collectors[id].name, "threads",
                                                  settings_threads(state->chosen, work), "median",
                                                  "failures", "runs"));
}

static void check_agreement(campaign *state, const workload *work, json_t *run) {
  json_t *checksum = json_object_get(run, "checksum");
  json_t *expected = json_object_get(state->checksums, work->name);
  if (checksum && !expected)
    json_object_set(state->checksums, work->name, checksum);
  else if (checksum && !json_equal(checksum, expected))
    json_object_set_new(run, "error",
                        json_sprintf("wrong result: checksum %s, but an earlier run gave %s",
                                     json_string_value(checksum), json_string_value(expected)));
}

/* The median so far, or 0. */
static json_int_t peak_rss(const json_t *result) {
  const json_t *runs = json_object_get(result, "runs");
  json_t *peaks = json_array();
  for (size_t i = 0; i < json_array_size(runs); i++)
    json_array_append(peaks, json_object_get(json_object_get(json_array_get(runs, i), "metrics"),
                                             "peak_rss_bytes"));
  json_t *median = numbers_median(peaks);
  json_int_t bytes = (json_int_t)json_number_value(median);
  json_decref(median);
  json_decref(peaks);
  return bytes;
}

static void run_pair(campaign *state, const workload *work, collector_id id, json_t *result,
                     const json_t *neaps_result) {
  state->runs_started++;
  if (isatty(STDERR_FILENO))
    fprintf(stderr, "[%zu/%zu] %s on %s ", state->runs_started,
            json_array_size(state->results) * (size_t)state->chosen->runs, work->name,
            collectors[id].name);
  json_t *run = worker_run(state->chosen, work, id, peak_rss(neaps_result));
  clear_progress();
  check_agreement(state, work, run);
  json_t *error = json_object_get(run, "error");
  if (error)
    fprintf(stderr, "neap-bench: %s on %s failed: %s\n", work->name, collectors[id].name,
            json_string_value(error));
  json_array_append(json_object_get(result, error ? "failures" : "runs"), error ? error : run);
  json_decref(run);
}

/* The collectors take turns to go first: later runs reuse pages that were just freed, which under a
 * hypervisor makes them several percent faster. In the first round Neap does. Returns how many ran.
 */
static size_t run_workload(campaign *state, const workload *work, size_t first_result, int round) {
  collector_id ids[COLLECTOR_COUNT];
  size_t count = 0;
  for (collector_id id = 0; id < COLLECTOR_COUNT; id++)
    if (settings_pair(state->chosen, work, id))
      ids[count++] = id;
  for (size_t i = 0; i < count; i++) {
    size_t place = (i + (size_t)round) % count;
    run_pair(state, work, ids[place], json_array_get(state->results, first_result + place),
             json_array_get(state->results, first_result));
  }
  return count;
}

/* Returns the round's noise floor, from a second of spinning spread between the workloads. */
static uint64_t run_round(campaign *state, int round) {
  const settings *chosen = state->chosen;
  double spin_ns = (double)SECOND * (chosen->scale < 1 ? chosen->scale : 1);
  uint64_t noise_ns = 0;
  size_t pairs = 0;
  for (const workload *work = workloads; work->name; work++) {
    if (!settings_select(chosen, work))
      continue;
    pairs += run_workload(state, work, pairs, round);
    uint64_t gap_ns = spin((uint64_t)spin_ns / state->workload_count);
    noise_ns = gap_ns > noise_ns ? gap_ns : noise_ns;
  }
  return noise_ns;
}

static json_t *cpu_model(void) {
  json_t *model = NULL;
  FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
  if (!cpuinfo)
    return NULL;
  for (char line[256], name[128]; !model && fgets(line, sizeof line, cpuinfo);)
    if (sscanf(line, "model name : %127[^\n]", name) == 1)
      model = json_string(name);
  fclose(cpuinfo);
  return model;
}

static json_t *describe_machine(void) {
  struct utsname names;
  uname(&names);
  return json_pack("{so? ss si sI ss}", "cpu", cpu_model(), "architecture", names.machine, "cpus",
                   available_cpus(), "memory_bytes",
                   (json_int_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "kernel",
                   names.release);
}

static json_t *describe_settings(const settings *chosen) {
  return json_pack("{si sf si si si ss ss? so?}", "runs", chosen->runs, "scale", chosen->scale,
                   "threads", chosen->threads, "pin", chosen->cpus, "seed", chosen->seed, "options",
                   chosen->options, "variant", chosen->variant, "environment_options",
                   json_string(getenv("NEAP_OPTIONS")));
}

json_t *results_measure(const settings *chosen) {
  campaign state = {.chosen = chosen, .results = json_array(), .checksums = json_object()};
  for (const workload *work = workloads; work->name; work++) {
    state.workload_count += settings_select(chosen, work);
    for (collector_id id = 0; id < COLLECTOR_COUNT; id++)
      if (settings_pair(chosen, work, id))
        add_result(&state, work, id);
  }
  if (json_array_size(state.results) == 0 || state.workload_count == 0)
    fatal("none of these workloads runs on these collectors: see neap-bench list");

  json_t *noise = json_array();
  for (int round = 0; round < chosen->runs; round++)
    json_array_append_new(noise, json_integer((json_int_t)run_round(&state, round)));
  json_decref(state.checksums);

  json_t *document =
      json_pack("{si so so so so}", "version", RESULTS_VERSION, "machine", describe_machine(),
                "settings", describe_settings(chosen), "noise_ns", noise, "results", state.results);
  results_summarise(document);
  return document;
}
