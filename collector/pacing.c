#include "collector/pacing.h"

#include "collector/collector.h"
#include "collector/control.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "sweeper/sweeper.h"

#define TOLERATED_UNPOOLED (16 * NP_MIB)
#define RETIREMENT_WAIT (200 * NP_MICROSECOND) /* for each block */

enum { MOST_RETIREMENT_WAITS = 4, ASSIST_SLICE = 8 * 1024, TIGHT_FRACTION = 32 };

/* External bytes are old once a snapshot has passed them. */
static uint64_t old_external_bytes(const neap_heap *heap) {
  uint64_t external = NP_GET(heap->counters.external_bytes);
  return np_excess(external, NP_GET(heap->counters.external_added_bytes) -
                                 heap->collector->external_at_snapshot);
}

static np_pacer_load load_of(const neap_heap *heap) {
  return (np_pacer_load){NP_GET(heap->counters.charged_bytes),
                         NP_GET(heap->counters.live_bytes) + old_external_bytes(heap),
                         NP_GET(heap->collector->tracers[NP_FULL].marked_bytes)};
}

np_verdict np_pacing_judge(const neap_heap *heap) {
  heap->collector->pacer.settings.limit = np_heap_limit(heap);
  return np_pacer_judge(&heap->collector->pacer, load_of(heap));
}

void np_pacing_begin(np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  np_lock(&collector->lock);
  cycle->young_external_bytes = cycle->external_added_bytes - collector->external_at_snapshot;
  collector->external_at_snapshot = cycle->external_added_bytes;
  np_pacer_load load = load_of(cycle->heap);
  load.charged = cycle->charged_bytes;
  np_pacer_begin(&collector->pacer, cycle->scope == NP_FULL, load);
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
      cycle->scope == NP_FULL ? "full" : "eden", cycle->cause, mib(load.old), mib(pacer->live),
      mib(np_pacer_eden_budget(pacer, load.old)), np_pacer_uses_edens(pacer) ? "" : " (skipped)",
      mib(np_pacer_full_budget(pacer, load.old)), mib(pacer->runway), mib(pool_bytes),
      mib(cycle->survived_bytes) * per_second,
      mib(load.charged - cycle->charged_bytes) * per_second,
      (double)np_excess(ns, cycle->event.pause_total_ns) / (double)np_max(ns, 1));
}

uint64_t np_pacing_end(const np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_collector *collector = heap->collector;
  bool full = cycle->scope == NP_FULL;
  np_lock(&collector->lock);
  np_pacer_load load = load_of(heap);
  np_pacer_end(&collector->pacer, full,
               cycle->survived_bytes + (full ? old_external_bytes(heap) : 0), load);
  if (!full) /* its destructors may not have run, so none of this may trigger a full yet */
    collector->pacer.just_promoted += cycle->young_external_bytes;
  uint64_t limit = np_heap_limit(heap);
  if (full && cycle->survived_bytes + limit / TIGHT_FRACTION <= limit)
    collector->tight_collections = 0;
  else if (cycle->level == NP_LEVEL_EXHAUSTED)
    collector->tight_collections++;
  np_pacer pacer = collector->pacer;
  NP_SET(collector->look_at, 0);
  np_unlock(&collector->lock);

  uint64_t pool_bytes = cycle->level == NP_LEVEL_REDUCE ? 0 : np_pacer_pool_size(&pacer, load);
  if (heap->options.log & NP_LOG_PACER)
    log_decision(cycle, &pacer, load, pool_bytes);
  return pool_bytes;
}

/* Marks until the deadline, or until a pause is wanted. False if it ran out of work. */
static bool assist(neap_mutator *mutator, np_tracer *tracer, uint64_t deadline_ns) {
  np_marker marker;
  if (!np_marker_join(&marker, tracer, true))
    return false;
  uint64_t start_ns = np_now();
  bool more;
  do {
    np_step(NP_STEP_MARK_SLICE);
    more = np_marker_work(&marker, ASSIST_SLICE);
  } while (more && neap_run_bound(mutator) != 0 && np_now() < deadline_ns);
  np_marker_leave(&marker);
  np_emit_stall(mutator->heap, NEAP_EVENT_ASSIST, "", start_ns);
  return more;
}

typedef struct {
  neap_heap *heap;
  uint64_t until; /* a deadline, or a number of blocks */
} waiting;

static void *wait_for_collector(void *context) {
  const waiting *wait = context;
  np_collector *collector = wait->heap->collector;
  np_lock(&collector->lock);
  while (np_pacing_judge(wait->heap).urgent &&
         np_wait(&collector->progress, &collector->lock, wait->until))
    continue;
  np_unlock(&collector->lock);
  return NULL;
}

/* With a processor to itself, a mutator that slept would lose it to the collector, and might not
 * get it back for a whole time slice. */
static void wait_awake(neap_mutator *mutator, const np_tracer *tracer, uint64_t deadline_ns) {
  const np_collector *collector = mutator->heap->collector;
  while (NP_GET(collector->look_at) != 0 && neap_run_bound(mutator) != 0 &&
         !(NP_GET(tracer->open) && NP_GET(tracer->grey)) && np_now() < deadline_ns)
    np_yield();
}

static void slow_down(neap_mutator *mutator, const np_verdict *verdict, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  np_tracer *tracer = &heap->collector->tracers[verdict->full_lags ? NP_FULL : NP_EDEN];
  uint64_t blocks = np_min(np_divide_up(bytes, NP_BLOCK_SIZE), NP_GIB / NP_BLOCK_SIZE);
  uint64_t deadline_ns = np_now() + np_min(verdict->effort_ns * blocks, verdict->longest_ns);
  if (assist(mutator, tracer, deadline_ns) || !verdict->urgent)
    return;
  /* Waiting does not help against a thread that keeps the world from stopping. */
  if (NP_GET(heap->world.obstructed)) {
    np_world_complain(heap);
    return;
  }
  uint64_t start_ns = np_now();
  if (NP_GET(heap->world.has_spare_processor) && verdict->longest_ns != NP_NEVER && bytes <= NP_MIB)
    wait_awake(mutator, tracer, deadline_ns);
  else
    np_world_blocking(mutator, wait_for_collector, &(waiting){heap, deadline_ns});
  np_emit_stall(heap, NEAP_EVENT_STALL, "collector behind", start_ns);
}

void np_pace(neap_mutator *mutator, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  np_collector *collector = heap->collector;
  if (heap->options.continuous && !heap->options.concurrent)
    np_request(heap, NP_LEVEL_EDEN, "continuous");
  uint64_t charged = NP_GET(heap->counters.charged_bytes);
  if (charged < NP_GET(collector->look_at))
    return;
  np_note_read_section(heap);
  np_lock(&collector->lock);
  np_verdict verdict = np_pacing_judge(heap);
  NP_SET(collector->look_at, charged + verdict.headroom);
  if (verdict.due != NP_NOTHING_DUE || !collector->thread.started)
    np_summon(heap);
  else
    np_unlock(&collector->lock);

  if (mutator->defer_depth > 0) {
    mutator->owed_bytes += verdict.lag > 0 ? bytes : 0;
    return;
  }
  uint64_t pauses = NP_GET(heap->world.pauses_ended);
  np_safepoint(mutator);
  /* After a pause the verdict may be out of date. */
  if (verdict.lag > 0 && (verdict.urgent || pauses == NP_GET(heap->world.pauses_ended)))
    slow_down(mutator, &verdict, bytes);
}

static void *wait_for_destructors(void *context) {
  const waiting *wait = context;
  np_sweeper *sweeper = wait->heap->sweeper;
  np_worker_await(&sweeper->destroyer, &sweeper->doomed_done, wait->until);
  return NULL;
}

void np_pace_destructors(neap_mutator *mutator, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  uint64_t done = NP_GET(heap->sweeper->doomed_done);
  uint64_t overdue = NP_GET(heap->collector->overdue_doomed);
  if (done >= overdue)
    return;
  if (mutator->defer_depth > 0) {
    mutator->owed_bytes += bytes;
    return;
  }
  uint64_t start_ns = np_now();
  uint64_t share = 2 * np_divide_up(bytes, NP_BLOCK_SIZE);
  np_world_blocking(mutator, wait_for_destructors, &(waiting){heap, np_min(done + share, overdue)});
  np_emit_stall(heap, NEAP_EVENT_STALL, "destructors behind", start_ns);
}

static void *wait_for_retirement(void *context) {
  const waiting *wait = context;
  np_sweeper *sweeper = wait->heap->sweeper;
  np_worker_await_until(&sweeper->releaser, &sweeper->batches_pooled,
                        NP_GET(sweeper->batches_queued), wait->until);
  return NULL;
}

/* The wait has an end, because a reader or the kernel may hold the sweeper up for any time. */
void np_pace_retirement(neap_mutator *mutator, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  uint64_t unpooled = NP_GET(heap->sweeper->unpooled_bytes);
  /* An ordinary full collection retires about half as much as is live. */
  if (unpooled <= TOLERATED_UNPOOLED || unpooled <= NP_GET(heap->counters.live_bytes) ||
      NP_GET(heap->counters.pooled_bytes) >= bytes)
    return;
  if (mutator->defer_depth > 0) {
    /* Not added, because np_pace may have charged the same bytes. */
    mutator->owed_bytes = np_max(mutator->owed_bytes, bytes);
    return;
  }
  uint64_t start_ns = np_now();
  uint64_t waits = np_min(np_divide_up(bytes, NP_BLOCK_SIZE), MOST_RETIREMENT_WAITS);
  np_world_blocking(mutator, wait_for_retirement,
                    &(waiting){heap, start_ns + waits * RETIREMENT_WAIT});
  np_emit_stall(heap, NEAP_EVENT_STALL, "sweeper behind", start_ns);
}
