#include "runtime/heap/halting.h"

#include "runtime/heap/heap.h"

#define SHORTEST_SAMPLE (5 * NP_MILLISECOND)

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

/* Such a thread is asleep as often as not, and then leaves its processor to the collector. */
static void note_dozing(neap_mutator *mutator) {
  uint64_t now_ns = np_now();
  if (now_ns - mutator->halting.at_ns < SHORTEST_SAMPLE)
    return;
  uint64_t cpu_ns = np_cpu_time(NP_GET(mutator->cpu_clock));
  bool dozes = 4 * (cpu_ns - mutator->halting.cpu_ns) < now_ns - mutator->halting.at_ns;
  mutator->halting = (np_halting){now_ns, cpu_ns, dozes};
}

void np_release_halted(neap_heap *heap) {
  np_world *world = &heap->world;
  if (!world->halter)
    return;
  bool wanted = NP_GET(world->wanted);
  if (!wanted)
    world->halter->end_pause();
  for (neap_mutator *mutator; (mutator = world->halted);) {
    world->halted = mutator->next_halted;
    np_roster_serve_now(mutator);
    np_roster_wake(mutator);
    np_mutator_set_barrier(mutator);
    NP_SET(mutator->state, wanted ? NP_SUMMONED : NP_RUNNING);
    if (!wanted)
      np_world_disarm(mutator);
    world->stirred = true;
    note_dozing(mutator);
    world->halter->release(mutator);
  }
}

size_t np_count_dozing(const neap_heap *heap) {
  size_t count = 0;
  if (heap->world.halter)
    NP_EACH_IN(&heap->world.roster, NP_AWAKE, mutator)
      count += mutator->halting.dozes;
  return count;
}
