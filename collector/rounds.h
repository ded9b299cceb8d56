/* Marking beside a program that has no barrier (track-writes=on). The cycle goes from START to MARK
 * several times, and each is a *round*:
 *
 *   protect the written pages => take the roots and the new cells -> condemn those cells
 *     -> scan again the marked cells of the pages that were written -> mark
 *
 * After a round, a marked cell can refer to one that is not marked only from a page that counts as
 * written. The order matters. A word on a page that is protected was written before the pause, so
 * its target is condemned by the time that it is scanned. Were the page protected after the pause,
 * the marker could pass over a reference to a newer cell, and nothing would bring it back.
 *
 * The *last* round is all inside its pause, so when it has no work left, nothing reachable is
 * white. It protects nothing, so it may give up at any point, and is then a round like any other.
 *
 * convergence.h sees to it that the last round comes. If writes cannot be tracked, it is the next,
 * and has no deadline. */
#ifndef NP_COLLECTOR_ROUNDS_H
#define NP_COLLECTOR_ROUNDS_H

#include "collector/cycle.h"

/* NP_PHASE_START, with its pause. It stays there if collection is forbidden. */
void np_round_start(np_cycle *cycle);
/* NP_PHASE_CONDEMN and NP_PHASE_SEED. */
void np_round_condemn(np_cycle *cycle);
void np_round_seed(np_cycle *cycle);
/* In NP_PHASE_MARK: whether the program is to be slowed now, and the pause that does it. */
bool np_round_should_brake(const np_cycle *cycle);
void np_round_brake(np_cycle *cycle);
/* Once the markers are idle: goes back to NP_PHASE_START. */
void np_round_end(np_cycle *cycle);
/* Once revival is over. */
void np_rounds_end(np_cycle *cycle);

#endif
