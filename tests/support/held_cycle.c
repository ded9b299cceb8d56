#include "tests/support/held_cycle.h"

#include <string.h>

static void hold_after_pause(const neap_event *event, void *door) {
  if (event->kind == NEAP_EVENT_PAUSE && strcmp(event->detail, "start") == 0)
    gate_pass(door);
}

static bool request(worker *self) {
  const held_cycle *cycle = self->data;
  neap_collect(self->mutator, cycle->collection);
  return true;
}

/* The main thread is blocked throughout, so it is not the one that conducts the pause. */
static void *start_and_wait(void *arg) {
  held_cycle *cycle = arg;
  workers_start(cycle->f, &cycle->requester, 1, request, cycle);
  AWAIT(NULL, cycle->door.held > 0);
  return NULL;
}

void cycle_hold(held_cycle *cycle, fixture *f, neap_collection collection) {
  *cycle = (held_cycle){.f = f, .collection = collection, .door.shut = true};
  uint64_t ended = collections(f);
  assert_true(neap_subscribe(f->heap, hold_after_pause, &cycle->door));
  neap_blocking(f->mutator, start_and_wait, cycle);
  assert_int_equal(collections(f), ended);
}

void cycle_finish(held_cycle *cycle) {
  cycle->door.shut = false;
  workers_join(&cycle->requester, 1);
  neap_unsubscribe(cycle->f->heap, hold_after_pause, &cycle->door);
}
