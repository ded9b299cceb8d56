#include "collector/pacer.h"

#include "runtime/heap/bits.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"

/* Room for two edens, the band, and some old growth in a heap with next to no live data. */
#define BUDGET_FLOOR (15 * NP_MIB)
#define SMALL_LIVE (4 * NP_MIB)
#define SMALL_GOAL (7680 * NP_KIB)
#define EDEN_FLOOR (4 * NP_MIB)
#define BAND_FLOOR (4 * NP_MIB)
#define BUDGET_PER_THREAD (128 * NP_KIB)
#define EDEN_PER_THREAD (32 * NP_KIB)
#define LEAST_BUDGET (256 * NP_KIB)
#define LOOK_DURING_FULL (256 * NP_KIB)
#define LEAST_PRICE (4 * NP_MICROSECOND)
#define PRICE_OF_DELEGATION (64 * NP_MICROSECOND)
#define LEAST_OVERDUE_PRICE (128 * NP_MICROSECOND)
#define PRICE_HALFWAY_TO_CEILING (250 * NP_MICROSECOND)
/* For each byte to be marked for each of room. If marking is slower than this, that ratio rises. */
#define PRICE_OF_LAG (32 * NP_MICROSECOND)
/* Their line hardly climbs in a growing heap. This leaves a thread over a third of its time. */
#define MOST_OVERDRAFT_IN_ROUNDS 1.35

enum {
  DEFAULT_GROWTH = 50,
  SAVER_GROWTH = 20,
  SAVER_DIVISOR = 4,
  GOAL_PER_LIVE_PAST_SMALL = 8,
  OLD_PER_EDEN = 64,
  FUTILE_EDENS = 2,
  FULLS_MARKED_PER_TRY = 64,
  MOST_FULLS_PER_TRY = 16,
  LEAST_STALENESS = 4,
  MOST_STALENESS = 32,
  EDENS_FORESEEN = 64,
  DOUBLINGS_PER_BAND = 8,
  MOST_DOUBLINGS = 7,
  PAID_PERCENT = 80,
  MOST_PAID_PERCENT = 2000
};

/* The sizes that follow from a load. */
typedef struct {
  uint64_t live, old, budget, eden;
  uint64_t band; /* from the line up to the ceiling */
} measures;

np_pacer np_pacer_new(np_pacer_settings settings) {
  if (settings.growth_percent == 0)
    settings.growth_percent = settings.memory_saver ? SAVER_GROWTH : DEFAULT_GROWTH;
  if (settings.share == 0)
    settings.share = NP_WHOLE_SHARE;
  return (np_pacer){.settings = settings,
                    .growing = settings.in_rounds,
                    .runway = settings.in_rounds ? BUDGET_FLOOR / 4 : 0,
                    .staleness = LEAST_STALENESS,
                    .futile_edens = FUTILE_EDENS - 1};
}

/* `shared` is what the process's heaps have between them, and `own` is for this one's threads. */
static uint64_t floor_of(const np_pacer *pacer, uint64_t shared, uint64_t own) {
  uint64_t bytes = shared / NP_WHOLE_SHARE * pacer->settings.share + own;
  return pacer->settings.memory_saver ? bytes / SAVER_DIVISOR : bytes;
}

static uint64_t growth_of(const np_pacer *pacer, uint64_t bytes) {
  return bytes / 100 * pacer->settings.growth_percent;
}

static uint64_t live_cells(const np_pacer *pacer, const np_pacer_load *load) {
  return np_max(pacer->live, load->in_full ? load->marked : 0) + (load->drained ? 0 : load->queued);
}

/* The floor would be most of a small program's memory, and one thread with edens can do with less.
 * The cap rises steeply from there, and soon makes no difference. It goes by the recent peak, or it
 * would swing. */
static uint64_t small_heap_budget(const np_pacer *pacer, uint64_t live) {
  if (pacer->has_had_threads || !pacer->settings.generational)
    return UINT64_MAX;
  uint64_t past_small = np_excess(np_max(live, pacer->recent_peak), SMALL_LIVE);
  return np_max(SMALL_GOAL + past_small * GOAL_PER_LIVE_PAST_SMALL - live, growth_of(pacer, live));
}

/* Waste comes out of the budget, but only down to half: collecting more often would not remove it.
 * Near the limit the budget shrinks with the room that is left, but not to where it would thrash.
 */
static uint64_t budget_for(const np_pacer *pacer, const np_pacer_load *load, uint64_t cells) {
  /* Roots that every eden reads count twice, since an eden is only a part of the budget. */
  uint64_t roots = pacer->outside_roots + np_min(pacer->outside_roots, pacer->eden_roots);
  uint64_t budget = growth_of(pacer, cells + roots) +
                    floor_of(pacer, BUDGET_FLOOR, pacer->threads * BUDGET_PER_THREAD);
  budget = np_min(budget, small_heap_budget(pacer, cells + roots + load->live_external));
  budget -= np_min(load->waste, budget / 2);
  uint64_t room = np_excess(load->limit, cells + load->waste);
  budget = np_min(budget, np_max(room - room / 8, load->limit / 16));
  return np_max(budget, LEAST_BUDGET) + growth_of(pacer, load->live_external - load->estimated);
}

static measures measure(const np_pacer *pacer, const np_pacer_load *load) {
  uint64_t cells = np_max(live_cells(pacer, load), np_excess(pacer->largest, load->live_external));
  uint64_t least = np_min(pacer->settings.min_heap, load->limit / 4 * 3);
  cells = np_max(cells, np_excess(least, load->live_external));
  measures sizes = {.live = cells + load->live_external,
                    .old = load->old + load->old_external,
                    .budget = budget_for(pacer, load, cells)};
  uint64_t eden = floor_of(pacer, EDEN_FLOOR, np_excess(pacer->eden_threads, 1) * EDEN_PER_THREAD);
  sizes.eden =
      np_min(np_max(eden + pacer->eden_roots, sizes.old / OLD_PER_EDEN), sizes.budget / 7 * 2);
  sizes.eden = np_max(sizes.eden, np_excess(least, sizes.old));
  sizes.band = np_min(np_max(floor_of(pacer, BAND_FLOOR, 0), sizes.budget / 12), sizes.budget / 4);
  return sizes;
}

uint64_t np_pacer_budget(const np_pacer *pacer, const np_pacer_load *load) {
  return measure(pacer, load).budget;
}

uint64_t np_pacer_goal(const np_pacer *pacer, const np_pacer_load *load) {
  measures sizes = measure(pacer, load);
  return sizes.live + sizes.budget;
}

uint64_t np_pacer_eden_budget(const np_pacer *pacer, const np_pacer_load *load) {
  return measure(pacer, load).eden;
}

bool np_pacer_uses_edens(const np_pacer *pacer) {
  return pacer->settings.generational && pacer->futile_edens < FUTILE_EDENS;
}

/* In a growing heap, a full collection is not held up for an eden unless the last was worth it. */
static bool expects_eden(const np_pacer *pacer, const np_pacer_load *load) {
  return np_pacer_uses_edens(pacer) &&
         !(load->in_full && pacer->growing && pacer->futile_edens > 0);
}

/* ---- Which cycle is due ---- */

/* The size of the old generation, or without edens of everything, at which a full collection must
 * start if it is to end below the line. */
static uint64_t full_trigger(const np_pacer *pacer, const np_pacer_load *load,
                             const measures *sizes) {
  uint64_t room = sizes->budget - sizes->band;
  uint64_t early = pacer->runway + pacer->runway / 2;
  if (np_pacer_uses_edens(pacer)) {
    room -= np_min(2 * sizes->eden, room / 3 * 2); /* one being collected, and one filling */
    early +=
        2 * pacer->promotion; /* the old generation grows in steps, and the last is not counted */
  }
  if (pacer->settings.in_rounds)
    return sizes->live + room - np_min(early, room / 8 * 7);
  /* What is allocated during one collection is still there at the next, so half is the most that
   * can be had. In a heap that only grows, starting that early finds the same data live more often,
   * which is worth it only on a processor of its own. */
  return sizes->live + room -
         np_min(early, room / (pacer->growing && !load->has_spare_processor ? 4 : 2));
}

/* What a full collection might free beyond an eden. It cannot free what is still queued. */
static uint64_t old_growth(const np_pacer_load *load, const measures *sizes) {
  return np_excess(sizes->old, sizes->live + (load->drained ? load->queued : 0));
}

static void set_due(np_verdict *verdict, np_due due, const char *cause) {
  verdict->due = due;
  verdict->cause = cause;
}

/* The ordinary case: enough has been allocated since the last snapshot. */
static void judge_allocation(const np_pacer *pacer, const np_pacer_load *load,
                             const measures *sizes, np_verdict *verdict) {
  bool edens = np_pacer_uses_edens(pacer);
  if (load->in_full && !expects_eden(pacer, load))
    return;
  uint64_t young = load->charged - pacer->snapshot_charged;
  uint64_t trigger = full_trigger(pacer, load, sizes);
  uint64_t allowed =
      edens ? sizes->eden : np_max(np_excess(trigger, sizes->old), sizes->budget / 8);
  verdict->headroom = np_excess(allowed, young);
  if (young < allowed)
    return;
  set_due(verdict, NP_EDEN_DUE, "eden budget");
  if (load->in_full)
    return;
  if (!edens || (np_excess(sizes->old, pacer->just_promoted) >= trigger &&
                 old_growth(load, sizes) >= sizes->budget / 16))
    set_due(verdict, NP_FULL_DUE, "full budget");
  else if ((load->charged - pacer->full_snapshot_charged) / pacer->staleness >=
           sizes->live + sizes->budget) /* old data can die while nothing is promoted */
    set_due(verdict, NP_FULL_DUE, "stale old generation");
}

/* Step 3 of the argument. Past the line at least three quarters of the budget is taken, so if
 * neither cycle has an eighth to gain, most of it is backlog or queue. */
static void judge_debt(const np_pacer *pacer, const np_pacer_load *load, const measures *sizes,
                       uint64_t bytes, np_verdict *verdict) {
  if (load->in_eden || load->in_full)
    return;
  uint64_t young = np_excess(load->held, sizes->old + load->backlog);
  uint64_t growth = old_growth(load, sizes);
  bool eden_is_no_help = sizes->old + young / 2 + bytes + sizes->band > sizes->live + sizes->budget;
  if (bytes >= sizes->band ? eden_is_no_help : growth >= np_max(sizes->budget / 8, young))
    set_due(verdict, NP_FULL_DUE, "full budget");
  else if (verdict->due == NP_NOTHING_DUE && (young >= sizes->budget / 8 || bytes >= sizes->band))
    set_due(verdict, np_pacer_uses_edens(pacer) ? NP_EDEN_DUE : NP_FULL_DUE, "eden budget");
}

/* ---- What allocation costs ---- */

/* A band below `top`. During a full collection it starts near what was held at the snapshot, and
 * climbs with the marking, by at most about half the budget: the rest is the next one's. The edens
 * that run meanwhile need their room throughout. */
static uint64_t line_under(uint64_t top, const np_pacer *pacer, const np_pacer_load *load,
                           const measures *sizes) {
  /* An array that doubles should find room at once. */
  uint64_t highest =
      np_excess(top, sizes->band + np_min(2 * pacer->recent_largest, sizes->budget / 4));
  if (!load->in_full)
    return highest;
  uint64_t start = pacer->full_held + (expects_eden(pacer, load) ? sizes->eden : 0);
  uint64_t climb = np_min(np_excess(highest, start), sizes->budget / 2);
  /* The later rounds need room too. What they mark raises the ceiling only in the next cycle. */
  if (pacer->settings.in_rounds)
    climb = np_excess(highest, start) / 4 * (pacer->growing ? 1 : 3);
  double progress = (double)np_min(load->marked + 1, pacer->live + 1) / (double)(pacer->live + 1);
  return np_min(start + (uint64_t)((double)climb * (0.125 + 0.875 * progress)), highest);
}

/* The price doubles several times over a band, so that a small debt is spread thinly. */
static void set_price(np_verdict *verdict, uint64_t debt, uint64_t band) {
  uint64_t step = band / DOUBLINGS_PER_BAND;
  uint64_t doubled = LEAST_PRICE << np_min(debt / step, MOST_DOUBLINGS);
  verdict->price_ns = doubled + (debt / step < MOST_DOUBLINGS ? doubled * (debt % step) / step : 0);
  verdict->standing = debt < band / 3 ? NP_BEHIND : NP_LATE;
  verdict->headroom = 0;
}

/* A thread keeps over half its time until most of the room above the line has gone. In a growing
 * heap that room is the next collection's, so only a band of it is to be had. The last of it is a
 * reserve, whose price soars, so that threads crawl and do not stop even through a cycle that
 * they cannot help with. It is the dearer the more is still to be marked. */
static void set_terms(const np_pacer *pacer, const np_pacer_load *load, const measures *sizes,
                      uint64_t held, np_verdict *verdict) {
  uint64_t ceiling = np_pacer_ceiling(pacer, load);
  uint64_t line = line_under(ceiling, pacer, load, sizes);
  uint64_t left = np_excess(ceiling, held);
  double squeeze = (double)(ceiling - line) / 3 / (double)(left + 1);
  double overdraft = pacer->growing ? (double)np_excess(held, line) / (double)sizes->band : 0;
  if (pacer->settings.in_rounds && overdraft > MOST_OVERDRAFT_IN_ROUNDS)
    overdraft = MOST_OVERDRAFT_IN_ROUNDS;
  squeeze = squeeze > overdraft ? squeeze : overdraft;
  double percent = (double)PAID_PERCENT * (squeeze > 1 ? squeeze * squeeze : 1);
  verdict->paid_percent =
      percent < (double)MOST_PAID_PERCENT ? (uint64_t)percent : MOST_PAID_PERCENT;
  uint64_t reserve = sizes->band / 4;
  if (left < reserve) {
    double used_per_left = (double)(reserve - left) / ((double)left + (double)reserve / 64 + 1);
    verdict->standing = held > ceiling ? NP_AT_CEILING : NP_OVERDUE;
    double unmarked = load->in_full ? (double)np_excess(pacer->live, load->marked) : 0;
    verdict->price_ns = np_min(verdict->price_ns, LEAST_OVERDUE_PRICE);
    verdict->price_ns += (uint64_t)(used_per_left * used_per_left * used_per_left *
                                        (double)PRICE_HALFWAY_TO_CEILING +
                                    unmarked / (double)(left + 1) * (double)PRICE_OF_LAG);
  }
}

uint64_t np_pacer_ceiling(const np_pacer *pacer, const np_pacer_load *load) {
  np_pacer at_peak = *pacer;
  at_peak.live = np_max(pacer->live, pacer->recent_peak);
  measures sizes = measure(&at_peak, load);
  return np_max(sizes.live + sizes.budget, np_pacer_goal(pacer, load));
}

np_verdict np_pacer_judge(const np_pacer *pacer, const np_pacer_load *load, uint64_t bytes) {
  if (pacer->settings.manual)
    return (np_verdict){.cause = "", .headroom = EDEN_FLOOR};
  measures sizes = measure(pacer, load);
  np_verdict verdict = {.cause = "", .headroom = UINT64_MAX};
  judge_allocation(pacer, load, &sizes, &verdict);
  uint64_t held = load->held + bytes;
  uint64_t line = line_under(sizes.live + sizes.budget, pacer, load, &sizes);
  verdict.headroom = np_min(verdict.headroom, np_excess(line, held));
  if (load->in_full)
    verdict.headroom = np_min(verdict.headroom, LOOK_DURING_FULL);

  /* An eden that is very late would promote so much that the next full collection started late. */
  uint64_t late_young = expects_eden(pacer, load)
                            ? np_excess(load->charged - pacer->snapshot_charged, 3 * sizes.eden)
                            : 0;
  uint64_t debt = np_excess(held, line);
  if (debt == 0 && late_young == 0)
    return verdict;
  if (debt > 0)
    judge_debt(pacer, load, &sizes, bytes, &verdict);
  set_price(&verdict, np_max(debt, late_young), sizes.band);
  verdict.full_lags = load->in_full && !load->in_eden;
  set_terms(pacer, load, &sizes, held, &verdict);
  return verdict;
}

/* Nobody else is marking, so a thread in debt must do at once what the collector would have. */
void np_pacer_delegate(np_verdict *verdict) {
  bool solvent = verdict->standing == NP_SOLVENT;
  verdict->standing = solvent ? NP_BEHIND : verdict->standing;
  verdict->price_ns = np_max(verdict->price_ns, PRICE_OF_DELEGATION);
  verdict->paid_percent = solvent ? PAID_PERCENT : MOST_PAID_PERCENT;
}

/* ---- What cycles find ---- */

void np_pacer_note_object(np_pacer *pacer, uint64_t bytes, bool beside_the_rest) {
  pacer->largest = np_max(pacer->largest, bytes);
  pacer->recent_largest = np_max(pacer->recent_largest, bytes);
  pacer->live += beside_the_rest ? bytes : 0;
}

void np_pacer_forgive(np_pacer *pacer, const np_pacer_load *load) {
  if (load->held > np_pacer_ceiling(pacer, load))
    pacer->recent_peak = load->held;
}

/* They fall slowly, or a return from deep down would leave the heap above its ceiling. */
void np_pacer_note_roots(np_pacer *pacer, bool full, uint64_t read, uint64_t outside) {
  uint64_t *known = &pacer->outside_roots;
  *known = np_max(outside, full ? *known - *known / 4 : *known);
  pacer->eden_roots = full ? np_min(pacer->eden_roots, read) : np_max(read, pacer->eden_roots / 2);
}

/* One eden finds out whether they are still futile. */
static void retry_edens(np_pacer *pacer) {
  pacer->futile_edens = (unsigned)np_min(pacer->futile_edens, FUTILE_EDENS - 1);
}

void np_pacer_begin(np_pacer *pacer, bool full, uint64_t threads, const np_pacer_load *load) {
  /* With more threads than processors, only some get to run between two snapshots. */
  pacer->threads = np_max(threads, pacer->threads - np_divide_up(pacer->threads, 16));
  pacer->eden_threads = np_max(np_min(threads, pacer->last_threads), pacer->eden_threads / 2);
  pacer->last_threads = threads;
  pacer->has_had_threads |= threads > 1;
  if (full) {
    pacer->full_snapshot_charged = load->charged;
    pacer->full_old = load->old;
    pacer->full_held = load->held;
    pacer->live = np_max(pacer->live, np_min(pacer->largest, load->held - load->live_external));
    pacer->largest = 0;
    pacer->recent_largest -= pacer->recent_largest / 8;
    /* Now, while there is little that is young for it to mark in vain. */
    if (!pacer->growing && pacer->fulls_before_try <= 1)
      retry_edens(pacer);
    else if (!pacer->growing)
      pacer->fulls_before_try--;
  } else {
    pacer->eden_young = load->charged - pacer->snapshot_charged;
  }
  pacer->snapshot_charged = load->charged;
}

static void end_eden(np_pacer *pacer, uint64_t survived, const np_pacer_load *load) {
  if (survived == load->old) /* with nothing older, it was as good as a full collection */
    pacer->live = np_max(pacer->live, survived);
  pacer->just_promoted = survived;
  pacer->promotion = (3 * pacer->promotion + survived) / 4;
  /* A small eden, as an explicit one may be, gives its objects no time to die. */
  if (pacer->eden_young < np_pacer_eden_budget(pacer, load) / 2)
    return;
  bool is_futile = survived >= pacer->eden_young / 4 * 3;
  pacer->futile_edens = is_futile ? pacer->futile_edens + 1 : 0;
  /* So that trying takes a small part of the marking. */
  pacer->fulls_before_try =
      is_futile ? np_min(FULLS_MARKED_PER_TRY * survived / (pacer->live + 1), MOST_FULLS_PER_TRY)
                : 0;
}

static void end_full(np_pacer *pacer, uint64_t survived, const np_pacer_load *load) {
  uint64_t gain = np_excess(survived, pacer->live);
  bool steady = gain + np_excess(pacer->live, survived) <= survived / 8;
  pacer->staleness = steady ? np_min(2 * pacer->staleness, MOST_STALENESS) : LEAST_STALENESS;
  bool was_growing = pacer->growing;
  pacer->growing = gain > growth_of(pacer, pacer->live) / 8 * 3 &&
                   np_excess(pacer->full_old, survived) < gain / 8;
  pacer->runway = (pacer->settings.in_rounds ? 0 : np_excess(load->old, survived + load->queued)) +
                  (np_pacer_uses_edens(pacer) ? 0 : load->charged - pacer->snapshot_charged);
  uint64_t fall = np_excess(pacer->recent_peak, survived);
  pacer->recent_peak =
      survived + fall - fall / (fall > floor_of(pacer, BUDGET_FLOOR, 0) / 2 ? 4 : 32);
  pacer->live = survived;
  pacer->just_promoted = 0;
  if (was_growing && !pacer->growing)
    retry_edens(pacer);
}

void np_pacer_end(np_pacer *pacer, bool full, uint64_t survived, const np_pacer_load *load) {
  (full ? end_full : end_eden)(pacer, survived, load);
}

uint64_t np_pacer_pool_size(const np_pacer *pacer, const np_pacer_load *load) {
  measures sizes = measure(pacer, load);
  /* What was released at each small dip in live data would soon be faulted in again. */
  uint64_t top = np_min(np_pacer_ceiling(pacer, load), sizes.live + sizes.budget / 2 * 3);
  uint64_t room = np_excess(top + load->backlog, load->held);
  uint64_t promotion = np_pacer_uses_edens(pacer) ? EDENS_FORESEEN * pacer->promotion : room;
  /* One eden is collected while the next fills, and either may overshoot its budget. */
  uint64_t needed = 4 * sizes.eden + promotion;
  return np_min(needed, np_max(room, sizes.eden));
}
