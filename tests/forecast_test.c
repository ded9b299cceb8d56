/* A dead ephemeron can be read at once, though finalizers have yet to revive what they will. */
#include "collector/forecast.h"
#include "runtime/heap/heap.h"
#include "tests/support/waiting.h"

typedef struct {
  fixture *f;
  neap_collection collection;
  gate door;
  worker requester;
} held_weak_phase;

static void hold_after_marking(const neap_event *event, void *data) {
  held_weak_phase *held = data;
  np_scope scope = held->collection == NEAP_EDEN ? NP_EDEN : NP_FULL;
  if (event->kind == NEAP_EVENT_PAUSE && np_heap_phase(held->f->heap, scope) == NP_PHASE_CLEAR_WEAK)
    gate_pass(&held->door);
}

static bool request(worker *self) {
  neap_collect(self->mutator, ((held_weak_phase *)self->data)->collection);
  return true;
}

static void *start_and_wait(void *data) {
  held_weak_phase *held = data;
  workers_start(held->f, &held->requester, 1, request, held);
  AWAIT(NULL, held->door.held > 0);
  return NULL;
}

enum { DEAD, DIRECT, IN_ARRAY, IN_STACK, BEHIND_EPHEMERON, KEYS };

/* Each of roots[0..KEYS) is an ephemeron. One dead object with a finalizer leads to all keys but
 * the first, each in another way. */
static void build(fixture *f, void *keys[static KEYS]) {
  void **all = f->roots[KEYS] = new_vector(f, 1000);
  for (size_t i = 0; i < KEYS; i++) {
    store_mortal(f, &all[i], i);
    keys[i] = all[i];
    f->roots[i] = neap_ephemeron_new(f->mutator, keys[i], new_mortal(f, KEYS + i));
  }
  f->roots[KEYS + 1] = neap_ephemeron_new(f->mutator, keys[IN_STACK], keys[BEHIND_EPHEMERON]);
  neap_stack *stack = neap_stack_new(f->mutator, 200);
  neap_stack_resume(f->mutator, stack);
  stack->top += 199;
  *stack->top++ = (uintptr_t)keys[IN_STACK];
  neap_store(f->mutator, &all[500], stack);
  neap_stack_suspend(f->mutator, stack);
  neap_store(f->mutator, &all[999], keys[IN_ARRAY]);
  for (size_t i = 0; i < KEYS; i++)
    neap_store(f->mutator, &all[i], NULL);
  neap_store(f->mutator, &((node *)keys[DIRECT])->other, all);
  assert_true(neap_finalizer_add(f->mutator, keys[DIRECT]));
  f->roots[KEYS] = NULL;
}

static bool is_revivable(const fixture *f, const void *object) {
  const np_space *space = &f->heap->space;
  return np_is_revivable(space, np_cell_of(space, np_offset_of(space, object)));
}

static void check_forecast(fixture *f, neap_collection collection) {
  void *keys[KEYS];
  build(f, keys);
  held_weak_phase held = {.f = f, .collection = collection, .door.shut = true};
  assert_true(neap_subscribe(f->heap, hold_after_marking, &held));
  neap_blocking(f->mutator, start_and_wait, &held);
  assert_null(neap_ephemeron_value(f->mutator, f->roots[DEAD]));
  assert_false(neap_ephemeron_cleared(f->roots[DEAD])); /* so the answer did not wait for that */
  for (size_t i = 0; i < KEYS; i++)
    assert_int_equal(is_revivable(f, keys[i]), i != DEAD);
  held.door.shut = false;
  for (size_t i = DIRECT; i < KEYS; i++)
    assert_true(node_is(neap_ephemeron_value(f->mutator, f->roots[i]), KEYS + i));
  workers_join(&held.requester, 1);
  neap_unsubscribe(f->heap, hold_after_marking, &held);
  assert_true(neap_ephemeron_cleared(f->roots[DEAD]));
  assert_int_equal(f->deaths, 2);
  for (size_t i = DIRECT; i < KEYS; i++)
    assert_false(is_revivable(f, keys[i]));
}

static void an_eden_foresees_just_what_is_revived(void **state) {
  check_forecast(*state, NEAP_EDEN);
}

static void a_full_collection_foresees_just_what_is_revived(void **state) {
  check_forecast(*state, NEAP_FULL);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(an_eden_foresees_just_what_is_revived, "reducer=off"),
      WITH(a_full_collection_foresees_just_what_is_revived, "reducer=off"),
      WITH(a_full_collection_foresees_just_what_is_revived, "reducer=off,verify=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
