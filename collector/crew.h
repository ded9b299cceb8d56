/* A heap's jobs for the markers' lane. They are made when there is first work to share, so a small
 * heap never has any. For whoever runs the cycle. */
#ifndef NP_COLLECTOR_CREW_H
#define NP_COLLECTOR_CREW_H

#include "sweeper/worker.h"

typedef struct {
  np_worker *members;
  size_t size;
  bool refused;           /* the system would start no thread */
  _Atomic size_t working; /* a hint */
  size_t next;            /* to be called */
} np_crew;

/* Calls one more marker, if any is idle. */
void np_crew_call(np_crew *crew, neap_heap *heap);
/* Waits for those that are marking, and frees them all. They are made again on demand. */
void np_crew_dismiss(np_crew *crew);

#endif
