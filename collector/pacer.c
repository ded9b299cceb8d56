#include "collector/pacer.h"

#include "runtime/heap/bits.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"

/* Room for two edens, the band, and some old growth in a heap with next to no live data. */
#define BUDGET_FLOOR (16 * NP_MIB)
#define EDEN_FLOOR (4 * NP_MIB)
#define BAND_FLOOR (4 * NP_MIB)
#define BUDGET_PER_THREAD (128 * NP_KIB)
#define EDEN_PER_THREAD (32 * NP_KIB)
#define LEAST_BUDGET (256 * NP_KIB)
#define LOOK_DURING_FULL (256 * NP_KIB)
#define LEAST_PRICE (4 * NP_MICROSECOND)
#define PRICE_AT_CEILING (4 * NP_MILLISECOND)

enum {
  DEFAULT_GROWTH = 50,
  SAVER_GROWTH = 20,
  SAVER_DIVISOR = 4,
  OLD_PER_EDEN = 64,
  FUTILE_EDENS = 2,
  LEAST_STALENESS = 4,
  MOST_STALENESS = 32,
  EDENS_FORESEEN = 64,
  DOUBLINGS_PER_BAND = 6,
  MOST_DOUBLINGS = 7
};

/* The sizes that follow from a load. */
typedef struct {
  uint64_t live, old, budget, eden;
  uint64_t band; /* from the line up to the ceiling */
} measures;

np_pacer np_pacer_new(np_pacer_settings settings) {
  if (settings.growth_percent == 0)
    settings.growth_percent = settings.memory_saver ? SAVER_GROWTH : DEFAULT_GROWTH;
  return (np_pacer){.settings = settings, .staleness = LEAST_STALENESS};
}

static uint64_t floor_of(const np_pacer *pacer, uint64_t bytes) {
  return pacer->settings.memory_saver ? bytes / SAVER_DIVISOR : bytes;
}

static uint64_t growth_of(const np_pacer *pacer, uint64_t bytes) {
  return bytes / 100 * pacer->settings.growth_percent;
}

static uint64_t live_cells(const np_pacer *pacer, const np_pacer_load *load) {
  return np_max(pacer->live, load->in_full ? load->marked : 0) + (load->drained ? 0 : load->queued);
}

/* Waste comes out of the budget, but only down to half: collecting more often would not remove it.
 * Near the limit the budget shrinks with the room that is left, but not to where it would thrash.
 */
static uint64_t budget_for(const np_pacer *pacer, const np_pacer_load *load, uint64_t cells) {
  uint64_t budget =
      growth_of(pacer, cells) + floor_of(pacer, BUDGET_FLOOR + pacer->threads * BUDGET_PER_THREAD);
  budget -= np_min(load->waste, budget / 2);
  uint64_t room = np_excess(load->limit, cells + load->waste);
  budget = np_min(budget, np_max(room - room / 8, load->limit / 16));
  return np_max(budget, LEAST_BUDGET) + growth_of(pacer, load->live_external - load->estimated);
}

static measures measure(const np_pacer *pacer, const np_pacer_load *load) {
  uint64_t cells = np_max(live_cells(pacer, load), np_excess(pacer->largest, load->live_external));
  measures sizes = {.live = cells + load->live_external,
                    .old = load->old + load->old_external,
                    .budget = budget_for(pacer, load, cells)};
  uint64_t eden = floor_of(pacer, EDEN_FLOOR + np_excess(pacer->threads, 1) * EDEN_PER_THREAD);
  sizes.eden = np_min(np_max(eden, sizes.old / OLD_PER_EDEN), sizes.budget / 7 * 2);
  sizes.band = np_min(np_max(floor_of(pacer, BAND_FLOOR), sizes.budget / 12), sizes.budget / 4);
  return sizes;
}

uint64_t np_pacer_budget(const np_pacer *pacer, const np_pacer_load *load) {
  return measure(pacer, load).budget;
}

uint64_t np_pacer_eden_budget(const np_pacer *pacer, const np_pacer_load *load) {
  return measure(pacer, load).eden;
}

bool np_pacer_uses_edens(const np_pacer *pacer) {
  return pacer->settings.generational && pacer->futile_edens < FUTILE_EDENS;
}

/* ---- Which cycle is due ---- */

/* The size of the old generation, or without edens of everything, at which a full collection must
 * start if it is to end below the line. */
static uint64_t full_trigger(const np_pacer *pacer, const measures *sizes) {
  uint64_t room = sizes->budget - sizes->band;
  uint64_t early = pacer->runway;
  if (np_pacer_uses_edens(pacer)) {
    room -= np_min(2 * sizes->eden, room / 3 * 2); /* one being collected, and one filling */
    early +=
        2 * pacer->promotion; /* the old generation grows in steps, and the last is not counted */
  }
  /* In a heap that only grows, starting earlier finds the same data live more often. */
  return sizes->live + room - np_min(early, room / (pacer->growing ? 4 : 2));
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
  if (!edens && load->in_full)
    return;
  uint64_t young = load->charged - pacer->snapshot_charged;
  uint64_t trigger = full_trigger(pacer, sizes);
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
  bool eden_is_no_help = sizes->old + young / 2 + bytes + sizes->band > pacer->ceiling;
  if (bytes >= sizes->band ? eden_is_no_help : growth >= np_max(sizes->budget / 8, young))
    set_due(verdict, NP_FULL_DUE, "full budget");
  else if (verdict->due == NP_NOTHING_DUE && (young >= sizes->budget / 8 || bytes >= sizes->band))
    set_due(verdict, np_pacer_uses_edens(pacer) ? NP_EDEN_DUE : NP_FULL_DUE, "eden budget");
}

/* ---- What allocation costs ---- */

/* A quarter of the room that was left at the snapshot is there from the start, and marking earns
 * the rest. The edens that run meanwhile need theirs throughout. */
static uint64_t line_of(const np_pacer *pacer, const np_pacer_load *load, const measures *sizes) {
  uint64_t room = load->in_full ? np_excess(pacer->ceiling, pacer->full_held) : 0;
  room -= np_min(sizes->band + (np_pacer_uses_edens(pacer) ? 2 * sizes->eden : 0), room / 2);
  double unmarked = (double)np_excess(pacer->live, load->marked) / (double)(pacer->live + 1);
  return np_excess(pacer->ceiling, sizes->band + (uint64_t)((double)room * 0.75 * unmarked));
}

/* The price doubles several times over a band, so that a small debt is spread thinly. */
static void set_price(np_verdict *verdict, uint64_t debt, uint64_t band) {
  uint64_t step = band / DOUBLINGS_PER_BAND;
  uint64_t doubled = LEAST_PRICE << np_min(debt / step, MOST_DOUBLINGS);
  verdict->price_ns = doubled + (debt / step < MOST_DOUBLINGS ? doubled * (debt % step) / step : 0);
  verdict->standing = debt < band / 3 ? NP_BEHIND : NP_LATE;
  verdict->headroom = 0;
}

np_verdict np_pacer_judge(np_pacer *pacer, const np_pacer_load *load, uint64_t bytes) {
  measures sizes = measure(pacer, load);
  uint64_t shrunk = load->held + budget_for(pacer, load, load->held) / 8 * 5;
  pacer->ceiling = np_max(sizes.live + sizes.budget, np_min(pacer->ceiling, shrunk));

  np_verdict verdict = {.cause = "", .headroom = UINT64_MAX};
  judge_allocation(pacer, load, &sizes, &verdict);
  uint64_t held = load->held + bytes;
  uint64_t line = line_of(pacer, load, &sizes);
  verdict.headroom = np_min(verdict.headroom, np_excess(line, held));
  if (load->in_full)
    verdict.headroom = np_min(verdict.headroom, LOOK_DURING_FULL);

  /* An eden that is very late would promote so much that the next full collection started late. */
  uint64_t late_young = np_pacer_uses_edens(pacer)
                            ? np_excess(load->charged - pacer->snapshot_charged, 3 * sizes.eden)
                            : 0;
  uint64_t debt = np_excess(held, line);
  if (debt > 0)
    judge_debt(pacer, load, &sizes, bytes, &verdict);
  if (debt > 0 || late_young > 0)
    set_price(&verdict, np_max(debt, late_young), sizes.band);
  verdict.full_lags = load->in_full && !load->in_eden;

  /* The last of the band is dear, so that threads slow to a crawl before they stop. */
  uint64_t reserve = sizes.band / 4;
  uint64_t left = np_excess(pacer->ceiling, held);
  if (left < reserve) {
    verdict.standing = held > pacer->ceiling ? NP_AT_CEILING : NP_OVERDUE;
    double used = 1 - (double)left / (double)reserve;
    verdict.price_ns += (uint64_t)(used * used * (double)PRICE_AT_CEILING);
  }
  return verdict;
}

/* ---- What cycles find ---- */

void np_pacer_note_object(np_pacer *pacer, uint64_t bytes, bool beside_the_rest) {
  pacer->largest = np_max(pacer->largest, bytes);
  pacer->live += beside_the_rest ? bytes : 0;
}

void np_pacer_begin(np_pacer *pacer, bool full, uint64_t threads, const np_pacer_load *load) {
  /* With more threads than processors, only some get to run between two snapshots. */
  pacer->threads = np_max(threads, pacer->threads - np_divide_up(pacer->threads, 16));
  if (full) {
    pacer->full_snapshot_charged = load->charged;
    pacer->full_old = load->old;
    pacer->full_held = load->held;
    pacer->live = np_max(pacer->live, np_min(pacer->largest, load->held - load->live_external));
    pacer->largest = 0;
  } else {
    pacer->eden_young = load->charged - pacer->snapshot_charged;
  }
  pacer->snapshot_charged = load->charged;
}

static void end_eden(np_pacer *pacer, uint64_t survived, const np_pacer_load *load) {
  pacer->just_promoted = survived;
  pacer->promotion = (3 * pacer->promotion + survived) / 4;
  /* A small eden, as an explicit one may be, gives its objects no time to die. */
  if (pacer->eden_young >= np_pacer_eden_budget(pacer, load) / 2)
    pacer->futile_edens = survived >= pacer->eden_young / 4 * 3 ? pacer->futile_edens + 1 : 0;
}

static void end_full(np_pacer *pacer, uint64_t survived, const np_pacer_load *load) {
  uint64_t gain = np_excess(survived, pacer->live);
  bool steady = gain + np_excess(pacer->live, survived) <= survived / 8;
  pacer->staleness = steady ? np_min(2 * pacer->staleness, MOST_STALENESS) : LEAST_STALENESS;
  pacer->growing = gain > growth_of(pacer, pacer->live) / 8 * 3 &&
                   np_excess(pacer->full_old, survived) < gain / 8;
  pacer->runway = np_excess(load->old, survived + load->queued) +
                  (np_pacer_uses_edens(pacer) ? 0 : load->charged - pacer->snapshot_charged);
  pacer->live = survived;
  pacer->just_promoted = 0;
  /* One eden finds out whether they are still futile. */
  pacer->futile_edens = (unsigned)np_min(pacer->futile_edens, FUTILE_EDENS - 1);
}

void np_pacer_end(np_pacer *pacer, bool full, uint64_t survived, const np_pacer_load *load) {
  (full ? end_full : end_eden)(pacer, survived, load);
}

uint64_t np_pacer_pool_size(const np_pacer *pacer, const np_pacer_load *load) {
  measures sizes = measure(pacer, load);
  uint64_t room = np_excess(sizes.live + sizes.budget, load->held);
  uint64_t promotion = np_pacer_uses_edens(pacer) ? EDENS_FORESEEN * pacer->promotion : room;
  /* One eden is collected while the next fills, and either may overshoot its budget. */
  uint64_t needed = pacer->settings.memory_saver ? 2 * sizes.eden : 4 * sizes.eden + promotion;
  return np_min(needed, np_max(room, sizes.eden));
}
