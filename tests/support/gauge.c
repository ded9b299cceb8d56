#include "tests/support/gauge.h"

#include "collector/collector.h"

#include <string.h>

#define BETWEEN_SAMPLES (16 * KIB)

enum { LOOKS_TO_STANDSTILL = 400 };

static void count_stall(const neap_event *event, void *data) {
  static const char *const details[CREDITORS] = {[COLLECTOR] = "collector behind",
                                                 [SWEEPER] = "sweeper behind",
                                                 [DESTRUCTORS] = "destructors behind",
                                                 [FINALIZERS] = "finalizers behind",
                                                 [HEAP_LIMIT] = "heap limit"};
  gauge *meter = data;
  for (size_t i = 0; i < CREDITORS && event->kind == NEAP_EVENT_STALL; i++)
    meter->stalls[i] += strcmp(event->detail, details[i]) == 0;
}

gauge *gauge_open(fixture *f) {
  static gauge meter;
  meter = (gauge){.f = f};
  assert_true(neap_subscribe(f->heap, count_stall, &meter));
  return &meter;
}

void gauge_sample(gauge *meter) {
  neap_stats stats = stats_of(meter->f);
  uint64_t held = stats.committed_bytes + stats.external_bytes + meter->stack_bytes;
  uint64_t peak = meter->peak_bytes;
  while (held > peak && !atomic_compare_exchange_weak(&meter->peak_bytes, &peak, held))
    continue;
  meter->samples++;
}

bool gauge_churn_large(gauge *meter, neap_mutator *mutator, size_t bytes) {
  for (size_t made = 0; made < bytes; made += LARGE_ARRAY_BYTES) {
    if (!neap_alloc_array(mutator, meter->f->bytes_type, LARGE_ARRAY_BYTES))
      return false;
    gauge_sample(meter);
  }
  return true;
}

bool gauge_churn(gauge *meter, neap_mutator *mutator, size_t bytes) {
  for (size_t made = 0; made < bytes; made += BETWEEN_SAMPLES) {
    if (!make_garbage(mutator, meter->f->node_type, BETWEEN_SAMPLES / sizeof(node)))
      return false;
    gauge_sample(meter);
  }
  return true;
}

uint64_t memory_bound(uint64_t live_bytes, size_t threads) {
  return live_bytes * 16 / 10 + 24 * MIB + threads * MIB / 4;
}

static bool all_are_done(const worker *workers, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!workers[i].done)
      return false;
  return true;
}

/* A stall is reported only once it has ended, so a subscriber cannot see this. */
static bool all_are_stalled(const gauge *meter, const worker *workers, size_t count) {
  size_t stopped = NP_GET(meter->f->heap->collector->waiters);
  for (size_t i = 0; i < count; i++)
    stopped += workers[i].done;
  return stopped >= count;
}

typedef struct {
  const gauge *meter;
  const worker *workers;
  size_t count;
} standstill;

static void *watch_for_standstill(void *data) {
  const standstill *wanted = data;
  const gauge *meter = wanted->meter;
  size_t quiet_looks = 0;
  UNTIL(quiet_looks >= LOOKS_TO_STANDSTILL || all_are_done(wanted->workers, wanted->count)) {
    uint64_t samples = meter->samples;
    relax(NULL);
    bool quiet =
        meter->samples == samples && all_are_stalled(meter, wanted->workers, wanted->count);
    quiet_looks = quiet ? quiet_looks + 1 : 0;
  }
  return NULL;
}

/* Blocked throughout, or each look would have to sit out any attempt at a pause. */
void await_standstill(gauge *meter, const worker *workers, size_t count) {
  neap_blocking(meter->f->mutator, watch_for_standstill, &(standstill){meter, workers, count});
}

void workers_finish(worker *workers, size_t count) {
  AWAIT(workers->f->mutator, all_are_done(workers, count));
  workers_join(workers, count);
}

void compute(size_t steps) {
  for (volatile size_t step = 0; step < steps; step++)
    continue;
}
