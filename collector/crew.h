/* A heap's jobs for the markers' lane, which also help with the passes over the blocks. They are
 * made when there is first work to share, so a small heap never has any. For whoever runs the
 * cycle. */
#ifndef NP_COLLECTOR_CREW_H
#define NP_COLLECTOR_CREW_H

#include "collector/stretches.h"
#include "sweeper/worker.h"

typedef struct {
  np_worker *members;
  size_t size;
  bool refused;           /* no more threads are to be had */
  _Atomic size_t working; /* a hint */
  size_t next;            /* to be called */
  bool mustered;          /* under the lock of the full collection's queue */

  np_mutex lock; /* guards the rest */
  np_condition pass_ended;
  _Atomic(np_pass *) pass;                       /* also read without it, as a hint */
  size_t visitors;                               /* that are in a stretch of it */
  _Atomic uint64_t stretches, members_stretches; /* ever */
} np_crew;

void np_crew_init(np_crew *crew);
/* Makes the pass, with the members' help unless it is short or inside a pause. Returns its bytes,
 * once every stretch is done. */
uint64_t np_crew_pass(neap_heap *heap, np_pass pass);

/* Calls one more marker, if any is idle. */
void np_crew_call(np_crew *crew, neap_heap *heap);
/* Waits for those that are marking, and frees them all. They are made again on demand. */
void np_crew_dismiss(np_crew *crew);
/* Around a pause that does all the marking. The members wait for it, since no thread can be started
 * inside: one that is halted may hold a lock of libc's. */
void np_crew_muster(np_crew *crew, neap_heap *heap);
void np_crew_stand_down(np_crew *crew, neap_heap *heap);

#endif
