#include "collector/ledger.h"

#include "collector/collector.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "sweeper/reclaimer.h"

/* A queue is not waited for if nobody looks at it in this time. That counts from when a thread has
 * to stop for it, since until then the one that drains it may just have had no processor. */
#define QUEUE_PATIENCE (250 * NP_MILLISECOND)

void np_ledger_init(np_ledger *ledger, const neap_heap *heap) {
  const np_options *options = &heap->options;
  ledger->pacer = np_pacer_new((np_pacer_settings){.growth_percent = options->heap_growth,
                                                   .generational = options->generational,
                                                   .memory_saver = options->memory_saver,
                                                   .in_rounds = options->track_writes,
                                                   .min_heap = options->min_heap});
}

static uint64_t external_bytes(const neap_heap *heap) {
  return NP_GET(heap->counters.external_bytes) + NP_GET(heap->counters.stack_bytes);
}

/* Empty blocks on their way to the pool. Until they are unlinked, only their own type can use them.
 */
static uint64_t awaiting_unlink(const neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_ledger *ledger = &heap->collector->ledger;
  uint64_t retained = NP_GET(heap->counters.retained_bytes);
  ledger->retained_bytes = np_min(ledger->retained_bytes, retained);
  return retained - ledger->retained_bytes;
}

static uint64_t dead_cells(const neap_heap *heap) {
  return NP_GET(heap->counters.unswept_bytes) + NP_GET(heap->reclaimer->unpooled_bytes);
}

/* Nobody says which external memory is removed, so it is taken to be the oldest. */
static uint64_t external_from_before(const neap_heap *heap, uint64_t added_bytes) {
  uint64_t external = external_bytes(heap);
  return np_excess(external, NP_GET(heap->counters.external_added_bytes) - added_bytes);
}

/* With one thread the clock is never read, so that its collections are reproducible. */
static bool queue_is_drained(neap_heap *heap) NP_HOLDS(np_collector_lock) {
  np_ledger *ledger = &heap->collector->ledger;
  const np_finalizers *finalizers = &heap->collector->finalizers;
  uint64_t visits = NP_GET(finalizers->visits);
  if (visits == 0 || !ledger->has_several_parties)
    return false;
  if (visits != ledger->queue_visits || NP_GET(finalizers->taken) == NP_GET(finalizers->enqueued))
    ledger->patience_ends_ns = NP_NEVER;
  ledger->queue_visits = visits;
  return ledger->patience_ends_ns == NP_NEVER || np_now() < ledger->patience_ends_ns;
}

static void start_losing_patience(np_ledger *ledger) {
  ledger->patience_ends_ns = np_min(ledger->patience_ends_ns, np_now() + QUEUE_PATIENCE);
}

static void open_survey(const np_cycle *cycle, np_survey *survey) {
  const neap_heap *heap = cycle->heap;
  if (!survey->open) /* a stream of cycles must not keep it open for ever */
    *survey = (np_survey){true, cycle->external_added_bytes, NP_GET(heap->reclaimer->doomed_queued),
                          NP_GET(heap->collector->finalizers.enqueued), survey->result_bytes};
}

static uint64_t read_survey(const neap_heap *heap, np_survey *survey, bool drained) {
  if (survey->open && NP_GET(heap->reclaimer->doomed_done) >= survey->doomed &&
      (!drained || NP_GET(heap->collector->finalizers.taken) >= survey->finalizers)) {
    survey->open = false;
    survey->result_bytes = external_from_before(heap, survey->added_bytes);
  }
  return np_min(survey->result_bytes, external_bytes(heap));
}

/* With rounds, what is marked after the first may only have taken the place of what has died. In a
 * heap that has been growing some of it is taken on trust, or every cycle would start at the
 * ceiling. */
static uint64_t evidence_in(const np_ledger *ledger, const np_mark_queue *queue, uint64_t marked) {
  uint64_t proven = np_live_at_once(queue, marked);
  return ledger->pacer.growing ? np_min(marked, proven + proven / 4) : proven;
}

static uint64_t waste_of(np_ledger *ledger, const np_counters *counters, uint64_t cells)
    NP_HOLDS(np_collector_lock) {
  uint64_t pages = np_held_pages(counters);
  uint64_t unused = np_excess(pages, cells + NP_GET(counters->retained_bytes));
  ledger->passed_over = np_min(ledger->passed_over + np_excess(pages, ledger->pages), unused);
  ledger->pages = pages;
  ledger->least_unused[1] = np_min(ledger->least_unused[1], unused);
  return np_min(ledger->passed_over, np_min(ledger->least_unused[0], ledger->least_unused[1]));
}

static np_pacer_load load_of(neap_heap *heap, bool drained) NP_HOLDS(np_collector_lock) {
  const np_counters *counters = &heap->counters;
  np_collector *collector = heap->collector;
  np_ledger *ledger = &collector->ledger;
  const np_mark_queue *full = &collector->queues[NP_FULL];
  ledger->pacer.settings.share = NP_GET(collector->stake.share);
  uint64_t freed = NP_GET(counters->freed_bytes);
  uint64_t dead = dead_cells(heap);
  uint64_t cells = np_excess(NP_GET(counters->allocated_bytes), freed) + dead;
  np_pacer_load load = {
      .limit = np_heap_limit(heap),
      .charged = NP_GET(counters->charged_bytes),
      .held = cells + external_bytes(heap),
      .old = NP_GET(counters->live_bytes),
      .backlog = dead,
      .queued = NP_GET(collector->finalizers.queued_bytes),
      .live_external = read_survey(heap, &ledger->full_cycle, drained),
      .drained = drained,
      .waste = waste_of(ledger, counters, cells) + ledger->stranded_bytes,
      .marked =
          np_excess(evidence_in(ledger, full, NP_GET(full->marked_bytes)), ledger->queued_at_full),
      .in_eden = ledger->eden_open,
      .in_full = ledger->full_open,
      .has_spare_processor = heap->options.concurrent && np_crowding_of(heap) == NP_SPARE};
  load.old_external = np_max(read_survey(heap, &ledger->any_cycle, drained), load.live_external);
  if (ledger->full_cycle.open)
    load.old_external = load.live_external;
  if (ledger->any_cycle.open || ledger->full_cycle.open)
    load.backlog +=
        np_excess(external_from_before(heap, ledger->external_at_snapshot), load.old_external);
  load.estimated = np_min(NP_GET(counters->stack_bytes), load.live_external) / 4 * 3;
  return load;
}

static np_pacer_load with_backlog(np_pacer_load load, uint64_t bytes) {
  load.held += bytes;
  load.backlog += bytes;
  return load;
}

static np_verdict judge(neap_heap *heap, const np_pacer_load *load, uint64_t bytes)
    NP_HOLDS(np_collector_lock) {
  const np_pacer *pacer = &heap->collector->ledger.pacer;
  np_verdict verdict = np_pacer_judge(pacer, load, bytes);
  NP_SET(heap->reclaimer->pool.ceiling_bytes,
         pacer->settings.manual
             ? load->limit
             : np_excess(np_pacer_goal(pacer, load) + load->waste, external_bytes(heap)));
  return verdict;
}

np_verdict np_ledger_judge(neap_heap *heap) {
  np_pacer_load load = load_of(heap, queue_is_drained(heap));
  return judge(heap, &load, 0);
}

void np_ledger_settings_changed(neap_heap *heap) {
  np_ledger *ledger = &heap->collector->ledger;
  np_pacer_load load = load_of(heap, queue_is_drained(heap));
  np_pacer_forgive(&ledger->pacer, &load);
  ledger->tight_collections = 0;
  NP_SET(heap->collector->look_at, 0);
}

static bool drains_queue(const neap_mutator *mutator) {
  return mutator->drains_finalizers ||
         NP_GET(mutator->heap->collector->finalizers.last_visitor) == mutator->thread_id;
}

static const char *creditor_of(const neap_heap *heap, const np_pacer_load *load)
    NP_HOLDS(np_collector_lock) {
  uint64_t retiring = NP_GET(heap->reclaimer->unpooled_bytes) + awaiting_unlink(heap);
  uint64_t queued = load->drained ? load->queued : 0;
  uint64_t uncollected = np_excess(load->held, load->backlog + load->queued + load->live_external +
                                                   heap->collector->ledger.pacer.live);
  if (uncollected >= np_max(load->backlog, queued))
    return "collector behind";
  if (queued > load->backlog)
    return "finalizers behind";
  return retiring > load->backlog / 2 ? "sweeper behind" : "destructors behind";
}

/* With the external memory that it may own. Unlike load_of, this closes no survey: the other
 * threads still depend on those. */
static void count_queue_as_live(const neap_heap *heap, np_pacer_load *load) {
  const np_finalizers *finalizers = &heap->collector->finalizers;
  load->drained = false;
  if (NP_GET(finalizers->taken) == NP_GET(finalizers->enqueued))
    return;
  uint64_t in_doubt = np_excess(load->backlog, dead_cells(heap));
  load->backlog -= in_doubt;
  load->old_external += in_doubt;
  load->live_external += in_doubt;
}

np_verdict np_ledger_judge_for(const neap_mutator *mutator, uint64_t bytes, bool reuses,
                               const char **creditor) {
  neap_heap *heap = mutator->heap;
  np_ledger *ledger = &heap->collector->ledger;
  int32_t visitor = NP_GET(heap->collector->finalizers.last_visitor);
  ledger->has_several_parties |= visitor != 0 && visitor != mutator->thread_id;
  np_pacer_load own = load_of(heap, queue_is_drained(heap));
  uint64_t empty = awaiting_unlink(heap);
  np_pacer_load load = with_backlog(own, empty);
  np_verdict verdict = judge(heap, &load, bytes);
  NP_SET(heap->collector->look_at,
         load.charged + np_min(verdict.headroom, NP_GET(heap->collector->stake.stride)));
  /* The terms that follow are for this thread alone, so they leave the hint as it is. */
  bool drains = own.drained && drains_queue(mutator); /* it would be waiting for itself */
  if (verdict.standing != NP_SOLVENT && (drains || (reuses && empty > 0))) {
    if (drains)
      count_queue_as_live(heap, &own);
    load = with_backlog(own, reuses ? 0 : empty);
    np_verdict excused = np_pacer_judge(&ledger->pacer, &load, bytes);
    verdict.standing = excused.standing;
    verdict.price_ns = excused.price_ns;
    verdict.paid_percent = excused.paid_percent;
  }
  if (verdict.standing == NP_AT_CEILING)
    start_losing_patience(ledger);
  *creditor = creditor_of(heap, &load);
  return verdict;
}

bool np_ledger_awaits_finalizers(const neap_mutator *mutator) {
  const np_finalizers *finalizers = &mutator->heap->collector->finalizers;
  bool awaits = NP_GET(finalizers->taken) < NP_GET(finalizers->enqueued) &&
                !drains_queue(mutator) && queue_is_drained(mutator->heap);
  start_losing_patience(&mutator->heap->collector->ledger);
  return awaits;
}

void np_ledger_begin(const np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_collector *collector = heap->collector;
  np_ledger *ledger = &collector->ledger;
  bool full = cycle->plan.scope == NP_FULL;
  np_lock_collector(collector);
  np_pacer_load load = load_of(heap, queue_is_drained(heap));
  load.charged = cycle->charged_bytes;
  np_pacer_begin(&ledger->pacer, full, cycle->allocating_threads, &load);
  ledger->external_at_snapshot = cycle->external_added_bytes;
  *(full ? &ledger->full_open : &ledger->eden_open) = true;
  if (full) {
    ledger->queued_at_full = cycle->queued_bytes;
    ledger->fulls_begun++;
  }
  NP_SET(collector->look_at, 0);
  np_unlock_collector(collector);
}

void np_ledger_note_unlinking(neap_heap *heap) {
  np_lock_collector(heap->collector);
  heap->collector->ledger.retained_bytes = NP_GET(heap->counters.retained_bytes);
  np_unlock_collector(heap->collector);
}

static double mib(uint64_t bytes) {
  return (double)bytes / (double)NP_MIB;
}

static void log_decision(const np_cycle *cycle, const np_pacer *pacer, const np_pacer_load *load,
                         uint64_t pool_bytes) {
  uint64_t ns = np_now() - cycle->event.start_ns;
  double per_second = (double)NP_SECOND / (double)np_max(ns, 1);
  np_warn(
      cycle->heap,
      "pacer: after %s (%s): old %.1f MiB, live %.1f MiB, held %.1f MiB of %.1f MiB, waste %.1f "
      "MiB; budgets: eden %.1f MiB%s, full %.1f MiB, %.1f MiB grown while marking; pool %.1f "
      "MiB; marked %.0f MiB/s, allocated %.0f MiB/s, utilisation %.4f",
      cycle->plan.scope == NP_FULL ? "full" : "eden", cycle->plan.cause,
      mib(load->old + load->old_external), mib(pacer->live + load->live_external), mib(load->held),
      mib(np_pacer_ceiling(pacer, load)), mib(load->waste), mib(np_pacer_eden_budget(pacer, load)),
      np_pacer_uses_edens(pacer) ? "" : " (skipped)", mib(np_pacer_budget(pacer, load)),
      mib(pacer->runway), mib(pool_bytes), mib(cycle->survived_bytes) * per_second,
      mib(load->charged - cycle->charged_bytes) * per_second,
      (double)np_excess(ns, cycle->event.pause_total_ns) / (double)np_max(ns, 1));
}

uint64_t np_ledger_end(const np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_collector *collector = heap->collector;
  np_ledger *ledger = &collector->ledger;
  bool full = cycle->plan.scope == NP_FULL;
  np_lock_collector(collector);
  *(full ? &ledger->full_open : &ledger->eden_open) = false;
  open_survey(cycle, &ledger->any_cycle);
  if (full) {
    open_survey(cycle, &ledger->full_cycle);
    ledger->fulls_ended++;
    ledger->least_unused[0] = ledger->least_unused[1];
    ledger->least_unused[1] = UINT64_MAX;
    if (cycle->plan.give_back == NP_GIVE_FREE_PAGES) /* no hole would do, at the limit */
      ledger->passed_over = ledger->pages;
    ledger->stranded_bytes = NP_GET(heap->reclaimer->pool.stranded_bytes);
    NP_SET(heap->reclaimer->pool.stranded_bytes, ledger->stranded_bytes / 8 * 7);
    if (cycle->event.before_bytes - cycle->event.after_bytes >= np_least_useful_room(heap))
      ledger->tight_collections = 0;
  }
  np_pacer_load load = load_of(heap, queue_is_drained(heap));
  uint64_t queued = full ? cycle->queued_bytes + cycle->revived_bytes : 0;
  const np_mark_queue *queue = &collector->queues[cycle->plan.scope];
  np_pacer_note_roots(&ledger->pacer, full, NP_GET(queue->root_bytes),
                      NP_GET(queue->outside_root_bytes));
  np_pacer_end(&ledger->pacer, full,
               np_excess(evidence_in(ledger, queue, cycle->survived_bytes), queued), &load);
  if (cycle->rounds.are_taken) /* it has dealt with all that was allocated up to its last pause */
    ledger->pacer.snapshot_charged = cycle->charged_bytes;
  judge(heap, &load, 0);
  np_pacer pacer = ledger->pacer;
  uint64_t stranded_bytes = ledger->stranded_bytes;
  NP_SET(collector->look_at, 0);
  np_unlock_collector(collector);

  uint64_t pool_bytes =
      np_plan_reduces(cycle->plan) ? 0 : np_pacer_pool_size(&pacer, &load) + stranded_bytes;
  if (heap->options.log & NP_LOG_PACER)
    log_decision(cycle, &pacer, &load, pool_bytes);
  return pool_bytes;
}
