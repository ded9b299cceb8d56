#include "runtime/heap/world.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/report.h"

#define FIRST_PATIENCE (10 * NP_MILLISECOND)
#define MOST_PATIENCE (2 * NP_SECOND)
#define COMPLAINT_AFTER (3 * NP_SECOND)

enum { CHECKS_TO_DEADLOCK = 4 };

void np_world_init(np_world *world) {
  np_mutex_init(&world->lock);
  np_condition_init(&world->resumed);
  np_condition_init(&world->conducted);
}

uint64_t np_world_spin_ns(const neap_heap *heap) {
  return NP_GET(heap->allowance.processors) > 1 ? 20 * NP_MICROSECOND : 0;
}

static void disarm(neap_mutator *mutator) {
  __atomic_store_n(&mutator->head.run_bound, mutator->run_count, __ATOMIC_RELAXED);
}

static void arm_all(const np_world *world) {
  for (neap_mutator *mutator = world->mutators; mutator; mutator = mutator->next)
    if (mutator->state == NP_RUNNING)
      np_world_arm(mutator);
}

static bool anyone_defers(const np_world *world) {
  /* Sequentially consistent with np_world_try_defer: it sees `wanted`, or this sees it defer. */
  for (const neap_mutator *mutator = world->mutators; mutator; mutator = mutator->next)
    if (atomic_load(&mutator->deferring))
      return true;
  return false;
}

/* A mutator that has reached a safepoint says so. Returns whether threads should now stop, and if
 * so, calls them. If not, and a pause is wanted, a holdout or a deferring thread will call them. */
static bool show_up(np_world *world, neap_mutator *mutator, bool about_to_defer) {
  if (mutator->holdout) {
    mutator->holdout = false;
    world->holdouts--;
  }
  if (!NP_GET(world->wanted))
    return false;
  bool obstructed = world->holdouts > 0 || (!about_to_defer && anyone_defers(world));
  NP_SET(world->obstructed, obstructed);
  if (!obstructed)
    arm_all(world);
  return !obstructed;
}

static void begin_attempt(np_world *world) {
  if (!world->stopping)
    world->stop_request_ns = np_now();
  world->stopping = true;
}

/* Lets the parked threads go, unlocks, and reports the pause. */
static void end_attempt(neap_heap *heap, const char *purpose, uint64_t stopped_ns) {
  np_world *world = &heap->world;
  neap_event events[NP_MAX_DELAYED_EVENTS + 2];
  size_t count = np_events_end_delay(&heap->observers, events);
  neap_event pause = {.kind = NEAP_EVENT_PAUSE,
                      .start_ns = world->stop_request_ns,
                      .end_ns = np_now(),
                      .detail = purpose};
  world->last_pause_ns = pause.end_ns - pause.start_ns;
  np_count_pause(&heap->counters, world->last_pause_ns);
  world->stopping = false;
  bool conducted = !NP_GET(world->wanted);
  NP_ADD(world->attempts_ended, 1);
  NP_ADD(world->pauses_ended, conducted);
  np_unlock(&world->lock);
  np_wake_all(&world->resumed);
  if (conducted)
    np_wake_all(&world->conducted);

  events[count] = events[count + 1] = pause;
  events[count].kind = NEAP_EVENT_SAFEPOINT;
  events[count].end_ns = stopped_ns;
  for (size_t i = 0; i < count + 2; i++)
    np_emit(heap, &events[i]);
}

/* With the lock held and no mutator running. Unlocks. */
static void conduct(neap_heap *heap) {
  np_world *world = &heap->world;
  np_pause pause = world->pause;
  begin_attempt(world);
  NP_SET(world->obstructed, false);
  if (!pause.action) {
    world->frozen = true;
    np_unlock(&world->lock);
    np_wake_all(&world->conducted);
    return;
  }
  uint64_t stopped_ns = np_now();
  int cancellation = np_cancellation_off();
  NP_SET(world->conductor, pthread_self());
  np_events_delay(&heap->observers);
  pause.action(&(np_stopped_world){heap}, pause.context);
  NP_SET(world->conductor, 0);
  NP_SET(world->wanted, false);
  end_attempt(heap, pause.purpose, stopped_ns);
  np_step(NP_STEP_RESUMED);
  if (pause.after_resume)
    pause.after_resume(pause.context);
  np_cancellation_restore(cancellation);
}

void np_world_thaw(neap_heap *heap) {
  np_world *world = &heap->world;
  world->frozen = false;
  NP_SET(world->wanted, false);
  end_attempt(heap, world->pause.purpose, world->stop_request_ns);
}

neap_mutator *np_world_drop_others(neap_heap *heap) {
  np_world *world = &heap->world;
  neap_mutator *dropped = NULL;
  for (neap_mutator **link = &world->mutators, *mutator; (mutator = *link);) {
    if (pthread_equal(mutator->thread, pthread_self())) {
      mutator->thread_id = np_thread_id();
      link = &mutator->next;
    } else {
      *link = mutator->next;
      mutator->next = dropped;
      dropped = mutator;
    }
  }
  world->parked = 0;
  np_condition_init(&world->resumed);
  np_condition_init(&world->conducted);
  return dropped;
}

/* With the lock held. Unlocks. */
static void give_up(neap_heap *heap) {
  np_world *world = &heap->world;
  for (neap_mutator *mutator = world->mutators; mutator; mutator = mutator->next)
    if (mutator->state == NP_RUNNING && !mutator->holdout) {
      mutator->holdout = true;
      world->holdouts++;
      np_world_arm(mutator);
    }
  NP_SET(world->obstructed, true);
  world->patience_ns = np_min(2 * world->patience_ns, MOST_PATIENCE);
  end_attempt(heap, "abandoned", np_now());
}

/* With the lock held throughout, apart from the waits: returns once no attempt is under way. */
static void sit_out(neap_heap *heap) {
  np_world *world = &heap->world;
  uint64_t seen = NP_GET(world->attempts_ended);
  np_unlock(&world->lock);
  np_spin_while(&world->attempts_ended, seen, np_world_spin_ns(heap));
  np_lock(&world->lock);
  while (world->stopping) {
    uint64_t deadline = world->frozen ? NP_NEVER : world->stop_request_ns + world->patience_ns;
    if (np_now() < deadline) {
      np_wait(&world->resumed, &world->lock, deadline);
    } else {
      give_up(heap);
      np_lock(&world->lock);
    }
  }
}

static void start_running(np_world *world, neap_mutator *mutator) {
  mutator->state = NP_RUNNING;
  world->running++;
  world->stirred = true;
  NP_SET(world->has_spare_processor,
         world->running + world->parked < NP_GET(mutator->heap->allowance.processors));
  if (NP_GET(world->wanted))
    np_world_arm(mutator);
  else
    disarm(mutator);
}

static void require_captured(const neap_mutator *mutator) {
  const np_call *call = (const void *)mutator->stack.pointer;
  NP_REQUIRE(mutator->stack.pointer != mutator->stack.high && call->owner == mutator,
             "a safepoint was reached without np_begin_call");
}

static void park(neap_mutator *mutator, bool about_to_defer) {
  neap_heap *heap = mutator->heap;
  np_world *world = &heap->world;
  require_captured(mutator);
  np_step(NP_STEP_POLL);
  np_lock(&world->lock);
  if (mutator->defer_depth > 0 || !show_up(world, mutator, about_to_defer)) {
    disarm(mutator); /* np_world_defer_end arms it again */
    np_unlock(&world->lock);
    return;
  }
  uint64_t start_ns = np_now();
  begin_attempt(world);
  mutator->state = NP_PARKED;
  world->parked++;
  if (--world->running == 0) {
    conduct(heap);
    np_lock(&world->lock);
  }
  if (world->stopping)
    sit_out(heap);
  world->parked--;
  start_running(world, mutator);
  np_unlock(&world->lock);
  np_emit_stall(heap, NEAP_EVENT_STALL, "pause", start_ns);
}

void np_world_poll(neap_mutator *mutator) {
  park(mutator, false);
}

/* With the lock held. Unlocks. */
static void stop_running(neap_mutator *mutator) {
  np_world *world = &mutator->heap->world;
  show_up(world, mutator, false);
  mutator->state = NP_BLOCKED;
  np_world_arm(mutator); /* sends any use of it to a slow path, where it is caught */
  if (--world->running == 0 && NP_GET(world->wanted))
    conduct(mutator->heap);
  else
    np_unlock(&world->lock);
}

void np_world_block(neap_mutator *mutator) {
  np_step(NP_STEP_BLOCK);
  np_lock(&mutator->heap->world.lock);
  stop_running(mutator);
}

void np_world_unblock(neap_mutator *mutator) {
  neap_heap *heap = mutator->heap;
  np_world *world = &heap->world;
  np_step(NP_STEP_UNBLOCK);
  uint64_t stalled_ns = NP_GET(world->conductor) ? np_now() : 0;
  np_lock(&world->lock);
  if (world->stopping) {
    stalled_ns = stalled_ns ? stalled_ns : np_now();
    sit_out(heap);
  }
  start_running(world, mutator);
  void (*on_stir)(neap_heap *) = world->on_stir;
  world->on_stir = NULL;
  np_unlock(&world->lock);
  if (on_stir)
    on_stir(heap);
  if (stalled_ns)
    np_emit_stall(heap, NEAP_EVENT_STALL, "pause", stalled_ns);
}

void *np_world_blocking(neap_mutator *mutator, void *(*call)(void *), void *arg) {
  require_captured(mutator);
  np_world_block(mutator);
  void *result = call(arg);
  np_world_unblock(mutator);
  return result;
}

void np_world_join(neap_mutator *mutator) {
  np_world *world = &mutator->heap->world;
  np_lock(&world->lock);
  mutator->state = NP_BLOCKED;
  np_mutator_set_barrier(mutator);
  mutator->next = world->mutators;
  world->mutators = mutator;
  np_unlock(&world->lock);
}

void np_world_leave(neap_mutator *mutator, np_block_list *young) {
  np_world *world = &mutator->heap->world;
  np_lock(&world->lock);
  np_list_splice(mutator->heap->space.blocks, &world->orphaned_young, young);
  neap_mutator **link = &world->mutators;
  while (*link != mutator)
    link = &(*link)->next;
  *link = mutator->next;
  stop_running(mutator);
}

bool np_world_try_defer(neap_mutator *mutator) {
  atomic_store(&mutator->deferring, true);
  if (!atomic_load(&mutator->heap->world.wanted))
    return true;
  NP_SET(mutator->deferring, false);
  return false;
}

void np_world_defer_begin(neap_mutator *mutator) {
  if (np_world_try_defer(mutator))
    return;
  park(mutator, true);
  atomic_store(&mutator->deferring, true);
}

void np_world_defer_end(neap_mutator *mutator) {
  NP_SET(mutator->deferring, false);
  /* A pause that this load misses was posted with the poll armed and not disarmed since. */
  if (NP_GET(mutator->heap->world.wanted))
    np_world_arm(mutator);
}

void np_world_set_runs(neap_mutator *mutator, neap_run *runs, size_t count) {
  np_lock(&mutator->heap->world.lock);
  mutator->head.runs = runs;
  mutator->run_count = count;
  if (neap_run_bound(mutator) != 0)
    disarm(mutator);
  np_unlock(&mutator->heap->world.lock);
}

/* Returns how many pauses had ended before this one. */
static uint64_t post(neap_heap *heap, const np_pause *pause) {
  np_world *world = &heap->world;
  np_lock(&world->lock);
  NP_REQUIRE(!NP_GET(world->wanted), "two pauses were posted at once");
  uint64_t ended = NP_GET(world->pauses_ended);
  world->pause = *pause;
  world->posted_ns = np_now();
  world->patience_ns = FIRST_PATIENCE;
  world->complained = false;
  atomic_store(&world->wanted, true);
  NP_SET(world->obstructed, anyone_defers(world));
  /* A thread still parked from the last pause gets to run first, or a busy collector starves it. */
  if (world->running == 0 && world->parked == 0) {
    conduct(heap);
  } else {
    arm_all(world);
    np_unlock(&world->lock);
  }
  return ended;
}

void np_world_post(neap_heap *heap, const np_pause *pause) {
  post(heap, pause);
}

uint64_t np_world_pause(neap_heap *heap, const np_pause *pause) {
  np_world *world = &heap->world;
  uint64_t ended = post(heap, pause);
  np_spin_while(&world->pauses_ended, ended, np_world_spin_ns(heap));
  np_lock(&world->lock);
  while (NP_GET(world->pauses_ended) == ended && !world->frozen)
    if (!np_wait(&world->conducted, &world->lock, np_now() + NP_SECOND)) {
      np_unlock(&world->lock);
      np_world_complain(heap);
      np_lock(&world->lock);
    }
  uint64_t length = world->last_pause_ns;
  np_unlock(&world->lock);
  return length;
}

/* A second thread that forks sleeps on glibc's lock before any handler can mark it as blocked. Its
 * registers are out of reach, so the world cannot stop, and a handler cannot make its fork fail.
 * Checks are counted and not timed, since the whole process may have been suspended. */
static void check_for_second_fork(np_world *world) {
  if (!NP_GET(world->forks_are_locked_out) || np_now() < world->deadlock_check_ns)
    return;
  world->deadlock_check_ns = np_now() + NP_SECOND / 4 * 3;
  for (neap_mutator *mutator = world->mutators; mutator; mutator = mutator->next) {
    uint64_t cpu_ns = mutator->state == NP_RUNNING ? np_thread_cpu_time(mutator->thread) : 0;
    bool motionless = cpu_ns != 0 && cpu_ns == mutator->checked_cpu_ns;
    mutator->motionless_checks = motionless ? mutator->motionless_checks + 1 : 0;
    mutator->checked_cpu_ns = cpu_ns;
    NP_REQUIRE(mutator->motionless_checks < CHECKS_TO_DEADLOCK,
               "deadlock: fork is waiting for thread %d, which is asleep outside neap_blocking. "
               "Before glibc 2.36 that happens when two attached threads fork at once: call fork "
               "inside neap_blocking",
               mutator->thread_id);
  }
}

void np_world_complain(neap_heap *heap) {
  np_world *world = &heap->world;
  np_lock(&world->lock);
  check_for_second_fork(world);
  uint64_t waited = np_now() - world->posted_ns;
  if (NP_GET(world->wanted) && !world->complained && waited >= COMPLAINT_AFTER)
    for (const neap_mutator *mutator = world->mutators; mutator; mutator = mutator->next) {
      bool deferring = NP_GET(mutator->deferring);
      if (mutator->state != NP_RUNNING || (!deferring && neap_run_bound(mutator) != 0))
        continue;
      char name[16];
      np_thread_name(mutator->thread, name);
      np_log("thread %d (%s) has kept the world from stopping for %u s: %s", mutator->thread_id,
             name, (unsigned)(waited / NP_SECOND),
             deferring ? "it is inside a deferral (rule 4)"
                       : "it needs a safepoint, or neap_blocking (rule 3)");
      world->complained = true;
    }
  np_unlock(&world->lock);
}
