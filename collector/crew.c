#include "collector/crew.h"

#include "collector/collector.h"
#include "runtime/heap/probes.h"

#include <stdlib.h>

/* A member hands its work back after each slice, so the collector never waits long for it. */
enum { SLICE = 256 * 1024, MOST_BY_DEFAULT = 8 };

/* False, at once, unless the crew is mustered. */
static bool stand_by(np_collector *collector) {
  np_mark_queue *queue = &collector->queues[NP_FULL];
  np_lock(&queue->lock);
  bool mustered = collector->crew.mustered;
  if (mustered &&
      !(np_has_grey(queue) && np_phase_shares_marking(np_heap_phase(queue->heap, queue->scope))))
    np_wait(&queue->changed, &queue->lock, NP_NEVER);
  np_unlock(&queue->lock);
  return mustered;
}

void np_crew_init(np_crew *crew) {
  np_mutex_init(&crew->lock);
  np_condition_init(&crew->pass_ended);
}

/* False if there was none. */
static bool visit_a_stretch(np_crew *crew, neap_heap *heap, bool is_member) {
  np_stretch stretch;
  np_lock(&crew->lock);
  np_pass *pass = NP_GET(crew->pass);
  bool claimed = pass && np_pass_claim(pass, heap, &stretch);
  crew->visitors += claimed;
  np_unlock(&crew->lock);
  if (!claimed)
    return false;
  NP_ADD(crew->working, is_member);
  uint64_t bytes = pass->visit(heap, stretch, pass->context);
  NP_SUB(crew->working, is_member);
  np_lock(&crew->lock);
  pass->bytes += bytes;
  NP_ADD(crew->stretches, 1);
  NP_ADD(crew->members_stretches, is_member);
  if (--crew->visitors == 0)
    np_wake_all(&crew->pass_ended);
  np_unlock(&crew->lock);
  return true;
}

static bool take_step(neap_heap *heap) {
  np_collector *collector = heap->collector;
  np_marker marker;
  if (NP_GET(collector->crew.pass) && visit_a_stretch(&collector->crew, heap, true))
    return true;
  if (NP_GET(collector->fork_is_waiting))
    return false;
  if (!np_marker_join(&marker, &collector->queues[NP_EDEN], true) &&
      !np_marker_join(&marker, &collector->queues[NP_FULL], true))
    return stand_by(collector);
  NP_ADD(collector->crew.working, 1);
  np_step(NP_STEP_MARK_SLICE);
  np_marker_work(&marker, SLICE);
  np_marker_leave(&marker);
  NP_SUB(collector->crew.working, 1);
  return true;
}

/* With the world stopped, the conductor's processor is to be had as well. */
static size_t wanted_members(const neap_heap *heap, bool stopped) {
  uint64_t markers = heap->options.markers;
  if (markers == 0) /* half of the processors are left to the program */
    markers = np_min(np_max(NP_GET(heap->allowance.processors) / 2 + stopped, 1), MOST_BY_DEFAULT);
  /* Without rounds, nothing keeps trace callbacks from running on several threads at once. */
  bool may_share = !heap->no_barriers || heap->options.track_writes;
  return heap->options.concurrent && may_share ? markers - 1 : 0;
}

static void recruit(np_crew *crew, neap_heap *heap, size_t size) {
  np_crew_dismiss(crew);
  crew->members = calloc(size, sizeof *crew->members);
  for (; crew->members && crew->size < size; crew->size++)
    np_worker_init(&crew->members[crew->size], NP_MARKERS, take_step, heap);
}

void np_crew_call(np_crew *crew, neap_heap *heap) {
  size_t size = crew->refused || (heap->no_barriers && np_world_is_conductor(&heap->world))
                    ? 0
                    : wanted_members(heap, false);
  if (size > crew->size)
    recruit(crew, heap, size);
  size = np_min(size, crew->size);
  if (size == 0 || NP_GET(crew->working) >= size)
    return;
  crew->refused = !np_worker_call(&crew->members[crew->next++ % size]);
  np_note_waking(heap);
}

uint64_t np_crew_pass(neap_heap *heap, np_pass pass) {
  np_crew *crew = &heap->collector->crew;
  np_pass_begin(&pass, heap);
  bool shares = !np_world_is_conductor(&heap->world) && wanted_members(heap, false) > 0;
  if (!shares) {
    for (np_stretch stretch; np_pass_claim(&pass, heap, &stretch);)
      pass.bytes += pass.visit(heap, stretch, pass.context);
    return pass.bytes;
  }
  np_lock(&crew->lock);
  NP_SET(crew->pass, &pass);
  np_unlock(&crew->lock);
  for (size_t done = 0; visit_a_stretch(crew, heap, false); done++)
    if (done > 0)
      np_crew_call(crew, heap);
  np_lock(&crew->lock);
  NP_SET(crew->pass, NULL);
  while (crew->visitors > 0)
    np_wait(&crew->pass_ended, &crew->lock, NP_NEVER);
  np_unlock(&crew->lock);
  return pass.bytes;
}

static void set_mustered(np_crew *crew, neap_heap *heap, bool mustered) {
  np_mark_queue *queue = &heap->collector->queues[NP_FULL];
  np_lock(&queue->lock);
  crew->mustered = mustered;
  np_unlock(&queue->lock);
  np_wake_all(&queue->changed);
}

void np_crew_muster(np_crew *crew, neap_heap *heap) {
  size_t size = crew->refused ? 0 : wanted_members(heap, true);
  if (size > crew->size)
    recruit(crew, heap, size);
  set_mustered(crew, heap, true);
  for (size_t i = 0; i < np_min(size, crew->size) && !crew->refused; i++)
    crew->refused = !np_worker_call(&crew->members[i]);
}

void np_crew_stand_down(np_crew *crew, neap_heap *heap) {
  set_mustered(crew, heap, false);
}

void np_crew_dismiss(np_crew *crew) {
  while (crew->size > 0)
    np_worker_stop(&crew->members[--crew->size]);
  free(crew->members);
  crew->members = NULL;
}
