#include "collector/convergence.h"

#include "runtime/heap/bits.h"

#define LAST_ROUND_TIME NP_MILLISECOND
#define BRAKING_PAUSE (750 * NP_MICROSECOND)
#define SHORTEST_RUN (250 * NP_MICROSECOND) /* waking the threads takes nearly that long */
#define WORTH_BRAKING (8 * NP_MILLISECOND)
#define FIRST_PAGE_COST (4 * NP_MICROSECOND)

/* Ratios of a round's length to that of the one before. */
#define TOLERATED_RATIO 0.7
#define WANTED_RATIO 0.5

/* Shares of the time that are left to the program. The first is the least until setbacks mount. */
#define FAIR_SHARE 0.45
#define LEAST_SHARE (1.0 / 32)

enum {
  FEW_PAGES = 512,
  SETBACKS_PER_DOUBLING = 4,
  DOUBLINGS_WHEN_SWAMPED = 3,
  MOST_DOUBLINGS = 24
};

static double larger(double first, double second) {
  return first > second ? first : second;
}

/* Where nearly every page is written, the count says only that the program is too fast, and not by
 * how much. Such a program spends most of a round in faults anyway. */
void np_convergence_plan(np_convergence *state, uint64_t written_pages, uint64_t protected_pages) {
  state->written_pages = written_pages;
  uint64_t expected_ns = written_pages * (state->page_ns ? state->page_ns : FIRST_PAGE_COST);
  double ratio = (double)expected_ns / (double)(state->last_round_ns + 1);
  bool is_swamped = written_pages > protected_pages / 4 * 3 && ratio > WANTED_RATIO;
  bool is_fair = state->setbacks < 2 * SETBACKS_PER_DOUBLING;
  if ((state->setbacks < 2 && expected_ns < WORTH_BRAKING) ||
      (ratio <= TOLERATED_RATIO && !is_swamped))
    return;
  double share = 1 - state->braked_share;
  double least = is_fair && share > LEAST_SHARE ? FAIR_SHARE : LEAST_SHARE;
  state->braked_share =
      1 - (is_swamped ? LEAST_SHARE : larger(share * WANTED_RATIO / ratio, least));
}

/* A program that hardly runs between its pauses gains nothing from their being short. */
static uint64_t with_patience(const np_convergence *state, unsigned setbacks, uint64_t ns) {
  unsigned doublings = setbacks / SETBACKS_PER_DOUBLING;
  doublings += 1 - state->braked_share <= LEAST_SHARE ? DOUBLINGS_WHEN_SWAMPED : 0;
  return ns << np_min(doublings, MOST_DOUBLINGS);
}

bool np_convergence_judge(np_convergence *state, uint64_t round_ns) {
  if (state->written_pages > FEW_PAGES)
    state->page_ns = round_ns / state->written_pages;
  bool is_short = round_ns <= with_patience(state, state->setbacks, 2 * LAST_ROUND_TIME);
  state->setbacks += !is_short && state->last_round_ns && round_ns > state->last_round_ns / 8 * 7;
  state->last_round_ns = round_ns;
  return is_short;
}

uint64_t np_last_round_allowance(const np_convergence *state, uint64_t roots_ns) {
  return with_patience(state, state->given_up, LAST_ROUND_TIME + roots_ns);
}

np_braking np_braking_of(const np_convergence *state) {
  if (state->braked_share <= 0)
    return (np_braking){0};
  double run_per_pause = (1 - state->braked_share) / state->braked_share;
  double run_ns = larger((double)BRAKING_PAUSE * run_per_pause, (double)SHORTEST_RUN);
  return (np_braking){(uint64_t)run_ns, (uint64_t)(run_ns / run_per_pause)};
}
