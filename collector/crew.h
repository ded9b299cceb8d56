/* The marker threads beyond the collector's own. Each starts when there is first work to share with
 * it, so a small heap never has any. For whoever runs the cycle. */
#ifndef NP_COLLECTOR_CREW_H
#define NP_COLLECTOR_CREW_H

#include "runtime/heap/options.h"
#include "sweeper/worker.h"

typedef struct {
  size_t started;
  bool refused;           /* the system would start no more */
  _Atomic size_t working; /* a hint */
  size_t next;            /* to be called */
  np_worker members[NP_MAX_MARKERS - 1];
} np_crew;

/* Calls one more marker, if any is idle. */
void np_crew_call(np_crew *crew, neap_heap *heap);
/* Ends the threads. They start again on demand. */
void np_crew_dismiss(np_crew *crew);

#endif
