/* What a cycle does with the world stopped. The context of each is the np_cycle. */
#ifndef NP_COLLECTOR_PAUSES_H
#define NP_COLLECTOR_PAUSES_H

#include "collector/cycle.h"

/* Takes the snapshot: swaps the cards, turns the barrier on, and begins the handover. */
void np_pause_start(const np_stopped_world *stopped, void *context);
/* The logs have been flushed. If little work came of that, ends marking and the barrier. */
void np_pause_end_marking(const np_stopped_world *stopped, void *context);
void np_pause_unlink(const np_stopped_world *stopped, void *context);

/* The parts of the first two that each round, and the last, also need. */
void np_pause_take_snapshot(const np_stopped_world *stopped, np_cycle *cycle, bool is_first);
/* Returns whether the guest is to revive in this pause. */
bool np_pause_after_marking(const np_stopped_world *stopped, np_cycle *cycle);

#endif
