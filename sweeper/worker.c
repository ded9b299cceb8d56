#include "sweeper/worker.h"

#include "runtime/heap/heap.h"
#include "runtime/os/clock.h"

void np_worker_init(np_worker *worker, const char *name, bool (*step)(neap_heap *),
                    neap_heap *heap) {
  *worker = (np_worker){.name = name, .step = step, .heap = heap};
  np_mutex_init(&worker->lock);
  np_condition_init(&worker->poked);
  np_condition_init(&worker->stepped);
}

/* Lets go of the lock during each step. */
static void serve_pokes(np_worker *worker) NP_HOLDS(worker->lock) {
  while (worker->pokes_served != worker->pokes && !worker->paused && !worker->stepping) {
    uint64_t seen = worker->pokes;
    worker->stepping = true;
    np_unlock(&worker->lock);
    bool more = worker->step(worker->heap);
    np_share_processor(worker->heap);
    np_lock(&worker->lock);
    worker->stepping = false;
    if (!more)
      worker->pokes_served = seen;
    np_wake_all(&worker->stepped);
  }
}

static void *run(void *context) {
  np_worker *worker = context;
  np_begin_slice();
  np_lock(&worker->lock);
  for (serve_pokes(worker); !worker->stopping; serve_pokes(worker))
    np_wait(&worker->poked, &worker->lock, NP_NEVER);
  np_unlock(&worker->lock);
  return NULL;
}

bool np_worker_start(np_worker *worker, neap_error *error) {
  np_lock(&worker->lock);
  worker->dormant = false;
  bool started =
      worker->thread.started || np_thread_start(&worker->thread, worker->name, run, worker, error);
  np_unlock(&worker->lock);
  return started;
}

void np_worker_stop(np_worker *worker) {
  np_lock(&worker->lock);
  worker->stopping = true;
  np_unlock(&worker->lock);
  np_wake_all(&worker->poked);
  np_thread_join(&worker->thread);
  worker->stopping = false;
}

static void get_going(np_worker *worker) NP_UNLOCKS(worker->lock) {
  if (worker->dormant) /* if it cannot have the thread, whoever pokes it does its work */
    (void)np_thread_start(&worker->thread, worker->name, run, worker, NULL);
  worker->dormant = false;
  if (!worker->thread.started)
    serve_pokes(worker);
  np_unlock(&worker->lock);
  np_wake_all(&worker->poked);
}

void np_worker_poke(np_worker *worker) {
  np_lock(&worker->lock);
  worker->pokes++;
  get_going(worker);
  np_note_waking(worker->heap);
}

void np_worker_rouse(np_worker *worker) {
  np_lock(&worker->lock);
  if (worker->dormant)
    get_going(worker);
  else
    np_unlock(&worker->lock);
}

bool np_worker_await_until(np_worker *worker, const _Atomic uint64_t *counter, uint64_t target,
                           uint64_t deadline_ns) {
  np_worker_rouse(worker);
  np_lock(&worker->lock);
  /* Sequentially consistent with the step's store, so that the caller sees what the step did. */
  while (atomic_load(counter) < target && np_wait(&worker->stepped, &worker->lock, deadline_ns))
    continue;
  np_unlock(&worker->lock);
  return atomic_load(counter) >= target;
}

void np_worker_await(np_worker *worker, const _Atomic uint64_t *counter, uint64_t target) {
  np_worker_await_until(worker, counter, target, NP_NEVER);
}

void np_worker_pause(np_worker *worker) {
  np_lock(&worker->lock);
  worker->paused = true;
  while (worker->stepping)
    np_wait(&worker->stepped, &worker->lock, NP_NEVER);
  np_unlock(&worker->lock);
}

void np_worker_unlock_after_fork(np_worker *worker, bool in_child) {
  worker->paused = false;
  if (in_child) {
    np_condition_init(&worker->poked);
    np_condition_init(&worker->stepped);
    worker->dormant |= worker->thread.started;
    worker->thread.started = false;
  }
  np_unlock(&worker->lock);
}

void np_worker_resume(np_worker *worker) {
  np_lock(&worker->lock);
  worker->pokes++;
  if (worker->dormant)
    np_unlock(&worker->lock);
  else
    get_going(worker);
}
