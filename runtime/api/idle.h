/* The reducer's timer for a heap that has no thread of its own. */
#ifndef NP_API_IDLE_H
#define NP_API_IDLE_H

#include "collector/idle.h"

/* A safepoint. Asks the reducer, and makes the survey if it wants one. Any collection that it
 * wants is left to the caller. */
np_reducer_decision np_consult_reducer(neap_mutator *mutator);

#endif
