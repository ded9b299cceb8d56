/* With no processor to spare, the collector leaves marking to the mutators, who do it in short
 * payments as they allocate. If they do none, it marks on by itself. */
#ifndef NP_COLLECTOR_DELEGATION_H
#define NP_COLLECTOR_DELEGATION_H

#include "collector/mark_queue.h"

typedef struct {
  _Atomic(np_mark_queue *) queue; /* that is left to the mutators, or NULL */
  _Atomic uint64_t payments;      /* that have marked something, ever */
  uint64_t ignored_at;            /* the collector's: one more than those, when none came */
} np_delegation;

/* At the start of a full collection: mutators that once did no marking may do some now. */
static inline void np_delegation_renew(np_delegation *delegation) {
  delegation->ignored_at = 0;
}

/* For the collector, between slices and holding no work. Offers its processor, or steps aside until
 * the deadline at the latest. */
void np_rest_from_marking(np_delegation *delegation, np_mark_queue *queue, uint64_t deadline_ns);

#endif
