/* The marker's main loop. */
#ifndef NP_COLLECTOR_DRAIN_H
#define NP_COLLECTOR_DRAIN_H

#include "collector/mark_stack.h"

/* Works through the marker's own stack, for about `budget` bytes. Returns the cost. */
size_t np_drain(np_marker *marker, size_t budget);

#endif
