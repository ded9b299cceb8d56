/* Going into the layer and out again. A thread inside is never halted, so what it does there is
 * atomic to a pause, up to its next safepoint. */
#ifndef NP_BOEHM_ENTRY_H
#define NP_BOEHM_ENTRY_H

#include "runtime/boehm/signals.h"

typedef struct {
  nb_thread *self;
  const char *blocked_at; /* if the thread was inside GC_do_blocking, the top of its stack then */
} nb_call;

/* Makes the heap and registers the thread, if need be. Returns with the mutator running. */
nb_call nb_enter(void);
/* Boehm collects only in some calls, unless another thread asks it to. Those use the second, and
 * so must any that has been to a safepoint. */
void nb_leave(nb_call call);
void nb_poll_and_leave(nb_call call);
/* For a thread that has entered once. Leaves too. */
void nb_unregister(nb_thread *self);

/* Nests. Stops or restarts collection; for a thread that is inside, without the lock. */
void nb_disable(void);
void nb_enable(nb_thread *self);
bool nb_is_disabled(void);

/* ---- The bare steps, for fast paths and for calling back ---- */

static inline void nb_set_depth(nb_thread *self, unsigned depth) {
  atomic_signal_fence(memory_order_seq_cst);
  NP_SET(self->depth, depth);
  atomic_signal_fence(memory_order_seq_cst);
}

void nb_step_in(nb_thread *self);
/* For one that is running, at a depth of 1 or 0. */
void nb_poll_and_step_out(nb_thread *self);

#endif
