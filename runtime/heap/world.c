#include "runtime/heap/world.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/holdouts.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

#define FIRST_PATIENCE (10 * NP_MILLISECOND)
#define MOST_PATIENCE (2 * NP_SECOND)

/* In bytes. A call that is not long is over in about the time that a thread takes to wake. */
enum { PIECE = 64 * 1024, SHORTEST_LONG_CALL = 4 * PIECE, LEAST_NOTABLE_ROOTS = PIECE };

void np_world_init(np_world *world) {
  np_mutex_init(&world->lock);
  np_condition_init(&world->resumed);
  np_condition_init(&world->conducted);
  np_roster_init(&world->roster);
}

static void arm_all(const np_world *world) NP_HOLDS(np_world_lock) {
  NP_EACH_IN(&world->roster, NP_AWAKE, mutator)
    np_world_arm(mutator);
}

static bool is_restrained_beyond(const np_world *world, np_restraint most) NP_HOLDS(np_world_lock) {
  /* Sequentially consistent with np_world_try_defer: it sees `wanted`, or this sees it defer. */
  NP_EACH_IN(&world->roster, NP_AWAKE, mutator)
    if (atomic_load(&mutator->restraint) > most)
      return true;
  return most < NP_IN_LONG_CALL && world->parked_in_calls > 0;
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
  return NP_GET(world->roster.awake_count) == 0 &&
         (world->pause.ignores_roots || world->parked_in_calls == 0);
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
  np_release_halted(heap);
  bool conducted = !NP_GET(world->wanted);
  NP_ADD(world->attempts_ended, 1);
  atomic_fetch_add(&world->pauses_ended, conducted);
  np_unlock_world(world);
  np_wake_all(&world->resumed);
  if (conducted) {
    np_wake_all(&world->conducted);
    np_note_waking(heap);
  }

  events[count] = events[count + 1] = pause;
  events[count].kind = NEAP_EVENT_SAFEPOINT;
  events[count].end_ns = stopped_ns;
  for (size_t i = 0; i < count + 2; i++)
    np_emit(heap, &events[i]);
}

/* With no mutator awake. `parked` is the conductor's own, if it will run on, or else NULL. */
static void conduct(neap_heap *heap, neap_mutator *parked) NP_UNLOCKS(np_world_lock) {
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
  world->pause_work = 0;
  pause.action(&(np_stopped_world){heap}, pause.context);
  NP_SET(world->most_pause_work, np_max(NP_GET(world->most_pause_work), world->pause_work));
  if (parked) /* or it could have to wait for a collector that has lost its processor */
    np_roster_claim(parked);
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

/* For a pause that some thread is waiting for. Returns whether all have now stopped. Those that are
 * halted stay so only during an attempt, which has a parked thread to give it up. */
static bool stop_the_rest(neap_heap *heap) NP_HOLDS(np_world_lock) {
  np_world *world = &heap->world;
  if (!world->halter || world->holdouts > 0 || all_have_stopped(world))
    return all_have_stopped(world);
  uint64_t start_ns = np_now();
  arm_all(world);
  np_halt_running(heap);
  bool stopped = all_have_stopped(world);
  if (!world->stopping && stopped)
    world->stop_request_ns = start_ns;
  world->stopping |= stopped;
  if (!world->stopping)
    np_release_halted(heap);
  return stopped;
}

void np_world_hurry(neap_heap *heap) {
  np_world *world = &heap->world;
  if (!world->halter)
    return;
  np_lock_world(world);
  if (NP_GET(world->wanted) && !world->frozen && world->parked == 0 && stop_the_rest(heap))
    conduct(heap, NULL);
  else
    np_unlock_world(world);
}

static void give_up(neap_heap *heap) NP_UNLOCKS(np_world_lock) {
  np_world *world = &heap->world;
  NP_EACH_IN(&world->roster, NP_AWAKE, mutator)
    if (!mutator->holdout) {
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
  np_linger(heap, &world->attempts_ended, seen);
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

static void count_mutators(neap_heap *heap) NP_HOLDS(np_world_lock) {
  NP_SET(heap->processors.mutators,
         NP_GET(heap->world.roster.awake_count) + heap->world.parked - np_count_dozing(heap));
}

/* Returns whether it had to wait. */
static bool await_leave_to_run(neap_mutator *mutator, bool in_call) NP_HOLDS(np_world_lock) {
  neap_heap *heap = mutator->heap;
  bool waits = heap->world.stopping || mutator->enrolment.in_custody;
  if (heap->world.stopping)
    sit_out(heap, in_call);
  while (mutator->enrolment.in_custody) {
    np_roster_await_service(heap);
    if (heap->world.stopping)
      sit_out(heap, in_call);
  }
  return waits;
}

/* Its duties may take long, so to other threads they are a deferral. */
static void serve_self(neap_mutator *mutator) NP_UNLOCKS(np_world_lock) {
  size_t bytes = mutator->enrolment.stack_bytes + np_roots_weigh_other(mutator);
  uint64_t start_ns = bytes >= LEAST_NOTABLE_ROOTS ? np_now() : 0;
  NP_SET(mutator->restraint, NP_DEFERRING);
  NP_SET(mutator->delayed_by_call, true);
  np_roster_serve_self(mutator);
  NP_SET(mutator->delayed_by_call, false);
  np_world_defer_end(mutator);
  np_unlock_world(&mutator->heap->world);
  if (start_ns)
    np_emit_stall(mutator->heap, NEAP_EVENT_STALL, "roots", start_ns);
}

/* Reports the wait that began at `stalled_ns`, unless that is 0. */
static void start_running(neap_mutator *mutator, uint64_t stalled_ns) NP_UNLOCKS(np_world_lock) {
  neap_heap *heap = mutator->heap;
  np_world *world = &heap->world;
  neap_event stall = {.kind = NEAP_EVENT_STALL, .start_ns = stalled_ns, .detail = "pause"};
  stall.end_ns = stalled_ns ? np_now() : 0;
  np_roster_wake(mutator);
  mutator->halting.dozes = false;
  np_mutator_set_barrier(mutator);
  count_mutators(heap);
  bool wanted = NP_GET(world->wanted);
  NP_SET(mutator->state, wanted ? NP_SUMMONED : NP_RUNNING);
  if (wanted)
    np_world_arm(mutator);
  else
    np_world_disarm(mutator);
  world->stirred = true;
  void (*on_stir)(neap_heap *) = world->on_stir;
  world->on_stir = NULL;
  if (mutator->enrolment.serves_itself)
    serve_self(mutator);
  else
    np_unlock_world(world);
  if (on_stir)
    on_stir(heap);
  if (stalled_ns)
    np_emit_ended_stall(heap, &stall);
}

static void flush_log(neap_mutator *mutator) {
  if (mutator->log_count > 0)
    mutator->heap->world.flush_log(mutator);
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
  flush_log(mutator);
  np_lock_world(world);
  if (mutator->defer_depth > 0 || (in_call && !world->pause.ignores_roots) ||
      !show_up(world, mutator, waits_for)) {
    np_world_disarm(mutator); /* the end of its restraint arms it again */
    np_unlock_world(world);
    return;
  }
  uint64_t start_ns = np_now();
  begin_attempt(world);
  NP_SET(mutator->state, NP_PARKED);
  np_roster_stand_down(mutator);
  world->parked++;
  world->parked_in_calls += in_call;
  if (stop_the_rest(heap)) {
    conduct(heap, mutator);
    np_lock_world(world);
  }
  await_leave_to_run(mutator, in_call);
  world->parked_in_calls -= in_call;
  world->parked--;
  start_running(mutator, start_ns);
}

void np_world_poll(neap_mutator *mutator) {
  require_captured(mutator);
  park(mutator, NP_UNRESTRAINED);
}

static void stop_running(neap_mutator *mutator, np_mutator_state state) {
  neap_heap *heap = mutator->heap;
  np_world *world = &heap->world;
  np_lock_world(world);
  show_up(world, mutator, NP_UNRESTRAINED);
  NP_SET(mutator->state, state);
  np_roster_stand_down(mutator);
  if (NP_GET(world->wanted) && stop_the_rest(heap))
    conduct(heap, NULL);
  else
    np_unlock_world(world);
}

/* Whoever changes the state next sees all that this thread has done. */
static bool change_state(neap_mutator *mutator, np_mutator_state from, np_mutator_state to) {
  return atomic_compare_exchange_strong(&mutator->state, &from, to);
}

void np_world_block(neap_mutator *mutator) {
  np_step(NP_STEP_BLOCK);
  flush_log(mutator);
  np_world_arm(mutator); /* sends any use of it to a slow path, where it is caught */
  if (mutator->observed)
    np_tsan_release(&mutator->enrolment);
  if (!change_state(mutator, NP_RUNNING, NP_BLOCKED))
    stop_running(mutator, NP_RESTING);
}

void np_world_unblock(neap_mutator *mutator) {
  np_world *world = &mutator->heap->world;
  np_step(NP_STEP_UNBLOCK);
  np_world_disarm(mutator); /* first, or it could undo a summons */
  if (change_state(mutator, NP_BLOCKED, NP_RUNNING))
    return;
  uint64_t start_ns = np_now();
  bool meets_pause = NP_GET(world->conductor);
  np_lock_world(world);
  bool waited = await_leave_to_run(mutator, false);
  start_running(mutator, waited || meets_pause ? start_ns : 0);
}

void np_world_join(neap_mutator *mutator) {
  np_lock_world(&mutator->heap->world);
  neap_mutator *unwanted = np_roster_join(mutator);
  np_unlock_world(&mutator->heap->world);
  np_mutator_free(unwanted);
  np_world_unblock(mutator);
}

void np_world_detach(neap_mutator *mutator) {
  stop_running(mutator, NP_DETACHED);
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
static void begin_long_call(neap_mutator *mutator, np_restraint restraint) {
  np_world *world = &mutator->heap->world;
  np_lock_world(world);
  NP_SET(mutator->restraint, restraint);
  if (world->stopping && (!world->pause.ignores_roots || restraint == NP_DEFERRING) &&
      world->patience_ns == FIRST_PATIENCE)
    give_up(mutator->heap);
  else
    np_unlock_world(world);
}

static bool is_long_call(const neap_mutator *mutator, size_t bytes) {
  return bytes >= SHORTEST_LONG_CALL && mutator->defer_depth == 0 && np_is_running(mutator);
}

static void end_long_call(neap_mutator *mutator) {
  NP_SET(mutator->delayed_by_call, NP_GET(mutator->heap->world.wanted));
  np_world_defer_end(mutator);
}

void np_world_unbroken_call(neap_mutator *mutator, size_t bytes, void (*work)(void *context),
                            void *context) {
  if (!is_long_call(mutator, bytes)) {
    work(context);
    return;
  }
  begin_long_call(mutator, NP_DEFERRING);
  NP_SET(mutator->delayed_by_call, true);
  work(context);
  end_long_call(mutator);
}

void np_world_long_call(neap_mutator *mutator, size_t bytes,
                        void (*work)(void *context, size_t from, size_t end), void *context) {
  if (!is_long_call(mutator, bytes)) {
    work(context, 0, bytes);
    return;
  }
  begin_long_call(mutator, NP_IN_LONG_CALL);
  bool was_polled = false;
  for (size_t from = 0; from < bytes; from += PIECE) {
    work(context, from, np_min(from + PIECE, bytes));
    if (neap_run_bound(mutator) == 0) {
      was_polled = true;
      park(mutator, NP_IN_LONG_CALL);
    }
  }
  end_long_call(mutator);
  if (was_polled) /* perhaps for a payment, which only a real safepoint makes */
    np_world_arm(mutator);
}

void np_world_set_runs(neap_mutator *mutator, neap_run *runs, size_t count) {
  np_lock_world(&mutator->heap->world);
  mutator->head.runs = runs;
  mutator->run_count = count;
  if (neap_run_bound(mutator) != 0)
    np_world_disarm(mutator);
  np_unlock_world(&mutator->heap->world);
}

static bool put_to_rest(neap_mutator *mutator) NP_HOLDS(np_world_lock) {
  if (NP_GET(mutator->state) != NP_BLOCKED || !change_state(mutator, NP_BLOCKED, NP_RESTING))
    return false;
  np_tsan_acquire(&mutator->enrolment); /* an embedder's TSan does not see the atomics */
  np_roster_stand_down(mutator);
  return true;
}

/* With `summons`, no mutator is left running or blocked, however often it changes between the two.
 */
static void rest_the_blocked(neap_heap *heap, bool summons) NP_HOLDS(np_world_lock) {
  const np_roster *roster = &heap->world.roster;
  for (neap_mutator *next = np_roster_next(roster, NP_AWAKE, NULL), *mutator; (mutator = next);) {
    next = np_roster_next(roster, NP_AWAKE, mutator);
    while (!put_to_rest(mutator) && summons && !change_state(mutator, NP_RUNNING, NP_SUMMONED))
      continue;
  }
  count_mutators(heap);
}

void np_world_count_blocked(neap_heap *heap) NP_LOCKING_UNCHECKED {
  np_world *world = &heap->world;
  while (pthread_mutex_trylock(&world->lock.native) != 0) {
    if (NP_GET(world->wanted)) /* the pause may be a whole collection */
      return;
    np_yield();
  }
  rest_the_blocked(heap, false);
  np_roster_count(&world->roster);
  np_unlock_world(world);
}

static bool poster_may_conduct(const np_world *world) NP_HOLDS(np_world_lock) {
  return all_have_stopped(world) &&
         (!world->halter || world->pause.ignores_roots || world->halter->stranger_may_conduct());
}

/* Returns how many pauses had ended before this one. */
static uint64_t post(neap_heap *heap, const np_pause *pause) {
  np_world *world = &heap->world;
  np_expect_pause(&heap->counters);
  np_lock_world(world);
  NP_REQUIRE(!NP_GET(world->wanted), "two pauses were posted at once");
  uint64_t ended = NP_GET(world->pauses_ended);
  world->pause = *pause;
  world->posted_ns = np_now();
  world->patience_ns = FIRST_PATIENCE;
  np_holdouts_expect(world);
  rest_the_blocked(heap, false); /* however many they are, nobody is waiting for that yet */
  atomic_store(&world->wanted, true);
  rest_the_blocked(heap, true);
  /* A thread still parked from the last pause gets to run first, or a busy collector starves it. */
  if (world->parked == 0 && (pause->action ? poster_may_conduct(world) : stop_the_rest(heap))) {
    conduct(heap, NULL);
  } else {
    arm_all(world);
    if (world->halter)
      world->halter->call_waiters();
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
  np_linger(heap, &world->pauses_ended, ended);
  np_lock_world(world);
  while (NP_GET(world->pauses_ended) == ended && !world->frozen)
    if (!np_wait(&world->conducted, &world->lock, np_now() + NP_SECOND)) {
      /* A thread that was on its way into blocking code has got there. */
      if (world->halter && NP_GET(world->wanted) && !world->stopping && poster_may_conduct(world))
        conduct(heap, NULL);
      else
        np_unlock_world(world);
      np_holdouts_complain(heap);
      np_lock_world(world);
    }
  uint64_t length = world->last_pause_ns;
  np_unlock_world(world);
  return length;
}
