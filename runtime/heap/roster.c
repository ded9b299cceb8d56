#include "runtime/heap/roster.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"

enum { LEAST_STACK_BYTES = 512 }; /* for what it costs to look at any mutator */

static void clear(np_roster_link *list) {
  list->next = list->previous = list;
}

static void insert_after(np_roster_link *place, np_roster_link *link) {
  *link = (np_roster_link){place->next, place};
  link->next->previous = place->next = link;
}

static void delist(neap_mutator *mutator) {
  const np_roster_link *link = &mutator->enrolment.link;
  link->previous->next = link->next;
  link->next->previous = link->previous;
}

static void splice(np_roster *roster, np_roster_list to, np_roster_list from) {
  np_roster_link *head = &roster->lists[to];
  np_roster_link *moved = &roster->lists[from];
  if (moved->next == moved)
    return;
  moved->next->previous = head->previous;
  head->previous->next = moved->next;
  moved->previous->next = head;
  head->previous = moved->previous;
  clear(moved);
}

static np_roster *roster_of(const neap_mutator *mutator) {
  return &mutator->heap->world.roster;
}

/* For one that is neither awake nor owing. */
static void enlist(neap_mutator *mutator) {
  np_roster *roster = roster_of(mutator);
  np_enrolment *place = &mutator->enrolment;
  np_roster_link *list = &roster->lists[place->ran_epoch ? NP_RECENT : NP_IDLE];
  insert_after(place->counted ? list->previous : list, &place->link);
  if (!place->counted)
    NP_SET(roster->has_uncounted, true);
}

void np_roster_init(np_roster *roster) {
  for (np_roster_list list = 0; list < NP_ROSTER_LISTS; list++)
    clear(&roster->lists[list]);
  np_condition_init(&roster->served);
}

neap_mutator *np_roster_next(const np_roster *roster, np_roster_list list,
                             const neap_mutator *mutator) {
  np_roster_link *next = (mutator ? &mutator->enrolment.link : &roster->lists[list])->next;
  return next == &roster->lists[list]
             ? NULL
             : (void *)((char *)next - offsetof(neap_mutator, enrolment.link));
}

const neap_mutator *np_roster_any_attached(const np_roster *roster) {
  for (np_roster_list list = 0; list < NP_ROSTER_LISTS; list++)
    NP_EACH_IN(roster, list, mutator)
      if (!np_is_detached(mutator))
        return mutator;
  return NULL;
}

/* ---- Coming and going ---- */

static void take_over_runs(neap_mutator *mutator, neap_mutator *detached) {
  neap_run *unused = mutator->head.runs;
  mutator->head.runs = detached->head.runs;
  detached->head.runs = unused;
  mutator->run_count = detached->run_count;
  mutator->open_runs = detached->open_runs;
  mutator->young = detached->young;
}

neap_mutator *np_roster_join(neap_mutator *mutator) {
  np_roster *roster = roster_of(mutator);
  neap_mutator *detached = roster->detached;
  if (detached) {
    roster->detached = detached->enrolment.next_detached;
    roster->stack_bytes -= detached->enrolment.stack_bytes;
    delist(detached);
    take_over_runs(mutator, detached);
  }
  NP_SET(mutator->state, NP_RESTING);
  mutator->enrolment = (np_enrolment){
      .ran_epoch = mutator->heap->epoch, .roll_calls = roster->roll_calls, .counted = true};
  enlist(mutator);
  if (!detached && (detached = roster->spent))
    roster->spent = detached->enrolment.next_detached;
  return detached;
}

/* For a detached mutator that is in no list. */
static void keep_runs_or_free(neap_mutator *mutator) {
  np_roster *roster = roster_of(mutator);
  if (!mutator->young.first) {
    roster->stack_bytes -= mutator->enrolment.stack_bytes;
    mutator->enrolment.next_detached = roster->spent;
    if (mutator->heap->world.halter)
      roster->spent = mutator;
    else
      np_mutator_free(mutator);
    return;
  }
  mutator->enrolment.next_detached = roster->detached;
  roster->detached = mutator;
  enlist(mutator);
}

void np_roster_stand_down(neap_mutator *mutator) {
  np_roster *roster = roster_of(mutator);
  np_enrolment *place = &mutator->enrolment;
  delist(mutator);
  NP_SUB(roster->awake_count, 1);
  place->counted = np_is_detached(mutator);
  place->stack_bytes =
      LEAST_STACK_BYTES + (np_is_detached(mutator) ? 0 : np_roots_weigh_c_stacks(mutator));
  roster->stack_bytes += place->stack_bytes;
  if (np_is_detached(mutator))
    keep_runs_or_free(mutator);
  else
    enlist(mutator);
}

void np_roster_count(np_roster *roster) {
  NP_EACH_IN(roster, NP_RECENT, mutator) {
    if (mutator->enrolment.counted)
      break;
    np_mutator_count_runs(mutator);
    mutator->enrolment.counted = true;
  }
  NP_SET(roster->has_uncounted, false);
}

/* ---- Duties ---- */

static bool owes_snapshot(const neap_mutator *mutator) {
  return mutator->enrolment.ran_epoch != 0 && mutator->enrolment.ran_epoch != mutator->heap->epoch;
}

static bool owes_roll_call(const neap_mutator *mutator) {
  return mutator->enrolment.roll_calls != roster_of(mutator)->roll_calls &&
         !np_is_detached(mutator);
}

/* What this reads changes only in a pause, and none begins until it is done. */
static void perform(neap_mutator *mutator, bool snapshot) {
  const np_roster *roster = roster_of(mutator);
  np_step(NP_STEP_DUTY);
  if (snapshot)
    roster->snapshot.perform(roster->snapshot.context, mutator);
  np_mutator_count_runs(mutator);
  if (owes_roll_call(mutator))
    roster->roll_call.perform(roster->roll_call.context, mutator);
}

static void discharge(neap_mutator *mutator) {
  np_enrolment *place = &mutator->enrolment;
  place->ran_epoch = owes_snapshot(mutator) ? 0 : place->ran_epoch;
  place->roll_calls = roster_of(mutator)->roll_calls;
  place->counted = true;
}

/* For one whose duties another thread has done. */
static void release(neap_mutator *mutator) {
  bool was_closed = owes_snapshot(mutator);
  discharge(mutator);
  delist(mutator);
  if (np_is_detached(mutator) && was_closed)
    keep_runs_or_free(mutator);
  else
    enlist(mutator);
}

static void unlock_and_tell(np_world *world) NP_UNLOCKS(np_world_lock) {
  NP_ADD(world->roster.services, 1);
  np_unlock_world(world);
  np_wake_all(&world->roster.served);
}

void np_roster_await_service(neap_heap *heap) {
  np_world *world = &heap->world;
  uint64_t seen = NP_GET(world->roster.services);
  np_unlock_world(world);
  np_linger(heap, &world->roster.services, seen);
  np_lock_world(world);
  if (NP_GET(world->roster.services) == seen)
    np_wait(&world->roster.served, &world->lock, NP_NEVER);
}

void np_roster_claim(neap_mutator *mutator) {
  np_enrolment *place = &mutator->enrolment;
  if (place->serves_itself || !(owes_snapshot(mutator) || owes_roll_call(mutator)) ||
      np_fault(NP_FAULT_RUN_BEFORE_ROOTS))
    return;
  place->serves_itself = true;
  roster_of(mutator)->self_serving++;
  delist(mutator);
  insert_after(&roster_of(mutator)->lists[NP_IDLE], &place->link);
}

void np_roster_wake(neap_mutator *mutator) {
  np_roster *roster = roster_of(mutator);
  np_enrolment *place = &mutator->enrolment;
  np_roster_claim(mutator);
  delist(mutator);
  insert_after(&roster->lists[NP_AWAKE], &place->link);
  NP_ADD(roster->awake_count, 1);
  roster->stack_bytes -= place->stack_bytes;
  if (!place->serves_itself)
    place->ran_epoch = mutator->heap->epoch;
}

void np_roster_serve_self(neap_mutator *mutator) {
  np_world *world = &mutator->heap->world;
  np_unlock_world(world);
  perform(mutator, owes_snapshot(mutator));
  np_lock_world(world);
  discharge(mutator);
  mutator->enrolment.ran_epoch = mutator->heap->epoch;
  mutator->enrolment.serves_itself = false;
  world->roster.self_serving--;
  NP_ADD(world->roster.services, 1);
  np_wake_all(&world->roster.served);
}

static void recall(neap_heap *heap, np_roster_list list) {
  const np_roster *roster = &heap->world.roster;
  for (neap_mutator *next = np_roster_next(roster, list, NULL), *mutator; (mutator = next);) {
    next = np_roster_next(roster, list, mutator);
    if (mutator->enrolment.serves_itself) /* so it is about to run */
      continue;
    mutator->enrolment.ran_epoch = heap->epoch;
    delist(mutator);
    enlist(mutator);
  }
}

void np_roster_recall_idle(neap_heap *heap) {
  recall(heap, NP_IDLE);
  recall(heap, NP_OWING_ROLL_CALL);
}

void np_roster_declare_snapshot(const np_stopped_world *stopped, np_duty duty) {
  np_roster *roster = &stopped->heap->world.roster;
  roster->snapshot = duty;
  roster->detached = NULL;
  splice(roster, NP_OWING_SNAPSHOT, NP_RECENT);
}

void np_roster_declare_roll_call(const np_stopped_world *stopped, np_duty duty) {
  np_roster *roster = &stopped->heap->world.roster;
  roster->roll_call = duty;
  roster->roll_calls++;
  splice(roster, NP_OWING_ROLL_CALL, NP_RECENT);
  splice(roster, NP_OWING_ROLL_CALL, NP_IDLE);
}

void np_roster_serve_all(const np_stopped_world *stopped, bool has_snapshot) {
  np_roster *roster = &stopped->heap->world.roster;
  splice(roster, NP_OWING_SNAPSHOT, NP_OWING_ROLL_CALL);
  splice(roster, NP_OWING_SNAPSHOT, NP_IDLE);
  np_count_pause_work(stopped, roster->stack_bytes / 8);
  for (neap_mutator *mutator; (mutator = np_roster_next(roster, NP_OWING_SNAPSHOT, NULL));) {
    perform(mutator, has_snapshot);
    release(mutator);
  }
}

void np_roster_serve_now(neap_mutator *mutator) {
  perform(mutator, owes_snapshot(mutator));
  release(mutator);
}

bool np_roster_serve_next(neap_heap *heap, np_roster_list owing) {
  np_world *world = &heap->world;
  np_lock_world(world);
  neap_mutator *mutator = np_roster_next(&world->roster, owing, NULL);
  if (!mutator) {
    while (world->roster.self_serving > 0)
      np_roster_await_service(heap);
    np_unlock_world(world);
    return false;
  }
  /* One that is detached and owes nothing may be taken over as soon as the lock is free. */
  if (owes_snapshot(mutator) || owes_roll_call(mutator)) {
    mutator->enrolment.in_custody = true;
    np_unlock_world(world);
    perform(mutator, owes_snapshot(mutator));
    np_lock_world(world);
    mutator->enrolment.in_custody = false;
  }
  release(mutator);
  unlock_and_tell(world);
  return true;
}

/* ---- The end of the threads, or of the heap ---- */

/* It owes nothing, since a fork waits for the duties. */
static void drop(neap_mutator *mutator, void (*give_up_work)(neap_mutator *)) {
  np_mutator_count_runs(mutator);
  mutator->enrolment.counted = true;
  give_up_work(mutator);
  NP_SET(mutator->state, NP_DETACHED);
  delist(mutator);
  keep_runs_or_free(mutator);
}

void np_roster_drop_others(neap_heap *heap, void (*give_up_work)(neap_mutator *)) {
  np_world *world = &heap->world;
  np_roster *roster = &world->roster;
  for (np_roster_list list = 0; list < NP_ROSTER_LISTS; list++)
    for (neap_mutator *next = np_roster_next(roster, list, NULL), *mutator; (mutator = next);) {
      next = np_roster_next(roster, list, mutator);
      if (np_is_detached(mutator) || np_is_left(mutator) || np_is_callers(mutator))
        continue;
      np_mutator_set_barrier(mutator);
      drop(mutator, give_up_work);
    }
  world->parked = 0;
  world->halted = NULL;
  np_condition_init(&world->resumed);
  np_condition_init(&world->conducted);
  np_condition_init(&roster->served);
}

np_block_list np_roster_dissolve(neap_heap *heap) {
  np_block_list young = {0};
  for (neap_mutator *left; (left = np_roster_next(&heap->world.roster, NP_RECENT, NULL));) {
    np_mutator_close_runs(left);
    np_list_splice(heap->space.blocks, &young, &left->young);
    delist(left);
    np_mutator_free(left);
  }
  return young;
}
