/* Asking for a background job. It is done in bounded steps: by the threads of its lane or, if the
 * heap can have none, by whoever asks. */
#ifndef NP_SWEEPER_WORKER_H
#define NP_SWEEPER_WORKER_H

#include "sweeper/lanes.h"

void np_worker_init(np_worker *job, np_lane_kind lane, bool (*step)(neap_heap *), neap_heap *heap);
/* Once or more, for a heap whose threads do not wait to be needed: adds one to the lane for it. */
bool np_worker_start_thread(np_worker *job, neap_error *error);
/* Waits for the step under way, and cancels the rest. Only a poke runs it from then on. */
void np_worker_stop(np_worker *job);

/* Has a lane's thread take a step that begins after this call. False if there is none. */
bool np_worker_call(np_worker *job);
/* The same, but then takes the steps itself. */
void np_worker_poke(np_worker *job);
/* Calls it at about that time, in place of any time set before. NP_NEVER for none. */
void np_worker_call_at(np_worker *job, uint64_t ns);
/* Pokes one that a fork has left with work to do. */
void np_worker_rouse(np_worker *job);
/* Waits until `counter`, which only steps raise, has reached `target`. */
void np_worker_await(np_worker *job, const _Atomic uint64_t *counter, uint64_t target);
/* The same, but gives up at the deadline and is then false. */
bool np_worker_await_until(np_worker *job, const _Atomic uint64_t *counter, uint64_t target,
                           uint64_t deadline_ns);

/* Around a fork. The first returns between two steps, and no other begins until the second. */
void np_worker_pause(np_worker *job);
void np_worker_resume(np_worker *job);
/* In the child, before any other use: it has no thread until it is next asked for. */
void np_worker_leave_parent(np_worker *job);

#endif
