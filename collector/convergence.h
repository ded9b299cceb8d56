/* Makes the rounds of a cycle come to an end: see rounds.h. Pure policy, like the pacer.
 *
 * Each round deals with what the program did during the one before. If that is going to take nearly
 * as long again, the program is *braked*: for a share of the time it is paused, and marks. A round
 * that is hardly shorter than the one before, or a last one that gives up, is a *setback*. Every
 * few of those double the time that the last may take, so it fits in the end whatever the program
 * does.
 */
#ifndef NP_COLLECTOR_CONVERGENCE_H
#define NP_COLLECTOR_CONVERGENCE_H

#include "runtime/os/clock.h"

#include <stdbool.h>

/* Starts zeroed for each cycle. */
typedef struct {
  unsigned setbacks, given_up;
  double braked_share;
  uint64_t written_pages; /* that the round under way scans again */
  uint64_t page_ns;       /* what one has cost of late, or 0 */
  uint64_t last_round_ns;
} np_convergence;

/* Before a round that is not the last. So many pages of those that were protected are written. */
void np_convergence_plan(np_convergence *state, uint64_t written_pages, uint64_t protected_pages);
/* After it. Returns whether the next should be the last. */
bool np_convergence_judge(np_convergence *state, uint64_t round_ns);

/* How long the last round may mark, if taking the roots has cost that much. */
uint64_t np_last_round_allowance(const np_convergence *state, uint64_t roots_ns);

/* The program runs and is paused for so long in turn. Zeros if it is not braked. */
typedef struct {
  uint64_t run_ns, pause_ns;
} np_braking;

np_braking np_braking_of(const np_convergence *state);

#endif
