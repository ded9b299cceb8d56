#include "collector/crew.h"

#include "collector/collector.h"
#include "runtime/heap/probes.h"

#include <stdlib.h>

/* A member hands its work back after each slice, so the collector never waits long for it. */
enum { SLICE = 256 * 1024, MOST_BY_DEFAULT = 8 };

static bool mark_a_slice(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_marker marker;
  if (NP_GET(collector->fork_is_waiting))
    return false;
  if (!np_marker_join(&marker, &collector->queues[NP_EDEN], true) &&
      !np_marker_join(&marker, &collector->queues[NP_FULL], true))
    return false;
  NP_ADD(collector->crew.working, 1);
  np_step(NP_STEP_MARK_SLICE);
  np_marker_work(&marker, SLICE);
  np_marker_leave(&marker);
  NP_SUB(collector->crew.working, 1);
  return true;
}

static size_t wanted_members(const neap_heap *heap) {
  uint64_t markers = heap->options.markers;
  if (markers == 0) /* half of the processors are left to the program */
    markers = np_min(np_max(NP_GET(heap->allowance.processors) / 2, 1), MOST_BY_DEFAULT);
  /* Trace callbacks were not written to run on several threads at once. */
  return heap->options.concurrent && !heap->no_barriers ? markers - 1 : 0;
}

static void recruit(np_crew *crew, neap_heap *heap, size_t size) {
  np_crew_dismiss(crew);
  crew->members = calloc(size, sizeof *crew->members);
  for (; crew->members && crew->size < size; crew->size++)
    np_worker_init(&crew->members[crew->size], NP_MARKERS, mark_a_slice, heap);
}

void np_crew_call(np_crew *crew, neap_heap *heap) {
  size_t size = crew->refused ? 0 : wanted_members(heap);
  if (size > crew->size)
    recruit(crew, heap, size);
  size = np_min(size, crew->size);
  if (size == 0 || NP_GET(crew->working) >= size)
    return;
  crew->refused = !np_worker_call(&crew->members[crew->next++ % size]);
  np_note_waking(heap);
}

void np_crew_dismiss(np_crew *crew) {
  while (crew->size > 0)
    np_worker_stop(&crew->members[--crew->size]);
  free(crew->members);
  crew->members = NULL;
}
