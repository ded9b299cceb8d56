/* A background job that is done in bounded steps: on a thread of its own if that was started, and
 * otherwise by whoever asks for it. There is no timer to re-arm, so asking often cannot starve it.
 */
#ifndef NP_SWEEPER_WORKER_H
#define NP_SWEEPER_WORKER_H

#include "runtime/os/sync.h"

typedef struct {
  const char *name;
  bool (*step)(neap_heap *heap); /* false once there is nothing more to do */
  neap_heap *heap;

  np_mutex lock; /* guards the rest */
  np_condition poked, stepped;
  np_thread thread;
  uint64_t pokes, pokes_served;
  bool stepping, paused, stopping;
  bool dormant; /* a fork has left its thread behind. The next poke or wait starts another */
} np_worker;

void np_worker_init(np_worker *worker, const char *name, bool (*step)(neap_heap *),
                    neap_heap *heap);
/* Does nothing if the thread is running already. */
bool np_worker_start(np_worker *worker, neap_error *error);
/* Lets the thread run out of work, and joins it. */
void np_worker_stop(np_worker *worker);

void np_worker_poke(np_worker *worker);
/* Starts the thread of one that is dormant. */
void np_worker_rouse(np_worker *worker);
/* Waits until `counter`, which only steps raise, has reached `target`. */
void np_worker_await(np_worker *worker, const _Atomic uint64_t *counter, uint64_t target);
/* The same, but gives up at the deadline and is then false. */
bool np_worker_await_until(np_worker *worker, const _Atomic uint64_t *counter, uint64_t target,
                           uint64_t deadline_ns);

/* Around a fork, in this order. The first returns between two steps, and the caller then takes the
 * lock. In the child the worker is dormant. */
void np_worker_pause(np_worker *worker);
void np_worker_unlock_after_fork(np_worker *worker, bool in_child) NP_UNLOCKS(worker->lock);
void np_worker_resume(np_worker *worker);

#endif
