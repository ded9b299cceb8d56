/* An eden can run in the middle of a full collection's marking. The two condemn different cells:
 * the full those allocated before its snapshot, the eden those allocated since. So the eden frees
 * nothing that the full marker needs, and what it promotes was never white for the full. */
#include "collector/cycle.h"

#include "collector/cards.h"
#include "collector/clearing.h"
#include "collector/collector.h"
#include "collector/condemn.h"
#include "collector/handover.h"
#include "collector/ledger.h"
#include "collector/pauses.h"
#include "collector/rescan.h"
#include "collector/rounds.h"
#include "collector/scanning.h"
#include "collector/side_tables.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "sweeper/reclaimer.h"
#include "sweeper/retire.h"
#include "sweeper/sweep.h"

enum { SLICE = 32 * 1024 }; /* bytes of marking between looks at what else is wanted */

static np_mark_queue *queue_of(const np_cycle *cycle) {
  return &cycle->heap->collector->queues[cycle->plan.scope];
}

static void enter(const np_cycle *cycle, np_phase next) {
  np_phase_enter(cycle->heap->phases, cycle->plan.scope, next, cycle->stopped);
}

static void in_pause(np_cycle *cycle, const char *purpose,
                     void (*action)(const np_stopped_world *, void *)) {
  if (cycle->stopped) {
    action(cycle->stopped, cycle);
    return;
  }
  np_pause pause = {purpose, action, NULL, cycle, np_cycle_phase(cycle) != NP_PHASE_START};
  np_cycle_count_pause(cycle, np_world_pause(cycle->heap, &pause));
}

static size_t table_bytes(const neap_heap *heap, size_t per_block) {
  return np_round_up(NP_GET(heap->high_water) * per_block, np_page_size());
}

/* The idle table is all clean between cycles. Doing this before and after a snapshot gets both. */
static void release_idle_cards(const neap_heap *heap) {
  (void)np_release_pages(np_idle_cards(heap), table_bytes(heap, NP_CARDS_PER_BLOCK));
}

static void begin(np_cycle *cycle) {
  /* They are open unless the heap is tiny, and then no caller is there that could fail. */
  NP_REQUIRE(np_side_tables_open(cycle->heap), "cannot map memory for the first collection");
  if (cycle->plan.give_back == NP_GIVE_FREE_PAGES)
    np_sharing_end(&cycle->heap->sharing);
  if (np_plan_reduces(cycle->plan))
    release_idle_cards(cycle->heap);
  if (cycle->plan.scope == NP_FULL)
    np_delegation_renew(&cycle->heap->collector->delegation);
  enter(cycle, cycle->plan.scope == NP_NO_SCOPE ? NP_PHASE_UNLINK : NP_PHASE_START);
}

static void start(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  if (cycle->rounds.count > 0) {
    np_round_start(cycle);
    return;
  }
  cycle->event.start_ns = np_now();
  cycle->old_bytes = NP_GET(heap->counters.live_bytes);
  cycle->rounds.are_taken = heap->options.track_writes && !cycle->stopped;
  np_handover_prepare(cycle);
  if (cycle->rounds.are_taken)
    np_round_start(cycle);
  else
    in_pause(cycle, "start", np_pause_start);
  if (np_cycle_phase(cycle) == NP_PHASE_START)
    return;
  np_handover_await_blocks(cycle);
  if (np_plan_reduces(cycle->plan))
    heap->collector->changes.charged_bytes = cycle->charged_bytes;
  cycle->event.cycle = ++heap->collector->snapshots;
  np_ledger_begin(cycle);
  cycle->mark_start_ns = cycle->rounds.is_last ? cycle->event.start_ns : np_now();
}

static void condemn(np_cycle *cycle) {
  cycle->young_bytes = np_condemn(cycle->heap, cycle->plan.scope, &cycle->young);
  enter(cycle, NP_PHASE_SEED);
}

static void scan_card(void *marker, const np_block *block, uint64_t *object, size_t first,
                      size_t end) {
  np_marker_scan(marker, block, object, first, end);
}

static uint64_t seed_from_cards(neap_heap *heap, np_stretch stretch, void *context) {
  np_mark_queue *queue = context;
  bool eden = queue->scope == NP_EDEN;
  np_marker marker;
  np_marker_join(&marker, queue, false);
  np_cards_drain(heap, stretch, eden && NP_GET(heap->types.any_weak), eden ? scan_card : NULL,
                 &marker);
  np_count_roots(queue, marker.visitor.words, marker.visitor.words); /* those of stacks */
  np_marker_leave(&marker);
  return 0;
}

static void seed(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  bool eden = cycle->plan.scope == NP_EDEN;
  np_crew_pass(heap, (np_pass){.visit = seed_from_cards,
                               .context = queue_of(cycle),
                               .flags = np_idle_card_flags(heap)});
  np_marker marker;
  np_marker_join(&marker, queue_of(cycle), false);
  np_handles_visit(heap, eden ? queue_of(cycle)->epoch - 1 : 0, &marker.visitor);
  np_count_roots(queue_of(cycle), marker.visitor.words, 0);
  np_marker_leave(&marker);
  enter(cycle, NP_PHASE_MARK);
}

static bool is_interruptible(const np_cycle *cycle) {
  return cycle->plan.scope == NP_FULL && !cycle->stopped && np_cycle_phase(cycle) == NP_PHASE_MARK;
}

/* Marking is the one phase that takes much longer than a fork itself. The roots must come first: a
 * child lacks the other threads, though it may have read a reference that only they still hold. */
bool np_cycle_should_suspend(const np_cycle *cycle) {
  const np_collector *collector = cycle->heap->collector;
  if (np_cycle_phase(cycle) == NP_PHASE_START)
    return NP_GET(collector->owes_pause) && NP_GET(collector->forbidden);
  if (!is_interruptible(cycle) || cycle->awaits_handover)
    return false;
  return (NP_GET(collector->fork_is_waiting) && np_now() >= cycle->suspendable_ns) ||
         (cycle->deadline_ns && np_now() >= cycle->deadline_ns);
}

bool np_cycle_should_make_way(const np_cycle *cycle) {
  return cycle->slice_end_ns && np_lane_has_backlog(NP_COLLECTORS) && is_interruptible(cycle) &&
         np_now() >= cycle->slice_end_ns;
}

/* Whether to stop marking: for an eden, to slow the writers, or for one of those. */
static bool should_yield(const np_cycle *cycle) {
  return np_cycle_should_suspend(cycle) || np_cycle_should_make_way(cycle) ||
         np_round_should_brake(cycle) ||
         (NP_GET(cycle->heap->collector->eden_may_be_wanted) && is_interruptible(cycle) &&
          np_now() >= cycle->interruptible_ns);
}

static void rest(const np_cycle *cycle, np_marker *marker) {
  bool eden_waits =
      cycle->plan.scope == NP_FULL && NP_GET(cycle->heap->collector->eden_may_be_wanted);
  np_marker_leave(marker);
  np_rest_from_marking(&cycle->heap->collector->delegation, queue_of(cycle),
                       eden_waits ? cycle->interruptible_ns : NP_NEVER);
  np_marker_join(marker, queue_of(cycle), false);
}

/* Returns true once no marker has work, or false if it yielded. */
static bool mark_until_idle(const np_cycle *cycle) {
  np_mark_queue *queue = queue_of(cycle);
  do {
    np_marker marker;
    np_marker_join(&marker, queue, false);
    bool interrupted = false;
    while (!interrupted &&
           (np_marker_work(&marker, SLICE) || np_rescan(&marker) || np_tracking_rescan(&marker))) {
      np_step(NP_STEP_MARK_SLICE);
      if (np_has_grey(queue) && np_cycle_phase(cycle) == NP_PHASE_MARK)
        np_crew_call(&cycle->heap->collector->crew, cycle->heap);
      if (!should_yield(cycle) && np_should_give_way(cycle->heap))
        rest(cycle, &marker);
      interrupted = should_yield(cycle);
    }
    np_marker_leave(&marker);
    if (interrupted)
      return false;
  } while (np_mark_queue_await_work(queue) || NP_GET(queue->overflowed));
  return true;
}

/* Takes steps for as long as they return true. False if it yielded first. */
static bool finish(np_cycle *cycle, bool (*step)(np_cycle *)) {
  while (step(cycle)) {
    np_share_processor(cycle->heap);
    if (should_yield(cycle))
      return false;
  }
  return true;
}

static bool forecast_step(np_cycle *cycle) {
  return !cycle->stopped && !cycle->plan.queue_all &&
         np_forecast_step(&cycle->forecast, queue_of(cycle), &cycle->watched);
}

static void mark_round(np_cycle *cycle) {
  if (mark_until_idle(cycle))
    np_round_end(cycle);
  else if (np_round_should_brake(cycle))
    np_round_brake(cycle);
}

static void mark(np_cycle *cycle) {
  bool idle =
      finish(cycle, np_handover_step) && mark_until_idle(cycle) && finish(cycle, forecast_step);
  np_step(NP_STEP_END_MARKING);
  if (idle)
    in_pause(cycle, "end marking", np_pause_end_marking);
}

static void revive_for_guest(const np_cycle *cycle, void (*choose)(neap_visitor *)) {
  np_marker marker;
  np_marker_join(&marker, queue_of(cycle), false);
  choose(&marker.visitor);
  np_marker_leave(&marker);
  mark_until_idle(cycle);
}

/* The barrier is off, but what is revived here is out of the mutators' reach until the next phase.
 */
static void revive(np_cycle *cycle) {
  np_finalizers *finalizers = &cycle->heap->collector->finalizers;
  np_mark_queue *queue = queue_of(cycle);
  if (cycle->watched.count > 0) {
    np_step(NP_STEP_REVIVE);
    np_marker marker;
    np_marker_join(&marker, queue, false);
    cycle->chosen =
        np_finalizers_choose(finalizers, &cycle->watched, cycle->plan.queue_all, &marker);
    np_marker_leave(&marker);
    mark_until_idle(cycle);
  }
  const np_guest *guest = cycle->heap->collector->guest;
  for (size_t i = 0; guest && i < sizeof guest->revive / sizeof *guest->revive; i++)
    revive_for_guest(cycle, guest->revive[i]);
  np_ephemerons_clear(queue);
  enter(cycle, NP_PHASE_CLEAR_LATE);
}

static void clear_late(np_cycle *cycle) {
  np_mark_queue *queue = queue_of(cycle);
  np_clear_weak_slots(cycle->heap, cycle->plan.scope, NP_LATE_WEAK);
  np_forecast_end(&cycle->forecast, queue);
  cycle->revived_bytes = NP_GET(queue->revived_bytes);
  np_finalizers_enqueue(&cycle->heap->collector->finalizers, &cycle->chosen, cycle->revived_bytes);
  np_emit_span(cycle->heap, NEAP_EVENT_MARK, "", cycle->mark_start_ns,
               NP_GET(queue->marked_bytes) + cycle->revived_bytes);
}

/* Outside any pause, since without a thread the caller runs the destructors. */
static void start_destructors(neap_heap *heap) {
  if (NP_GET(heap->types.any_destructors))
    np_worker_poke(&heap->reclaimer->destroyer);
}

static uint64_t sweep_stretch(neap_heap *heap, np_stretch stretch, void *scope) {
  return np_sweep(heap, *(np_scope *)scope, stretch.first, stretch.end);
}

static void sweep(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_scope scope = cycle->plan.scope;
  np_counters *counters = &heap->counters;
  for (size_t slot = 0; slot < NP_AUDITORS; slot++) {
    const np_auditor *auditor = np_auditor_in(heap, slot);
    if (auditor && auditor->before_sweep)
      auditor->before_sweep(heap, scope);
  }
  if (heap->collector->guest)
    heap->collector->guest->before_sweep();
  if (cycle->rounds.are_taken)
    np_rounds_end(cycle);
  uint64_t start_ns = np_now();
  uint64_t dead = np_crew_pass(
      heap,
      (np_pass){.visit = sweep_stretch, .context = &scope, .flags = heap->space.condemned[scope]});
  NP_ADD(counters->live_bytes, cycle->young_bytes - dead);
  cycle->event.before_bytes = cycle->old_bytes + cycle->young_bytes;
  cycle->event.after_bytes = cycle->event.before_bytes - dead;
  cycle->survived_bytes = cycle->event.after_bytes;
  if (scope == NP_EDEN) {
    cycle->survived_bytes = cycle->young_bytes - dead;
    NP_ADD(counters->promoted_bytes, cycle->survived_bytes);
  }
  np_emit_span(heap, NEAP_EVENT_SWEEP, "", start_ns, dead);
  if (!cycle->stopped)
    start_destructors(heap);
  enter(cycle, NP_PHASE_UNLINK);
}

static void unlink_some(np_cycle *cycle) {
  if (np_unlinking_has_work(cycle->heap, &cycle->unlinking))
    in_pause(cycle, "unlink", np_pause_unlink);
  else
    enter(cycle, NP_PHASE_RETIRE);
}

static void report(np_cycle *cycle) {
  np_counters *counters = &cycle->heap->counters;
  bool full = cycle->plan.scope == NP_FULL;
  NP_ADD(*(full ? &counters->full_collections : &counters->eden_collections), 1);
  neap_event *event = &cycle->event;
  event->collection = full ? NEAP_FULL : NEAP_EDEN;
  if (np_plan_reduces(cycle->plan)) {
    NP_ADD(counters->reducing_collections, 1);
    event->collection = NEAP_REDUCE;
  }
  event->kind = NEAP_EVENT_CYCLE;
  event->detail = cycle->plan.cause;
  event->end_ns = np_now();
  np_emit(cycle->heap, event);
}

static void release_marking_tables(neap_heap *heap) {
  release_idle_cards(heap);
  (void)np_release_pages((void *)heap->space.white[NP_FULL],
                         table_bytes(heap, NP_BITMAP_WORDS * sizeof(uint64_t)));
}

static void retire(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_collector *collector = heap->collector;
  np_plan plan = cycle->plan;
  if (cycle->stopped)
    start_destructors(heap);
  cycle->stopped = NULL;
  np_ledger_note_unlinking(heap);
  if (plan.scope != NP_NO_SCOPE)
    collector->pool_bytes = np_ledger_end(cycle);
  np_release_order order = {plan.give_back, collector->pool_bytes, 0};
  if (plan.scope == NP_FULL) {
    /* A type that has not allocated from one full collection to the next has gone out of use. */
    order.cold_before = heap->options.return_blocks ? collector->last_full_epoch : 0;
    collector->last_full_epoch = queue_of(cycle)->epoch;
  }
  cycle->event.bytes = cycle->unlinking.unlinked.blocks * NP_BLOCK_SIZE;
  np_retire(heap, &cycle->unlinking.unlinked, order);
  if (np_plan_reduces(plan))
    release_marking_tables(heap);
  np_side_tables_shrink(heap, plan);
  if (plan.scope != NP_NO_SCOPE)
    report(cycle);
  enter(cycle, NP_PHASE_IDLE);
}

void np_cycle_step(np_cycle *cycle) {
  bool timed = cycle->plan.scope == NP_FULL;
  uint64_t cpu_before = timed ? np_cpu_time(np_thread_clock()) : 0;
  switch (np_cycle_phase(cycle)) {
  case NP_PHASE_IDLE:
    begin(cycle);
    break;
  case NP_PHASE_START:
    start(cycle);
    break;
  case NP_PHASE_CONDEMN:
    (cycle->rounds.are_taken ? np_round_condemn : condemn)(cycle);
    break;
  case NP_PHASE_SEED:
    (cycle->rounds.are_taken ? np_round_seed : seed)(cycle);
    break;
  case NP_PHASE_MARK:
    (cycle->rounds.are_taken ? mark_round : mark)(cycle);
    break;
  case NP_PHASE_CLEAR_WEAK:
    np_clear_weak_slots(cycle->heap, cycle->plan.scope, NP_EARLY_WEAK);
    break;
  case NP_PHASE_REVIVE:
    revive(cycle);
    break;
  case NP_PHASE_CLEAR_LATE:
    clear_late(cycle);
    break;
  case NP_PHASE_SWEEP:
    sweep(cycle);
    break;
  case NP_PHASE_UNLINK:
    unlink_some(cycle);
    break;
  case NP_PHASE_RETIRE:
    retire(cycle);
    return; /* it may run destructors, which are no cost of collecting */
  }
  cycle->cpu_ns += timed ? np_cpu_time(np_thread_clock()) - cpu_before : 0;
}
