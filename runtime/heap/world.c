#include "runtime/heap/world.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/holdouts.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/report.h"

#define FIRST_PATIENCE (10 * NP_MILLISECOND)
#define MOST_PATIENCE (2 * NP_SECOND)

/* In bytes. A call that is not long is over in about the time that a thread takes to wake. */
enum { PIECE = 64 * 1024, SHORTEST_LONG_CALL = 4 * PIECE };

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

static void arm_all(const np_world *world) NP_HOLDS(np_world_lock) {
  for (neap_mutator *mutator = world->mutators; mutator; mutator = mutator->next)
    if (mutator->state == NP_RUNNING)
      np_world_arm(mutator);
}

static bool is_restrained_beyond(const np_world *world, np_restraint most) {
  /* Sequentially consistent with np_world_try_defer: it sees `wanted`, or this sees it defer. */
  for (const neap_mutator *mutator = world->mutators; mutator; mutator = mutator->next)
    if (atomic_load(&mutator->restraint) > most)
      return true;
  return false;
}

/* A mutator that is able to stop says so. Returns whether threads should now stop, and if so, calls
 * them. If not, and a pause is wanted, a holdout or a restrained thread will call them. A thread
 * `waits_for` a restraint that it is often under itself, or such threads could take turns for ever.
 */
static bool show_up(np_world *world, neap_mutator *mutator, np_restraint waits_for)
    NP_HOLDS(np_world_lock) {
  if (mutator->holdout) {
    mutator->holdout = false;
    world->holdouts--;
  }
  np_holdouts_acquit(world, mutator);
  if (waits_for == NP_UNRESTRAINED &&
      (NP_GET(mutator->delayed_by_call) || world->pause.ignores_roots))
    waits_for = NP_IN_LONG_CALL;
  NP_SET(mutator->delayed_by_call, false);
  if (!NP_GET(world->wanted) || world->holdouts > 0 || is_restrained_beyond(world, waits_for))
    return false;
  arm_all(world);
  return true;
}

/* A thread that stopped inside a long call for the last pause may not have woken yet. */
static bool all_have_stopped(const np_world *world) NP_HOLDS(np_world_lock) {
  return world->running == 0 && (world->pause.ignores_roots || world->parked_in_calls == 0);
}

static void begin_attempt(np_world *world) NP_HOLDS(np_world_lock) {
  if (!world->stopping)
    world->stop_request_ns = np_now();
  world->stopping = true;
}

/* Lets the parked threads go, unlocks, and reports the pause. */
static void end_attempt(neap_heap *heap, const char *purpose, uint64_t stopped_ns)
    NP_UNLOCKS(np_world_lock) {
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
  np_unlock_world(world);
  np_wake_all(&world->resumed);
  if (conducted)
    np_wake_all(&world->conducted);

  events[count] = events[count + 1] = pause;
  events[count].kind = NEAP_EVENT_SAFEPOINT;
  events[count].end_ns = stopped_ns;
  for (size_t i = 0; i < count + 2; i++)
    np_emit(heap, &events[i]);
}

/* With no mutator running. */
static void conduct(neap_heap *heap) NP_UNLOCKS(np_world_lock) {
  np_world *world = &heap->world;
  np_pause pause = world->pause;
  begin_attempt(world);
  if (!pause.action) {
    world->frozen = true;
    np_unlock_world(world);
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

static void give_up(neap_heap *heap) NP_UNLOCKS(np_world_lock) {
  np_world *world = &heap->world;
  for (neap_mutator *mutator = world->mutators; mutator; mutator = mutator->next)
    if (mutator->state == NP_RUNNING && !mutator->holdout) {
      mutator->holdout = true;
      world->holdouts++;
      np_world_arm(mutator);
    }
  world->patience_ns = np_min(2 * world->patience_ns, MOST_PATIENCE);
  end_attempt(heap, "abandoned", np_now());
}

/* Returns once no attempt is under way that the thread can take part in. */
static void sit_out(neap_heap *heap, bool in_call) NP_HOLDS(np_world_lock) {
  np_world *world = &heap->world;
  uint64_t seen = NP_GET(world->attempts_ended);
  np_unlock_world(world);
  np_spin_while(&world->attempts_ended, seen, np_world_spin_ns(heap));
  np_lock_world(world);
  while (world->stopping && (!in_call || world->pause.ignores_roots)) {
    uint64_t deadline = world->frozen ? NP_NEVER : world->stop_request_ns + world->patience_ns;
    if (np_now() < deadline) {
      np_wait(&world->resumed, &world->lock, deadline);
    } else {
      give_up(heap);
      np_lock_world(world);
    }
  }
}

static void start_running(np_world *world, neap_mutator *mutator) NP_HOLDS(np_world_lock) {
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

static void park(neap_mutator *mutator, np_restraint waits_for) {
  neap_heap *heap = mutator->heap;
  np_world *world = &heap->world;
  bool in_call = NP_GET(mutator->restraint) == NP_IN_LONG_CALL;
  np_step(NP_STEP_POLL);
  np_lock_world(world);
  if (mutator->defer_depth > 0 || (in_call && !world->pause.ignores_roots) ||
      !show_up(world, mutator, waits_for)) {
    disarm(mutator); /* the end of its restraint arms it again */
    np_unlock_world(world);
    return;
  }
  uint64_t start_ns = np_now();
  begin_attempt(world);
  mutator->state = NP_PARKED;
  world->running--;
  world->parked++;
  world->parked_in_calls += in_call;
  if (all_have_stopped(world)) {
    conduct(heap);
    np_lock_world(world);
  }
  if (world->stopping)
    sit_out(heap, in_call);
  world->parked_in_calls -= in_call;
  world->parked--;
  start_running(world, mutator);
  np_unlock_world(world);
  np_emit_stall(heap, NEAP_EVENT_STALL, "pause", start_ns);
}

void np_world_poll(neap_mutator *mutator) {
  require_captured(mutator);
  park(mutator, NP_UNRESTRAINED);
}

void np_world_stop_running(neap_mutator *mutator) {
  np_world *world = &mutator->heap->world;
  show_up(world, mutator, NP_UNRESTRAINED);
  mutator->state = NP_BLOCKED;
  np_world_arm(mutator); /* sends any use of it to a slow path, where it is caught */
  world->running--;
  if (NP_GET(world->wanted) && all_have_stopped(world))
    conduct(mutator->heap);
  else
    np_unlock_world(world);
}

void np_world_block(neap_mutator *mutator) {
  np_step(NP_STEP_BLOCK);
  np_lock_world(&mutator->heap->world);
  np_world_stop_running(mutator);
}

void np_world_unblock(neap_mutator *mutator) {
  neap_heap *heap = mutator->heap;
  np_world *world = &heap->world;
  np_step(NP_STEP_UNBLOCK);
  uint64_t stalled_ns = NP_GET(world->conductor) ? np_now() : 0;
  np_lock_world(world);
  if (world->stopping) {
    stalled_ns = stalled_ns ? stalled_ns : np_now();
    sit_out(heap, false);
  }
  start_running(world, mutator);
  void (*on_stir)(neap_heap *) = world->on_stir;
  world->on_stir = NULL;
  np_unlock_world(world);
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

bool np_world_try_defer(neap_mutator *mutator) {
  atomic_store(&mutator->restraint, NP_DEFERRING);
  if (!atomic_load(&mutator->heap->world.wanted))
    return true;
  NP_SET(mutator->restraint, NP_UNRESTRAINED);
  return false;
}

void np_world_defer_begin(neap_mutator *mutator) {
  if (np_world_try_defer(mutator))
    return;
  require_captured(mutator);
  park(mutator, NP_DEFERRING);
  atomic_store(&mutator->restraint, NP_DEFERRING);
}

void np_world_defer_end(neap_mutator *mutator) {
  NP_SET(mutator->restraint, NP_UNRESTRAINED);
  /* A pause that this load misses was posted with the poll armed and not disarmed since. */
  if (NP_GET(mutator->heap->world.wanted))
    np_world_arm(mutator);
}

/* Unlike a deferral it cannot let a pause go first, so it sends away those who wait for that. It
 * does so only in the first attempt, or threads that make call after call would end every one. */
static void begin_long_call(neap_mutator *mutator) {
  np_world *world = &mutator->heap->world;
  np_lock_world(world);
  NP_SET(mutator->restraint, NP_IN_LONG_CALL);
  if (world->stopping && !world->pause.ignores_roots && world->patience_ns == FIRST_PATIENCE)
    give_up(mutator->heap);
  else
    np_unlock_world(world);
}

void np_world_long_call(neap_mutator *mutator, size_t bytes,
                        void (*work)(void *context, size_t from, size_t end), void *context) {
  if (bytes < SHORTEST_LONG_CALL || mutator->defer_depth > 0 || mutator->state != NP_RUNNING) {
    work(context, 0, bytes);
    return;
  }
  begin_long_call(mutator);
  bool was_polled = false;
  for (size_t from = 0; from < bytes; from += PIECE) {
    work(context, from, np_min(from + PIECE, bytes));
    if (neap_run_bound(mutator) == 0) {
      was_polled = true;
      park(mutator, NP_IN_LONG_CALL);
    }
  }
  NP_SET(mutator->delayed_by_call, NP_GET(mutator->heap->world.wanted));
  np_world_defer_end(mutator);
  if (was_polled) /* perhaps for a payment, which only a real safepoint makes */
    np_world_arm(mutator);
}

void np_world_set_runs(neap_mutator *mutator, neap_run *runs, size_t count) {
  np_lock_world(&mutator->heap->world);
  mutator->head.runs = runs;
  mutator->run_count = count;
  if (neap_run_bound(mutator) != 0)
    disarm(mutator);
  np_unlock_world(&mutator->heap->world);
}

/* Returns how many pauses had ended before this one. */
static uint64_t post(neap_heap *heap, const np_pause *pause) {
  np_world *world = &heap->world;
  np_lock_world(world);
  NP_REQUIRE(!NP_GET(world->wanted), "two pauses were posted at once");
  uint64_t ended = NP_GET(world->pauses_ended);
  world->pause = *pause;
  world->posted_ns = np_now();
  world->patience_ns = FIRST_PATIENCE;
  np_holdouts_expect(world);
  atomic_store(&world->wanted, true);
  /* A thread still parked from the last pause gets to run first, or a busy collector starves it. */
  if (world->running == 0 && world->parked == 0) {
    conduct(heap);
  } else {
    arm_all(world);
    np_unlock_world(world);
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
  np_lock_world(world);
  while (NP_GET(world->pauses_ended) == ended && !world->frozen)
    if (!np_wait(&world->conducted, &world->lock, np_now() + NP_SECOND)) {
      np_unlock_world(world);
      np_holdouts_complain(heap);
      np_lock_world(world);
    }
  uint64_t length = world->last_pause_ns;
  np_unlock_world(world);
  return length;
}
