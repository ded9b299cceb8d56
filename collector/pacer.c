#include "collector/pacer.h"

#include "runtime/heap/bits.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"

#define EDEN_FLOOR (4 * NP_MIB)
#define FULL_FLOOR (8 * NP_MIB)
#define SAVER_DIVISOR 4
#define LEAST_BUDGET (64 * NP_KIB)
#define LOOK_DURING_FULL (256 * NP_KIB)
#define LEAST_EFFORT (16 * NP_MICROSECOND)
#define MOST_EFFORT (500 * NP_MICROSECOND)

enum {
  DEFAULT_GROWTH = 50,
  SAVER_GROWTH = 20,
  OLD_PER_EDEN = 64,
  FUTILE_EDENS = 2,
  LEAST_STALENESS = 4,
  MOST_STALENESS = 32,
  EDENS_FORESEEN = 64
};

np_pacer np_pacer_new(np_pacer_settings settings) {
  if (settings.growth_percent == 0)
    settings.growth_percent = settings.memory_saver ? SAVER_GROWTH : DEFAULT_GROWTH;
  return (np_pacer){.settings = settings, .staleness = LEAST_STALENESS};
}

static uint64_t floor_of(const np_pacer *pacer, uint64_t bytes) {
  return pacer->settings.memory_saver ? bytes / SAVER_DIVISOR : bytes;
}

/* Destructors go on freeing external memory after the collection that measured it. */
static uint64_t live_of(const np_pacer *pacer, uint64_t old) {
  return np_min(pacer->live, old);
}

/* Near the limit a budget shrinks with the room that is left, but not to where it would thrash. */
static uint64_t fit(const np_pacer *pacer, uint64_t budget, uint64_t used, uint64_t share) {
  uint64_t limit = pacer->settings.limit;
  if (used > limit) /* external memory, which the limit does not bind */
    return budget;
  return np_max(np_min(budget, np_max(limit - used, limit / 16) / share), LEAST_BUDGET);
}

uint64_t np_pacer_eden_budget(const np_pacer *pacer, uint64_t old) {
  return fit(pacer, np_max(floor_of(pacer, EDEN_FLOOR), old / OLD_PER_EDEN), old, 4);
}

uint64_t np_pacer_full_budget(const np_pacer *pacer, uint64_t old) {
  uint64_t live = live_of(pacer, old);
  uint64_t share = live / 100 * pacer->settings.growth_percent;
  return fit(pacer, np_max(floor_of(pacer, FULL_FLOOR), share), live, 2);
}

static uint64_t goal_of(const np_pacer *pacer, uint64_t old) {
  return live_of(pacer, old) + np_pacer_full_budget(pacer, old);
}

bool np_pacer_uses_edens(const np_pacer *pacer) {
  return pacer->settings.generational && pacer->futile_edens < FUTILE_EDENS;
}

/* The size at which a full collection must start, if it is to end by the goal. */
static uint64_t full_trigger(const np_pacer *pacer, uint64_t old) {
  uint64_t early = pacer->runway;
  /* With edens the old generation grows in steps, and the latest step is not counted. The two edens
   * that are open at the end must fit too, as far as they grow with the heap. */
  if (np_pacer_uses_edens(pacer))
    early += 2 * (pacer->promotion + live_of(pacer, old) / OLD_PER_EDEN);
  /* In a heap that only grows, starting earlier finds the same data live more often. */
  return goal_of(pacer, old) -
         np_min(early, np_pacer_full_budget(pacer, old) / (pacer->growing ? 4 : 2));
}

/* How far the heap has grown since the full collection's snapshot. */
static uint64_t growth_during_full(const np_pacer *pacer, np_pacer_load load, uint64_t old_then) {
  return np_excess(load.old, old_then) +
         (np_pacer_uses_edens(pacer) ? 0 : load.charged - pacer->snapshot_charged);
}

/* Effort doubles with each quarter of `scale`, so a small lag is spread thinly. */
static void lean(np_verdict *verdict, uint64_t lag, uint64_t scale, bool full) {
  uint64_t quarter = scale / 4;
  uint64_t doubled = LEAST_EFFORT << np_min(lag / quarter, 8);
  uint64_t effort = np_min(doubled + doubled * (lag % quarter) / quarter, MOST_EFFORT);
  uint64_t longest = lag < 2 * scale ? MOST_EFFORT : NP_NEVER;
  if (lag == 0 || (effort <= verdict->effort_ns && longest <= verdict->longest_ns))
    return;
  verdict->lag = lag;
  verdict->full_lags = full;
  verdict->effort_ns = effort;
  verdict->longest_ns = longest;
  verdict->urgent = lag >= scale / 2;
  verdict->headroom = 0;
}

static void choose_kind(const np_pacer *pacer, np_pacer_load load, np_verdict *verdict) {
  verdict->due = NP_EDEN_DUE;
  verdict->cause = "eden budget";
  if (pacer->in_full)
    return;
  if (!np_pacer_uses_edens(pacer) ||
      np_excess(load.old, pacer->just_promoted) >= full_trigger(pacer, load.old)) {
    verdict->due = NP_FULL_DUE;
    verdict->cause = "full budget";
  } else if ((load.charged - pacer->full_snapshot_charged) / pacer->staleness >=
             goal_of(pacer, load.old)) {
    verdict->due = NP_FULL_DUE; /* old data can die while nothing is promoted */
    verdict->cause = "stale old generation";
  }
}

np_verdict np_pacer_judge(const np_pacer *pacer, np_pacer_load load) {
  np_verdict verdict = {.cause = "", .headroom = UINT64_MAX};
  uint64_t eden = np_pacer_eden_budget(pacer, load.old);
  uint64_t full = np_pacer_full_budget(pacer, load.old);
  uint64_t young = load.charged - pacer->snapshot_charged;
  if (np_pacer_uses_edens(pacer) || !pacer->in_full) {
    uint64_t budget = np_pacer_uses_edens(pacer)
                          ? eden
                          : np_max(np_excess(full_trigger(pacer, load.old), load.old), full / 8);
    verdict.headroom = np_excess(budget, young);
    if (young >= budget)
      choose_kind(pacer, load, &verdict);
    /* A cycle that has not begun is given time to. A growing heap will need the memory anyway. */
    lean(&verdict, np_excess(young, pacer->in_eden ? budget : budget + eden / 4),
         pacer->growing ? np_max(eden, full / 4) : eden, false);
  }
  if (pacer->in_full) {
    double progress = (double)load.marked / (double)(pacer->live + 1);
    uint64_t earned = progress >= 0.75
                          ? pacer->full_allowance
                          : (uint64_t)((double)pacer->full_allowance * (0.25 + progress));
    verdict.headroom = np_min(verdict.headroom, LOOK_DURING_FULL);
    lean(&verdict, np_excess(growth_during_full(pacer, load, pacer->full_old), earned),
         np_max(eden, full / 12), true);
  }
  return verdict;
}

void np_pacer_begin(np_pacer *pacer, bool full, np_pacer_load load) {
  uint64_t young = load.charged - pacer->snapshot_charged;
  pacer->snapshot_charged = load.charged;
  /* For good, or new garbage would pass for the external memory that was measured and then freed.
   */
  pacer->live = live_of(pacer, np_excess(load.old, pacer->just_promoted));
  if (!full) {
    pacer->in_eden = true;
    pacer->eden_young = young;
    return;
  }
  pacer->in_full = true;
  pacer->full_snapshot_charged = load.charged;
  pacer->full_old = load.old;
  pacer->full_young = young;
  /* Edens that run meanwhile need room too: one being collected, and one filling. */
  uint64_t beside_old =
      np_pacer_uses_edens(pacer) ? 2 * np_pacer_eden_budget(pacer, load.old) : young;
  pacer->full_allowance = np_max(np_excess(goal_of(pacer, load.old), load.old + beside_old),
                                 np_pacer_full_budget(pacer, load.old) / 4);
}

static void end_eden(np_pacer *pacer, uint64_t survived, np_pacer_load load) {
  pacer->in_eden = false;
  pacer->just_promoted = survived;
  pacer->promotion = (3 * pacer->promotion + survived) / 4;
  /* A small eden, as an explicit one may be, gives its objects no time to die. */
  if (pacer->eden_young >= np_pacer_eden_budget(pacer, load.old) / 2)
    pacer->futile_edens = survived >= pacer->eden_young / 4 * 3 ? pacer->futile_edens + 1 : 0;
}

static void end_full(np_pacer *pacer, uint64_t survived, np_pacer_load load) {
  uint64_t change = np_max(survived, pacer->live) - np_min(survived, pacer->live);
  pacer->staleness =
      change <= survived / 8 ? np_min(2 * pacer->staleness, MOST_STALENESS) : LEAST_STALENESS;
  pacer->growing =
      np_excess(survived, pacer->live) > np_pacer_full_budget(pacer, load.old) / 8 * 3 &&
      np_excess(pacer->full_old, survived) < np_excess(survived, pacer->live) / 8;
  pacer->in_full = false;
  pacer->runway = growth_during_full(pacer, load, survived);
  pacer->live = survived;
  pacer->just_promoted = 0;
  /* One eden finds out whether they are still futile. */
  pacer->futile_edens = (unsigned)np_min(pacer->futile_edens, FUTILE_EDENS - 1);
}

void np_pacer_end(np_pacer *pacer, bool full, uint64_t survived, np_pacer_load load) {
  if (full)
    end_full(pacer, survived, load);
  else
    end_eden(pacer, survived, load);
}

uint64_t np_pacer_pool_size(const np_pacer *pacer, np_pacer_load load) {
  uint64_t room = np_excess(goal_of(pacer, load.old), load.old);
  uint64_t promotion = np_pacer_uses_edens(pacer) ? EDENS_FORESEEN * pacer->promotion : room;
  uint64_t eden = np_pacer_eden_budget(pacer, load.old);
  /* One eden is collected while the next fills, and either may overshoot its budget. */
  return pacer->settings.memory_saver ? 2 * eden : 4 * eden + np_min(room + room / 4, promotion);
}
