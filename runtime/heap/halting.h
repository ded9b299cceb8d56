/* Stopping threads that never poll, for a layer that has its own way to, such as a signal.
 *
 * A thread is *halted* only outside the library, where it holds none of its locks. One that is
 * inside declines, and polls on its way out. So a pause never waits for a thread to poll that will
 * not. Nobody is halted until another of the program's threads is waiting for the pause, which
 * spares a program with one thread any interruption.
 *
 * A halted thread may hold a lock of libc's. Whoever holds the world's lock meanwhile must neither
 * allocate memory nor start a thread. If a thread that has declined waits for such a lock, the
 * attempt is abandoned like any other, and the halted run on. */
#ifndef NP_HEAP_HALTING_H
#define NP_HEAP_HALTING_H

#include "runtime/heap/roster.h"

/* Each is called with the world's lock held. The heap has no_barriers and precise_stacks, and the
 * layer visits the stacks from a root callback. */
typedef struct {
  /* Gets the running mutators, linked by next_halted, and returns those that it has halted. For a
   * fork, which needs libc's locks and no roots, they run on but must stay out of the library. */
  neap_mutator *(*halt)(neap_mutator *running, bool for_fork);
  void (*release)(neap_mutator *mutator);
  /* A pause has been conducted, and no mutator has been released yet. */
  void (*end_pause)(void);
  /* With no mutator running: whether a thread of the library's may read the roots. If not, the
   * pause is left to the program's, and the second wakes those that wait in np_wait_for_collector.
   */
  bool (*stranger_may_conduct)(void);
  void (*call_waiters)(void);
} np_halter;

/* For runtime/heap/world.c. The second does their duties first. */
void np_halt_running(neap_heap *heap) NP_HOLDS(np_world_lock);
void np_release_halted(neap_heap *heap) NP_HOLDS(np_world_lock);
/* Of those that count as running: how many were mostly asleep when they were last halted. */
size_t np_count_dozing(const neap_heap *heap) NP_HOLDS(np_world_lock);

#endif
