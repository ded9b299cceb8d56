#ifndef NP_API_CONTROL_H
#define NP_API_CONTROL_H

#include "runtime/heap/heap.h"

/* neap_set_automatic. Unless it `forgives`, turning it on leaves the heap in debt for what was
 * allocated meanwhile. */
bool np_set_automatic(neap_heap *heap, bool on, bool forgives);

#endif
