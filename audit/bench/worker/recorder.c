#include "audit/bench/worker/recorder.h"

#include "audit/bench/clock.h"
#include "audit/bench/worker/result.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Bounds the lists that are printed. The metrics and histograms count every interruption. */
enum { LIST_LIMIT = 1 << 16 };

typedef struct {
  uint64_t start_ns, start_cpu_ns;
  bool stopped;
  histogram operations;
  histogram durations[INTERRUPTION_KINDS];
  FILE *log; /* of interruptions */
  recorded totals;
} recording;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Guarded by lock until it is stopped. Not static data, which Boehm would scan in every pause. */
static recording *current;

void recorder_start(void) {
  recording *fresh = allocated(calloc(1, sizeof *fresh));
  fresh->log = interruptions_open();
  fresh->start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  fresh->start_ns = now_ns();
  pthread_mutex_lock(&lock);
  recording *old = current;
  current = fresh;
  pthread_mutex_unlock(&lock);
  if (old)
    (void)fclose(old->log);
  free(old);
}

void recorder_add_operations(const histogram *operations) {
  pthread_mutex_lock(&lock);
  if (!current->stopped)
    histogram_merge(&current->operations, operations);
  pthread_mutex_unlock(&lock);
}

void recorder_add_interruption(interruption_kind kind, uint64_t start_ns, uint64_t end_ns,
                               int32_t thread) {
  pthread_mutex_lock(&lock);
  if (current && !current->stopped && end_ns > current->start_ns) {
    uint64_t origin_ns = current->start_ns;
    uint64_t from_ns = start_ns > origin_ns ? start_ns : origin_ns;
    interruptions_add(current->log,
                      (interruption){from_ns - origin_ns, end_ns - origin_ns, thread, kind});
    histogram_add(&current->durations[kind], end_ns - from_ns);
  }
  pthread_mutex_unlock(&lock);
}

recorded recorder_stop(void) {
  return recorder_stop_at(now_ns());
}

recorded recorder_stop_at(uint64_t end_ns) {
  uint64_t wall_ns = end_ns - current->start_ns;
  result_metric("wall_ns", wall_ns);
  result_metric("cpu_ns", clock_ns(CLOCK_PROCESS_CPUTIME_ID) - current->start_cpu_ns);
  pthread_mutex_lock(&lock);
  current->stopped = true;
  pthread_mutex_unlock(&lock);
  current->totals = (recorded){wall_ns, peak_rss_bytes()};
  result_metric("peak_rss_bytes", current->totals.peak_rss_bytes);
  result_metric("end_rss_bytes", rss_bytes());

  const histogram *operations = &current->operations;
  result_metric("operation_p50_ns", histogram_percentile(operations, 50));
  result_metric("operation_p99_ns", histogram_percentile(operations, 99));
  result_metric("operation_max_ns", operations->max_ns);
  result_share("slow_operation_share", operations->slow_total_ns, operations->total_ns);

  const histogram *pauses = &current->durations[INTERRUPTION_PAUSE];
  result_metric("pause_count", pauses->count);
  result_metric("pause_total_ns", pauses->total_ns);
  result_metric("pause_p50_ns", histogram_percentile(pauses, 50));
  result_metric("pause_p99_ns", histogram_percentile(pauses, 99));
  result_metric("pause_max_ns", pauses->max_ns);

  const histogram *stalls = &current->durations[INTERRUPTION_STALL];
  result_metric("stall_count", stalls->count);
  result_metric("stall_total_ns", stalls->total_ns);
  result_metric("stall_max_ns", stalls->max_ns);
  return current->totals;
}

double recorder_worst_share(uint64_t window_ns) {
  timeline line = interruptions_read(current->log, current->totals.wall_ns);
  timeline_sort(&line);
  double share = timeline_utilisation(&line, fmin((double)window_ns, line.duration_ns));
  timeline_free(&line);
  return share;
}

static json_t *list_json(intervals all) {
  json_t *list = json_array();
  for (size_t i = 0; i < all.count && i < LIST_LIMIT; i++) {
    interval entry = all.items[i];
    json_array_append_new(list, json_pack("[IIi]", (json_int_t)entry.start_ns,
                                          (json_int_t)(entry.end_ns - entry.start_ns),
                                          (int)entry.thread));
  }
  return list;
}

json_t *recorder_detail(void) {
  timeline line = interruptions_read(current->log, current->totals.wall_ns);
  json_t *detail =
      json_pack("{sI so so so so}", "start_ns", (json_int_t)current->start_ns,
                "operation_histogram", histogram_json(&current->operations), "pause_histogram",
                histogram_json(&current->durations[INTERRUPTION_PAUSE]), "pauses",
                list_json(line.pauses), "stalls", list_json(line.stalls));
  timeline_free(&line);
  return detail;
}

static uint64_t status_bytes(const char *label) {
  FILE *status = fopen("/proc/self/status", "re");
  if (!status)
    result_fail("cannot read /proc/self/status");
  uint64_t kibibytes = 0;
  char line[256];
  while (!kibibytes && fgets(line, sizeof line, status))
    if (strncmp(line, label, strlen(label)) == 0)
      kibibytes = strtoull(line + strlen(label), NULL, 10);
  (void)fclose(status);
  return kibibytes * 1024;
}

uint64_t rss_bytes(void) {
  return status_bytes("VmRSS:");
}

/* Not getrusage, whose maximum carries over from the parent through exec. */
uint64_t peak_rss_bytes(void) {
  return status_bytes("VmHWM:");
}

uint64_t rss_growth_bytes(uint64_t earlier_rss) {
  uint64_t rss = rss_bytes();
  return rss > earlier_rss ? rss - earlier_rss : 0;
}
