/* The library's threads, which all heaps in the process share.
 *
 * Each kind of background job has a *lane*: a queue of jobs, and threads that take them in turn, a
 * step at a time. So destructors never stand before a collection. A thread starts when a job finds
 * none idle, up to the lane's *width*, and all of them end with the last heap.
 *
 * A step can take any time: a destructor may be slow, or a pause wait for a thread that never
 * stops. With a fixed number of threads, a few such heaps would starve the rest. So if a lane's
 * queue has stood still for 10 ms, the timer's thread looks at the busy ones. Those that are asleep
 * or keep computing are *stuck*, and do not count against the width until their steps end. A job
 * thus waits about 20 ms at most for each one ahead of it, unless processors are short, and there
 * are more threads than the width only by the number that are stuck.
 *
 * A lane's lock comes after every other but the timer's. */
#ifndef NP_SWEEPER_LANES_H
#define NP_SWEEPER_LANES_H

#include "runtime/os/sync.h"

#include <sys/queue.h>

typedef enum { NP_COLLECTORS, NP_MARKERS, NP_RELEASERS, NP_DESTROYERS, NP_LANES } np_lane_kind;

extern np_role np_lane_lock;

/* A heap's job in one lane. It takes one step at a time, though not always on the same thread. */
typedef struct np_worker {
  np_lane_kind lane;             /* these three are constant */
  bool (*step)(neap_heap *heap); /* false once there is nothing more to do */
  neap_heap *heap;

  /* Under the lane's lock. */
  np_condition stepped;
  bool pending; /* it is to take another step */
  bool queued, stepping, paused;
  bool has_added_thread;
  bool stopped;      /* for good: it gets no thread */
  bool dormant;      /* a fork has left it with no thread, and nobody has asked for it since */
  uint64_t alarm_ns; /* when it will become pending, or 0 */
  TAILQ_ENTRY(np_worker) in_queue;
  LIST_ENTRY(np_worker) in_alarms;
} np_worker;

/* Before the first heap. */
void np_lanes_open(void);
/* After the last: ends the threads. */
void np_lanes_close(void);
/* Whether a job is waiting for a thread. A hint. */
bool np_lane_has_backlog(np_lane_kind kind);
/* Around a fork. The child's lanes have no threads and no jobs. */
void np_lanes_lock_for_fork(void);
void np_lanes_unlock_after_fork(bool in_child);

/* ---- For sweeper/worker.c ---- */

void np_lock_lane(const np_worker *job) NP_LOCKS(np_lane_lock);
void np_unlock_lane(const np_worker *job) NP_UNLOCKS(np_lane_lock);
/* Has a thread take its steps while it is pending. False if the lane has none and can start none.
 */
bool np_lane_submit(np_worker *job, size_t width) NP_UNLOCKS(np_lane_lock);
/* Starts a thread now unless the lane has that many, and the timer's. False if either has none. */
bool np_lane_widen(const np_worker *job, size_t width, neap_error *error) NP_HOLDS(np_lane_lock);
void np_lane_withdraw(np_worker *job) NP_HOLDS(np_lane_lock);
/* NP_NEVER for none. */
void np_lane_set_alarm(np_worker *job, uint64_t ns) NP_HOLDS(np_lane_lock);

static inline bool np_worker_is_ready(const np_worker *job) {
  return job->pending && !job->queued && !job->stepping && !job->paused;
}

/* For one that is ready. Lets go of the lock meanwhile. */
void np_lane_step(np_worker *job) NP_HOLDS(np_lane_lock);
/* Until some step ends, or for less. False once the deadline has passed. */
bool np_lane_await_step(np_worker *job, uint64_t deadline_ns) NP_HOLDS(np_lane_lock);

#endif
