/* Where a cycle has got to. This is the only state of its kind: the barrier, weak reads and markers
 * all ask it. An eden can run inside a full collection's NP_PHASE_MARK, so each scope has its own.
 *
 *   IDLE -> START => CONDEMN -> SEED -> MARK => CLEAR_WEAK -> REVIVE -> CLEAR_LATE
 *        -> SWEEP -> UNLINK -> RETIRE
 *
 * A double arrow is taken with the world stopped. So between two of its safepoints, a mutator can
 * rely on the barrier's staying on or off. A cycle with no scope goes from IDLE to UNLINK. One that
 * tracks writes has no barrier, and goes back from MARK to START for each round. */
#ifndef NP_HEAP_PHASE_H
#define NP_HEAP_PHASE_H

#include "runtime/heap/block.h"

typedef struct np_stopped_world np_stopped_world;

typedef enum {
  NP_PHASE_IDLE,
  NP_PHASE_START,      /* waiting for the pause that takes the snapshot */
  NP_PHASE_CONDEMN,    /* making white what the cycle may free */
  NP_PHASE_SEED,       /* marking from the dirty cards and the handles */
  NP_PHASE_MARK,       /* marking, until a pause finds no work left */
  NP_PHASE_CLEAR_WEAK, /* zeroing the weak slots whose targets are white */
  NP_PHASE_REVIVE, /* marking from dead objects that have finalizers, then clearing ephemerons */
  NP_PHASE_CLEAR_LATE, /* zeroing the late weak slots whose targets are still white */
  NP_PHASE_SWEEP,      /* freeing what is still white */
  NP_PHASE_UNLINK,     /* taking empty blocks from their directories, in one pause or more */
  NP_PHASE_RETIRE      /* handing those blocks on, and reporting the cycle */
} np_phase;

/* One for each scope, and one for NP_NO_SCOPE. Only whoever runs that cycle writes it. */
typedef _Atomic np_phase np_phases[NP_SCOPES + 1];

/* Sequentially consistent with np_phase_enter. A thread that finds a phase therefore also finds all
 * that the collector did before it: the white bits before SEED, the cleared slots before REVIVE. */
static inline np_phase np_phase_of(const _Atomic np_phase *phases, np_scope scope) {
  return atomic_load(&phases[scope]);
}

/* Aborts unless the step is in the diagram. `stopped` is NULL outside a pause. */
void np_phase_enter(_Atomic np_phase *phases, np_scope scope, np_phase next,
                    const np_stopped_world *stopped);

/* For the next round of a full collection, once no marker has work. */
void np_phase_repeat(_Atomic np_phase *phases);

/* Overwritten references must be logged. */
static inline bool np_phase_logs(np_phase phase) {
  return phase >= NP_PHASE_CONDEMN && phase <= NP_PHASE_MARK;
}

/* Any thread may mark. */
static inline bool np_phase_shares_marking(np_phase phase) {
  return phase == NP_PHASE_SEED || phase == NP_PHASE_MARK;
}

/* A white cell may yet be revived. */
static inline bool np_phase_awaits_revival(np_phase phase) {
  return phase == NP_PHASE_CLEAR_WEAK || phase == NP_PHASE_REVIVE;
}

/* The barrier is off, and some weak slots may still hold words that are dead. */
static inline bool np_phase_clears(np_phase phase) {
  return phase >= NP_PHASE_CLEAR_WEAK && phase <= NP_PHASE_CLEAR_LATE;
}

#endif
