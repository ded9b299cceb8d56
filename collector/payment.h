/* Connects the pacer to a heap, and slows down the mutators that it finds ahead. */
#ifndef NP_COLLECTOR_PAYMENT_H
#define NP_COLLECTOR_PAYMENT_H

#include "collector/cycle.h"
#include "collector/pacer.h"

/* A safepoint, for a mutator that has just been charged `bytes`: starts a cycle if one is due, and
 * marks or waits a little if collection is behind. Inside a deferral the bytes are owed instead. */
void np_pace(neap_mutator *mutator, uint64_t bytes);
/* A safepoint, for one that is adding `bytes` that destructors will have to free: waits for at
 * least as much of their work, if they are more than a cycle behind. */
void np_pace_destructors(neap_mutator *mutator, uint64_t bytes);
/* A safepoint, for one that is about to take `bytes`: if the pool lacks them while much is still
 * retiring, gives the sweeper a moment, so that its delays do not turn into new pages. */
void np_pace_retirement(neap_mutator *mutator, uint64_t bytes);

#endif
