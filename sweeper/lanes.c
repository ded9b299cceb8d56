#include "sweeper/lanes.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"

#define PATIENCE (10 * NP_MILLISECOND)
/* Alarms ring on multiples of this, so that those of many heaps cost one look at the list. */
#define ALARM_GRAIN (20 * NP_MILLISECOND)

/* One of a lane's threads, while it is in a step. */
typedef struct runner {
  int32_t id;
  clockid_t cpu_clock;
  uint64_t first_cpu_ns; /* at the timer's first look, or 0 */
  bool is_stuck;
  LIST_ENTRY(runner) among_busy;
} runner;

typedef struct {
  _Alignas(NP_CACHE_LINE) np_mutex lock; /* guards the rest, and the lane's workers */
  np_condition wanted, emptied;
  TAILQ_HEAD(, np_worker) queue;
  LIST_HEAD(, np_worker) alarms;
  LIST_HEAD(, runner) busy;
  size_t queued, threads, idle, stuck; /* a thread that is starting is idle */
  size_t width;                        /* the most that any job has asked for */
  uint64_t moved_ns;                   /* when the queue last got a new first job */
  uint64_t next_alarm_ns;              /* none is earlier */
  np_thread last_ended;                /* whoever ends next joins it */
  bool closing;
  _Atomic bool has_backlog; /* also read without the lock */
} lane;

static lane lanes[NP_LANES];

static struct {
  np_mutex lock; /* guards the rest */
  np_condition changed;
  np_thread thread;
  uint64_t due_ns;
  bool closing;
} timer;

static lane *lane_of(const np_worker *job) {
  return &lanes[job->lane];
}

void np_lock_lane(const np_worker *job) NP_LOCKING_UNCHECKED {
  np_lock(&lane_of(job)->lock);
}

void np_unlock_lane(const np_worker *job) NP_LOCKING_UNCHECKED {
  np_unlock(&lane_of(job)->lock);
}

bool np_lane_has_backlog(np_lane_kind kind) {
  return NP_GET(lanes[kind].has_backlog);
}

static void note_backlog(lane *own) {
  NP_SET(own->has_backlog, own->queued > own->idle);
}

static void enqueue(lane *own, np_worker *job) {
  if (own->queued++ == 0)
    own->moved_ns = np_now();
  job->queued = true;
  TAILQ_INSERT_TAIL(&own->queue, job, in_queue);
  note_backlog(own);
}

static void dequeue(lane *own, np_worker *job) {
  TAILQ_REMOVE(&own->queue, job, in_queue);
  job->queued = false;
  own->queued--;
  note_backlog(own);
}

void np_lane_withdraw(np_worker *job) {
  if (job->queued)
    dequeue(lane_of(job), job);
}

void np_lane_step(np_worker *job) {
  job->pending = false;
  job->stepping = true;
  np_unlock_lane(job);
  np_step(NP_STEP_JOB);
  bool more = job->step(job->heap);
  np_share_processor(job->heap);
  np_lock_lane(job);
  job->stepping = false;
  job->pending |= more;
  np_wake_all(&job->stepped);
}

bool np_lane_await_step(np_worker *job, uint64_t deadline_ns) {
  return np_wait(&job->stepped, &lane_of(job)->lock, deadline_ns);
}

/* ---- A lane's threads ---- */

static bool alert_timer(uint64_t ns, neap_error *error);

static void serve_first(lane *own, runner self) NP_LOCKING_UNCHECKED {
  np_worker *job = TAILQ_FIRST(&own->queue);
  LIST_INSERT_HEAD(&own->busy, &self, among_busy);
  own->idle--;
  dequeue(own, job);
  if (own->queued > 0)
    own->moved_ns = np_now();
  np_lane_step(job);
  own->idle++;
  own->stuck -= self.is_stuck;
  LIST_REMOVE(&self, among_busy);
  if (np_worker_is_ready(job) && !job->stopped)
    enqueue(own, job);
  note_backlog(own);
}

static void *lane_main(void *context) {
  lane *own = context;
  runner self = {.id = np_thread_id(), .cpu_clock = np_thread_clock()};
  np_begin_slice();
  np_lock(&own->lock);
  while (own->threads - own->stuck <= own->width && (own->queued > 0 || !own->closing))
    if (own->queued > 0)
      serve_first(own, self);
    else
      np_wait(&own->wanted, &own->lock, NP_NEVER);
  own->threads--;
  own->idle--;
  note_backlog(own);
  if (own->queued > 0) { /* it may have been counted on for those */
    np_wake_all(&own->wanted);
    (void)alert_timer(own->moved_ns + PATIENCE, NULL);
  }
  np_thread before = own->last_ended;
  own->last_ended = (np_thread){pthread_self(), true};
  np_wake_all(&own->emptied);
  np_unlock(&own->lock);
  np_thread_join(&before);
  return NULL;
}

static bool add_thread(lane *own, neap_error *error) {
  static const char *const names[] = {[NP_COLLECTORS] = "neap-collector",
                                      [NP_MARKERS] = "neap-marker",
                                      [NP_RELEASERS] = "neap-releaser",
                                      [NP_DESTROYERS] = "neap-destroyer"};
  np_thread thread;
  if (!np_thread_start(&thread, names[own - lanes], lane_main, own, error))
    return false;
  own->threads++;
  own->idle++;
  return true;
}

/* Returns false, with the job not queued, if the lane is left with no thread. */
static bool offer(lane *own, np_worker *job, size_t width) {
  own->width = np_max(own->width, width);
  if (own->queued >= own->idle && own->threads - own->stuck < width)
    (void)add_thread(own, NULL);
  if (own->threads > 0)
    enqueue(own, job);
  return own->threads > 0;
}

/* ---- The timer ---- */

static void unset_alarm(np_worker *job) {
  if (job->alarm_ns)
    LIST_REMOVE(job, in_alarms);
  job->alarm_ns = 0;
}

static void ring_alarms(lane *own, uint64_t now_ns) {
  own->next_alarm_ns = NP_NEVER;
  for (np_worker *next = LIST_FIRST(&own->alarms), *job; (job = next);) {
    next = LIST_NEXT(job, in_alarms);
    if (job->alarm_ns > now_ns) {
      own->next_alarm_ns = np_min(own->next_alarm_ns, job->alarm_ns);
      continue;
    }
    unset_alarm(job);
    job->pending = true;
    if (np_worker_is_ready(job)) /* nobody is waiting for it, so one thread will do for all */
      offer(own, job, 1);
  }
  np_wake_all(&own->wanted);
}

/* One that is only waiting for a processor would not be helped by a rival. */
static bool has_overrun(runner *busy) {
  uint64_t cpu_ns = np_cpu_time(busy->cpu_clock);
  if (busy->first_cpu_ns == 0)
    busy->first_cpu_ns = cpu_ns;
  return cpu_ns - busy->first_cpu_ns >= PATIENCE / 2 || !np_thread_is_runnable(busy->id);
}

static void rescue(lane *own) {
  for (runner *busy = LIST_FIRST(&own->busy); busy; busy = LIST_NEXT(busy, among_busy))
    if (!busy->is_stuck && has_overrun(busy)) {
      busy->is_stuck = true;
      own->stuck++;
    }
  if (own->threads - own->stuck < own->width)
    (void)add_thread(own, NULL);
}

/* Returns when it should be called again. */
static uint64_t tend(lane *own) {
  np_lock(&own->lock);
  uint64_t now_ns = np_now();
  if (now_ns >= own->next_alarm_ns)
    ring_alarms(own, now_ns);
  if (own->queued > 0 && own->idle == 0 && own != &lanes[NP_MARKERS] &&
      now_ns >= own->moved_ns + PATIENCE)
    rescue(own);
  uint64_t next_ns = own->next_alarm_ns;
  if (own->queued > own->idle)
    next_ns =
        np_min(next_ns, (own->moved_ns + PATIENCE > now_ns ? own->moved_ns : now_ns) + PATIENCE);
  np_unlock(&own->lock);
  return next_ns;
}

static void *timer_main(void *unused) {
  np_lock(&timer.lock);
  while (!timer.closing) {
    if (np_now() < timer.due_ns) {
      np_wait(&timer.changed, &timer.lock, timer.due_ns);
      continue;
    }
    timer.due_ns = NP_NEVER;
    np_unlock(&timer.lock);
    uint64_t next_ns = NP_NEVER;
    for (np_lane_kind kind = 0; kind < NP_LANES; kind++)
      next_ns = np_min(next_ns, tend(&lanes[kind]));
    np_lock(&timer.lock);
    timer.due_ns = np_min(timer.due_ns, next_ns);
  }
  np_unlock(&timer.lock);
  return unused;
}

static bool alert_timer(uint64_t ns, neap_error *error) {
  np_lock(&timer.lock);
  bool started = timer.thread.started || timer.closing ||
                 np_thread_start(&timer.thread, "neap-timer", timer_main, NULL, error);
  bool is_sooner = ns < timer.due_ns;
  timer.due_ns = np_min(timer.due_ns, ns);
  np_unlock(&timer.lock);
  if (is_sooner)
    np_wake_all(&timer.changed);
  return started;
}

void np_lane_set_alarm(np_worker *job, uint64_t ns) {
  lane *own = lane_of(job);
  unset_alarm(job);
  if (ns == NP_NEVER || job->stopped)
    return;
  job->alarm_ns = np_round_up(ns + 1, ALARM_GRAIN);
  LIST_INSERT_HEAD(&own->alarms, job, in_alarms);
  own->next_alarm_ns = np_min(own->next_alarm_ns, job->alarm_ns);
  (void)alert_timer(own->next_alarm_ns, NULL);
}

bool np_lane_submit(np_worker *job, size_t width) {
  lane *own = lane_of(job);
  bool is_ready = np_worker_is_ready(job);
  bool served = !is_ready || offer(own, job, width);
  /* Markers only help, so nobody starves for want of one. */
  if (is_ready && own->queued > own->idle && job->lane != NP_MARKERS)
    (void)alert_timer(own->moved_ns + PATIENCE, NULL);
  np_unlock_lane(job);
  if (is_ready)
    np_wake_one(&own->wanted);
  return served;
}

/* ---- Beginnings and ends ---- */

/* All but the locks. */
static void reset(void) {
  for (lane *own = lanes; own < lanes + NP_LANES; own++) {
    np_condition_init(&own->wanted);
    np_condition_init(&own->emptied);
    TAILQ_INIT(&own->queue);
    LIST_INIT(&own->alarms);
    LIST_INIT(&own->busy);
    own->queued = own->threads = own->idle = own->stuck = 0;
    own->width = 1;
    own->next_alarm_ns = NP_NEVER;
    own->last_ended.started = own->closing = false;
    note_backlog(own);
  }
  np_condition_init(&timer.changed);
  timer.thread.started = timer.closing = false;
  timer.due_ns = NP_NEVER;
}

void np_lanes_open(void) {
  for (np_lane_kind kind = 0; kind < NP_LANES; kind++)
    np_mutex_init(&lanes[kind].lock);
  np_mutex_init(&timer.lock);
  reset();
}

void np_lanes_close(void) {
  np_lock(&timer.lock);
  timer.closing = true;
  np_unlock(&timer.lock);
  np_wake_all(&timer.changed);
  np_thread_join(&timer.thread);
  for (lane *own = lanes; own < lanes + NP_LANES; own++) {
    np_lock(&own->lock);
    own->closing = true;
    np_wake_all(&own->wanted);
    while (own->threads > 0)
      np_wait(&own->emptied, &own->lock, NP_NEVER);
    np_unlock(&own->lock);
    np_thread_join(&own->last_ended);
  }
  reset();
}

bool np_lane_widen(const np_worker *job, size_t width, neap_error *error) {
  lane *own = lane_of(job);
  own->width = np_max(own->width, width);
  if (own->threads < width)
    (void)add_thread(own, error);
  return own->threads > 0 && alert_timer(NP_NEVER, error);
}

void np_lanes_lock_for_fork(void) NP_LOCKING_UNCHECKED {
  for (np_lane_kind kind = 0; kind < NP_LANES; kind++)
    np_lock(&lanes[kind].lock);
  np_lock(&timer.lock);
}

void np_lanes_unlock_after_fork(bool in_child) NP_LOCKING_UNCHECKED {
  if (in_child)
    reset();
  np_unlock(&timer.lock);
  for (np_lane_kind kind = 0; kind < NP_LANES; kind++)
    np_unlock(&lanes[kind].lock);
}
