/* An eden can run in the middle of a full collection's marking. The two condemn different cells:
 * the full those allocated before its snapshot, the eden those allocated since. So the eden frees
 * nothing that the full marker needs, and what it promotes was never white for the full. */
#include "collector/cycle.h"

#include "collector/cards.h"
#include "collector/collector.h"
#include "collector/condemn.h"
#include "collector/control.h"
#include "collector/pacing.h"
#include "collector/pauses.h"
#include "collector/rescan.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "sweeper/retire.h"
#include "sweeper/sweep.h"
#include "sweeper/sweeper.h"

enum { SLICE = 32 * 1024 }; /* bytes of marking between looks at what else is wanted */

void np_cycle_count_pause(np_cycle *cycle, uint64_t ns) {
  cycle->event.pause_count++;
  cycle->event.pause_total_ns += ns;
  cycle->event.pause_max_ns = np_max(cycle->event.pause_max_ns, ns);
}

static void in_pause(np_cycle *cycle, const char *purpose,
                     void (*action)(const np_stopped_world *, void *)) {
  if (cycle->stopped) {
    action(cycle->stopped, cycle);
    return;
  }
  np_cycle_count_pause(cycle,
                       np_world_pause(cycle->heap, &(np_pause){purpose, action, NULL, cycle}));
}

static void scan_card(void *marker, const np_block *block, uint64_t *object, size_t first,
                      size_t end) {
  np_marker_scan(marker, block, object, first, end);
}

static void shade_remembered_slots_and_handles(const np_cycle *cycle, np_tracer *tracer) {
  neap_heap *heap = cycle->heap;
  bool eden = cycle->scope == NP_EDEN;
  np_marker marker;
  np_marker_join(&marker, tracer, false);
  np_cards_drain(heap, eden && NP_GET(heap->types.any_weak), eden ? scan_card : NULL, &marker);
  np_handles_visit(&heap->handles, eden ? tracer->epoch - 1 : 0, &marker.visitor);
  np_marker_leave(&marker);
}

/* Returns true once no marker has work, or false if, from `yield_ns` on, an eden may be wanted. */
static bool mark_until_idle(const np_cycle *cycle, np_tracer *tracer, uint64_t yield_ns) {
  np_collector *collector = cycle->heap->collector;
  do {
    np_marker marker;
    np_marker_join(&marker, tracer, false);
    bool interrupted = false;
    while (!interrupted && (np_marker_work(&marker, SLICE) || np_rescan(&marker))) {
      np_step(NP_STEP_MARK_SLICE);
      if (NP_GET(tracer->grey) && !cycle->marked)
        np_crew_call(&collector->crew, cycle->heap);
      interrupted =
          yield_ns != NP_NEVER && NP_GET(collector->eden_may_be_wanted) && np_now() >= yield_ns;
    }
    np_marker_leave(&marker);
    if (interrupted)
      return false;
  } while (np_tracer_await_work(tracer) || NP_GET(tracer->overflowed));
  return true;
}

static void mark(np_cycle *cycle, np_tracer *tracer) {
  if (!cycle->condemned)
    cycle->young_bytes = np_condemn(cycle->heap, cycle->scope, &cycle->young);
  atomic_store_explicit(&tracer->open, true, memory_order_release);
  shade_remembered_slots_and_handles(cycle, tracer);
  uint64_t yield_ns = cycle->scope == NP_FULL && !cycle->stopped ? 0 : NP_NEVER;
  while (!cycle->marked) {
    bool idle = mark_until_idle(cycle, tracer, yield_ns);
    if (yield_ns != NP_NEVER) {
      uint64_t start_ns = np_now();
      np_serve_nested_eden(cycle->heap);
      uint64_t end_ns = np_now();
      yield_ns = end_ns + (end_ns - start_ns) / 2; /* so edens cannot starve the full mark */
    }
    np_step(NP_STEP_END_MARKING);
    if (idle)
      in_pause(cycle, "end marking", np_pause_end_marking);
  }
}

/* The barrier is off, but what is revived here is out of the mutators' reach until it is queued. */
static void process_weakness(np_cycle *cycle, np_tracer *tracer) {
  np_collector *collector = cycle->heap->collector;
  np_weak_clear_slots(cycle->heap, cycle->scope);

  np_handle_list chosen = {0};
  if (cycle->watched.count > 0) {
    np_step(NP_STEP_REVIVE);
    tracer->waiters.reviving = true;
    np_marker marker;
    np_marker_join(&marker, tracer, false);
    chosen =
        np_finalizers_choose(&collector->finalizers, &cycle->watched, cycle->queue_all, &marker);
    np_marker_leave(&marker);
    mark_until_idle(cycle, tracer, NP_NEVER);
  }
  np_ephemerons_clear(&tracer->waiters);
  atomic_store_explicit(&collector->weak.resolving_epoch, 0, memory_order_release);
  np_finalizers_enqueue(&collector->finalizers, &chosen);
}

static void sweep(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_counters *counters = &heap->counters;
  for (size_t slot = 0; slot < NP_AUDITORS; slot++) {
    const np_auditor *auditor = np_auditor_in(heap, slot);
    if (auditor && auditor->before_sweep)
      auditor->before_sweep(heap, cycle->scope);
  }
  uint64_t start_ns = np_now();
  uint64_t dead = np_sweep(heap, cycle->scope);
  NP_ADD(counters->freed_bytes, dead);
  NP_ADD(counters->live_bytes, cycle->young_bytes - dead);
  cycle->event.before_bytes = cycle->old_bytes + cycle->young_bytes;
  cycle->event.after_bytes = cycle->event.before_bytes - dead;
  cycle->survived_bytes = cycle->event.after_bytes;
  if (cycle->scope == NP_EDEN) {
    cycle->survived_bytes = cycle->young_bytes - dead;
    NP_ADD(counters->promoted_bytes, cycle->survived_bytes);
  }
  np_emit_span(heap, NEAP_EVENT_SWEEP, "", start_ns, dead);
}

static void collect(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_tracer *tracer = &heap->collector->tracers[cycle->scope];
  cycle->old_bytes = NP_GET(heap->counters.live_bytes);
  in_pause(cycle, "start", np_pause_start);
  cycle->event.cycle = tracer->epoch - 1;
  np_pacing_begin(cycle);

  uint64_t start_ns = np_now();
  mark(cycle, tracer);
  process_weakness(cycle, tracer);
  np_emit_span(heap, NEAP_EVENT_MARK, "", start_ns, NP_GET(tracer->marked_bytes));
  sweep(cycle);
  if (!cycle->stopped && NP_GET(heap->types.any_destructors))
    np_worker_poke(&heap->sweeper->destroyer);
  heap->collector->squeezing = cycle->level >= NP_LEVEL_EXHAUSTED;
}

void np_cycle_run(np_cycle *cycle, const np_stopped_world *stopped) {
  bool timed = cycle->scope == NP_FULL;
  uint64_t cpu_before = timed ? np_thread_cpu_time(pthread_self()) : 0;
  cycle->stopped = stopped;
  cycle->event.start_ns = np_now();
  if (cycle->level != NP_LEVEL_TIDY)
    collect(cycle);
  cycle->unlinking.squeeze = cycle->heap->collector->squeezing || cycle->ends_reduction;
  while (np_unlinking_has_work(cycle->heap, &cycle->unlinking))
    in_pause(cycle, "unlink", np_pause_unlink);
  cycle->cpu_ns = timed ? np_thread_cpu_time(pthread_self()) - cpu_before : 0;
}

static size_t table_bytes(const neap_heap *heap, size_t per_block) {
  return np_round_up(NP_GET(heap->high_water) * per_block, np_page_size());
}

/* The idle table is all clean between cycles. Doing this before and after a snapshot gets both. */
static void release_idle_cards(const neap_heap *heap) {
  (void)np_release_pages(np_idle_cards(heap), table_bytes(heap, NP_CARDS_PER_BLOCK));
}

void np_cycle_prepare(np_cycle *cycle) {
  cycle->scope = cycle->level >= NP_LEVEL_FULL ? NP_FULL : NP_EDEN;
  if (cycle->level == NP_LEVEL_REDUCE)
    release_idle_cards(cycle->heap);
}

static void report(np_cycle *cycle) {
  np_counters *counters = &cycle->heap->counters;
  NP_ADD(*(cycle->scope == NP_FULL ? &counters->full_collections : &counters->eden_collections), 1);
  neap_event *event = &cycle->event;
  event->collection = cycle->scope == NP_FULL ? NEAP_FULL : NEAP_EDEN;
  if (cycle->level == NP_LEVEL_REDUCE) {
    NP_ADD(counters->reducing_collections, 1);
    event->collection = NEAP_REDUCE;
  }
  event->kind = NEAP_EVENT_CYCLE;
  event->detail = cycle->cause;
  event->end_ns = np_now();
  np_emit(cycle->heap, event);
}

static np_release_order release_order(const np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  /* Destructors may empty blocks after a reduction. Tidying those away is part of it. */
  np_release_order order = {.keep_bytes = collector->pool_bytes,
                            .squeeze =
                                cycle->level == NP_LEVEL_REDUCE || cycle->ends_reduction ||
                                (cycle->level == NP_LEVEL_TIDY && collector->pool_bytes == 0)};
  if (cycle->scope == NP_FULL) {
    /* A type that has not allocated from one full collection to the next has gone out of use. */
    order.cold_before = cycle->heap->options.return_blocks ? collector->last_full_epoch : 0;
    collector->last_full_epoch = collector->tracers[NP_FULL].epoch;
  }
  return order;
}

void np_cycle_conclude(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_collector *collector = heap->collector;
  if (cycle->stopped && NP_GET(heap->types.any_destructors))
    np_worker_poke(&heap->sweeper->destroyer);
  if (cycle->level != NP_LEVEL_TIDY)
    collector->pool_bytes = np_pacing_end(cycle);
  if (cycle->ends_reduction)
    collector->pool_bytes = 0;
  cycle->event.bytes = cycle->unlinking.unlinked.blocks * NP_BLOCK_SIZE;
  np_retire(heap, &cycle->unlinking.unlinked, release_order(cycle));
  if (cycle->level == NP_LEVEL_REDUCE) {
    release_idle_cards(heap);
    (void)np_release_pages((void *)heap->space.white[NP_FULL],
                           table_bytes(heap, NP_BITMAP_WORDS * sizeof(uint64_t)));
    np_chunks_release(&collector->chunks);
  }
  if (cycle->level != NP_LEVEL_TIDY)
    report(cycle);
}
