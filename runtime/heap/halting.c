#include "runtime/heap/halting.h"

#include "runtime/heap/heap.h"

void np_halt_running(neap_heap *heap) {
  np_world *world = &heap->world;
  neap_mutator *running = NULL;
  NP_EACH_IN(&world->roster, NP_AWAKE, mutator) {
    mutator->next_halted = running;
    running = mutator;
  }
  neap_mutator *halted = running ? world->halter->halt(running, !world->pause.action) : NULL;
  for (neap_mutator *mutator; (mutator = halted);) {
    halted = mutator->next_halted;
    NP_SET(mutator->state, NP_PARKED);
    np_roster_stand_down(mutator);
    mutator->next_halted = world->halted;
    world->halted = mutator;
  }
}

void np_release_halted(neap_heap *heap) {
  np_world *world = &heap->world;
  bool wanted = NP_GET(world->wanted);
  for (neap_mutator *mutator; (mutator = world->halted);) {
    world->halted = mutator->next_halted;
    np_roster_serve_now(mutator);
    np_roster_wake(mutator);
    np_mutator_set_barrier(mutator);
    NP_SET(mutator->state, wanted ? NP_SUMMONED : NP_RUNNING);
    if (!wanted)
      np_world_disarm(mutator);
    world->stirred = true;
    world->halter->release(mutator);
  }
}
