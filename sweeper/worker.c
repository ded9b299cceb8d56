#include "sweeper/worker.h"

#include "runtime/heap/heap.h"

enum { PROCESSORS_PER_RELEASER = 8, LEAST_WIDTH = 2 };

void np_worker_init(np_worker *job, np_lane_kind lane, bool (*step)(neap_heap *), neap_heap *heap) {
  *job = (np_worker){.lane = lane, .step = step, .heap = heap};
  np_condition_init(&job->stepped);
}

/* Two threads let one slow job pass without the timer's help. */
static size_t width_for(const np_worker *job) {
  size_t processors = NP_GET(job->heap->allowance.processors);
  switch (job->lane) {
  case NP_COLLECTORS:
    return np_max(processors / 2, LEAST_WIDTH);
  case NP_MARKERS:
    return np_max(processors / 2, job->heap->options.markers);
  case NP_RELEASERS:
    return np_divide_up(processors, PROCESSORS_PER_RELEASER);
  default:
    return LEAST_WIDTH;
  }
}

bool np_worker_start_thread(np_worker *job, neap_error *error) {
  np_lock_lane(job);
  job->has_added_thread = job->has_added_thread || np_lane_widen(job, width_for(job), error);
  bool added = job->has_added_thread;
  np_unlock_lane(job);
  return added;
}

static bool submit(np_worker *job) NP_UNLOCKS(np_lane_lock) {
  job->dormant = false;
  if (job->heap->options.concurrent && !job->stopped)
    return np_lane_submit(job, width_for(job));
  np_unlock_lane(job);
  return false;
}

static void get_going(np_worker *job) NP_UNLOCKS(np_lane_lock) {
  if (submit(job))
    return;
  np_lock_lane(job);
  while (np_worker_is_ready(job))
    np_lane_step(job);
  np_unlock_lane(job);
}

bool np_worker_call(np_worker *job) {
  np_lock_lane(job);
  job->pending = true;
  return submit(job);
}

void np_worker_poke(np_worker *job) {
  np_lock_lane(job);
  job->pending = true;
  get_going(job);
  np_note_waking(job->heap);
}

void np_worker_call_at(np_worker *job, uint64_t ns) {
  np_lock_lane(job);
  np_lane_set_alarm(job, ns);
  np_unlock_lane(job);
}

void np_worker_rouse(np_worker *job) {
  np_lock_lane(job);
  get_going(job);
}

bool np_worker_await_until(np_worker *job, const _Atomic uint64_t *counter, uint64_t target,
                           uint64_t deadline_ns) {
  np_worker_rouse(job);
  np_lock_lane(job);
  /* Sequentially consistent with the step's store, so that the caller sees what the step did. */
  while (atomic_load(counter) < target && np_lane_await_step(job, deadline_ns))
    continue;
  np_unlock_lane(job);
  return atomic_load(counter) >= target;
}

void np_worker_await(np_worker *job, const _Atomic uint64_t *counter, uint64_t target) {
  np_worker_await_until(job, counter, target, NP_NEVER);
}

static void take_from_threads(np_worker *job) NP_HOLDS(np_lane_lock) {
  np_lane_withdraw(job);
  while (job->stepping)
    np_lane_await_step(job, NP_NEVER);
}

void np_worker_stop(np_worker *job) {
  np_lock_lane(job);
  job->stopped = true;
  np_lane_set_alarm(job, NP_NEVER);
  take_from_threads(job);
  np_unlock_lane(job);
}

void np_worker_pause(np_worker *job) {
  np_lock_lane(job);
  job->paused = true;
  take_from_threads(job);
  np_unlock_lane(job);
}

void np_worker_resume(np_worker *job) {
  np_lock_lane(job);
  job->paused = false;
  if (job->dormant)
    np_unlock_lane(job);
  else
    get_going(job);
}

void np_worker_leave_parent(np_worker *job) {
  np_condition_init(&job->stepped);
  job->pending = true;
  job->queued = job->stepping = false;
  job->dormant = job->heap->options.concurrent;
  job->alarm_ns = 0;
}
