#include "tests/support/stepped_cycle.h"

#include "runtime/heap/heap.h"

#include <string.h>

static void hold_after_pause(const neap_event *event, void *data) {
  stepped_cycle *cycle = data;
  if (event->kind != NEAP_EVENT_PAUSE || strcmp(event->detail, "unlink") == 0)
    return;
  size_t pause = ++cycle->pauses;
  AWAIT(NULL, cycle->held_after > pause);
}

static bool request(worker *self) {
  neap_collect(self->mutator, ((const stepped_cycle *)self->data)->collection);
  return true;
}

/* The main thread is blocked throughout, so it is not the one that conducts the pause. */
static void *await_next_pause(void *arg) {
  stepped_cycle *cycle = arg;
  if (++cycle->held_after == 1)
    workers_start(cycle->f, &cycle->requester, 1, request, cycle);
  AWAIT(NULL, cycle->pauses == cycle->held_after);
  return NULL;
}

static void step(stepped_cycle *cycle) {
  neap_blocking(cycle->f->mutator, await_next_pause, cycle);
}

void step_to_marking(stepped_cycle *cycle, fixture *f, neap_collection collection) {
  *cycle = (stepped_cycle){.f = f, .collection = collection};
  assert_true(neap_subscribe(f->heap, hold_after_pause, cycle));
  step(cycle);
}

void step_to_clearing(stepped_cycle *cycle, np_scope scope) {
  step(cycle);
  assert_true(np_heap_phase(cycle->f->heap, scope) == NP_PHASE_CLEAR_WEAK);
}

void step_to_nested_eden(stepped_cycle *cycle) {
  request_collection(cycle->f, NEAP_EDEN);
  step(cycle);
  assert_true(np_heap_logs(cycle->f->heap, NP_FULL) && np_heap_logs(cycle->f->heap, NP_EDEN));
}

void stop_holding(stepped_cycle *cycle) {
  cycle->held_after = SIZE_MAX;
}

void step_to_end(stepped_cycle *cycle) {
  stop_holding(cycle);
  workers_join(&cycle->requester, 1);
  neap_unsubscribe(cycle->f->heap, hold_after_pause, cycle);
}

void step_to(stepped_cycle *cycle, fixture *f, moment when) {
  bool is_eden = when == EDEN_MARKS || when == EDEN_CLEARS;
  step_to_marking(cycle, f, is_eden ? NEAP_EDEN : NEAP_FULL);
  if (when == NESTED_EDEN_MARKS || when == NESTED_EDEN_CLEARS)
    step_to_nested_eden(cycle);
  if (when >= EDEN_CLEARS)
    step_to_clearing(cycle, when == FULL_CLEARS ? NP_FULL : NP_EDEN);
}
