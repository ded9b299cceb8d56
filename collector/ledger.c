#include "collector/ledger.h"

#include "collector/collector.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

enum { TIGHT_FRACTION = 32 };

/* External bytes are old once a snapshot has passed them. */
static uint64_t old_external_bytes(const neap_heap *heap) {
  uint64_t external = NP_GET(heap->counters.external_bytes);
  return np_excess(external, NP_GET(heap->counters.external_added_bytes) -
                                 heap->collector->external_at_snapshot);
}

static np_pacer_load load_of(const neap_heap *heap) {
  return (np_pacer_load){NP_GET(heap->counters.charged_bytes),
                         NP_GET(heap->counters.live_bytes) + old_external_bytes(heap),
                         NP_GET(heap->collector->queues[NP_FULL].marked_bytes)};
}

np_verdict np_ledger_judge(const neap_heap *heap) {
  heap->collector->pacer.settings.limit = np_heap_limit(heap);
  return np_pacer_judge(&heap->collector->pacer, load_of(heap));
}

void np_ledger_begin(np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  np_lock(&collector->lock);
  cycle->young_external_bytes = cycle->external_added_bytes - collector->external_at_snapshot;
  collector->external_at_snapshot = cycle->external_added_bytes;
  np_pacer_load load = load_of(cycle->heap);
  load.charged = cycle->charged_bytes;
  np_pacer_begin(&collector->pacer, cycle->plan.scope == NP_FULL, load);
  NP_SET(collector->look_at, 0);
  np_unlock(&collector->lock);
}

static double mib(uint64_t bytes) {
  return (double)bytes / (double)NP_MIB;
}

static void log_decision(const np_cycle *cycle, const np_pacer *pacer, np_pacer_load load,
                         uint64_t pool_bytes) {
  uint64_t ns = np_now() - cycle->event.start_ns;
  double per_second = (double)NP_SECOND / (double)np_max(ns, 1);
  np_log(
      "pacer: after %s (%s): old %.1f MiB, live %.1f MiB; budgets: eden %.1f MiB%s, full %.1f "
      "MiB, %.1f MiB grown while marking; pool %.1f MiB; marked %.0f MiB/s, allocated %.0f MiB/s, "
      "utilisation %.4f",
      cycle->plan.scope == NP_FULL ? "full" : "eden", cycle->plan.cause, mib(load.old),
      mib(pacer->live), mib(np_pacer_eden_budget(pacer, load.old)),
      np_pacer_uses_edens(pacer) ? "" : " (skipped)", mib(np_pacer_full_budget(pacer, load.old)),
      mib(pacer->runway), mib(pool_bytes), mib(cycle->survived_bytes) * per_second,
      mib(load.charged - cycle->charged_bytes) * per_second,
      (double)np_excess(ns, cycle->event.pause_total_ns) / (double)np_max(ns, 1));
}

uint64_t np_ledger_end(const np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_collector *collector = heap->collector;
  bool full = cycle->plan.scope == NP_FULL;
  np_lock(&collector->lock);
  np_pacer_load load = load_of(heap);
  np_pacer_end(&collector->pacer, full,
               cycle->survived_bytes + (full ? old_external_bytes(heap) : 0), load);
  if (!full) /* its destructors may not have run, so none of this may trigger a full yet */
    collector->pacer.just_promoted += cycle->young_external_bytes;
  uint64_t limit = np_heap_limit(heap);
  if (full && cycle->survived_bytes + limit / TIGHT_FRACTION <= limit)
    collector->tight_collections = 0;
  else if (cycle->plan.give_back == NP_GIVE_FREE_PAGES)
    collector->tight_collections++;
  np_pacer pacer = collector->pacer;
  NP_SET(collector->look_at, 0);
  np_unlock(&collector->lock);

  uint64_t pool_bytes = np_plan_reduces(cycle->plan) ? 0 : np_pacer_pool_size(&pacer, load);
  if (heap->options.log & NP_LOG_PACER)
    log_decision(cycle, &pacer, load, pool_bytes);
  return pool_bytes;
}
