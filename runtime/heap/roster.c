#include "runtime/heap/roster.h"

#include "runtime/heap/heap.h"

static void take_over_runs(neap_mutator *mutator, neap_mutator *detached) {
  neap_run *unused = mutator->head.runs;
  mutator->head.runs = detached->head.runs;
  detached->head.runs = unused;
  mutator->run_count = detached->run_count;
  mutator->open_runs = detached->open_runs;
  mutator->young = detached->young;
}

void np_roster_join(neap_mutator *mutator) {
  np_world *world = &mutator->heap->world;
  np_lock_world(world);
  neap_mutator *detached = world->detached;
  if (detached) {
    world->detached = detached->next;
    take_over_runs(mutator, detached);
  }
  mutator->state = NP_BLOCKED;
  np_mutator_set_barrier(mutator);
  mutator->next = world->mutators;
  world->mutators = mutator;
  np_unlock_world(world);
  np_mutator_free(detached);
}

/* Returns the mutator, if there is nothing of it to keep. */
static neap_mutator *unlink_mutator(np_world *world, neap_mutator **link) NP_HOLDS(np_world_lock) {
  neap_mutator *mutator = *link;
  *link = mutator->next;
  if (!mutator->young.first)
    return mutator;
  mutator->next = world->detached;
  world->detached = mutator;
  return NULL;
}

void np_roster_leave(neap_mutator *mutator) {
  np_world *world = &mutator->heap->world;
  np_lock_world(world);
  neap_mutator **link = &world->mutators;
  while (*link != mutator)
    link = &(*link)->next;
  neap_mutator *unwanted = unlink_mutator(world, link);
  np_world_stop_running(mutator);
  np_mutator_free(unwanted);
}

uint64_t np_roster_close_runs(neap_heap *heap, np_block_list *young) {
  uint64_t allocating = 0;
  for (neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next) {
    allocating += mutator->young.first != 0;
    np_mutator_close_runs(mutator, young);
  }
  for (neap_mutator *left = heap->world.detached; left && left->young.first; left = left->next) {
    allocating++;
    np_mutator_close_runs(left, young);
  }
  return allocating;
}

void np_roster_prune(neap_heap *heap) {
  np_lock_world(&heap->world);
  neap_mutator **link = &heap->world.detached;
  while (*link && (*link)->young.first)
    link = &(*link)->next;
  neap_mutator *closed = *link;
  *link = NULL;
  np_unlock_world(&heap->world);
  while (closed) {
    neap_mutator *next = closed->next;
    np_mutator_free(closed);
    closed = next;
  }
}

void np_roster_drop_others(neap_heap *heap, void (*give_up_work)(neap_mutator *)) {
  np_world *world = &heap->world;
  for (neap_mutator **link = &world->mutators; *link;) {
    if (pthread_equal((*link)->thread, pthread_self())) {
      (*link)->thread_id = np_thread_id();
      link = &(*link)->next;
    } else {
      give_up_work(*link);
      np_mutator_free(unlink_mutator(world, link));
    }
  }
  world->parked = 0;
  np_condition_init(&world->resumed);
  np_condition_init(&world->conducted);
}
