/* Native coroutines: their stacks are roots while they run, and objects while they do not. */
#include "tests/support/held_cycle.h"

#include <stdlib.h>
#include <ucontext.h>

#define STACK_BYTES (64 * KIB)

typedef struct fiber {
  fixture *f;
  neap_mutator *mutator; /* of the thread that is running it */
  neap_coroutine *coroutine;
  void (*body)(struct fiber *self);
  uint64_t id;
  bool intact;
  ucontext_t context, caller;
  _Alignas(16) char stack[STACK_BYTES];
} fiber;

static _Atomic size_t releases;
static fiber *starting;

static void release_fiber(void *stack, size_t bytes) {
  releases += bytes == STACK_BYTES;
  free((char *)stack - offsetof(fiber, stack));
}

static void swap_in(void *data) {
  fiber *self = data;
  swapcontext(&self->caller, &self->context);
}

static void swap_out(void *data) {
  fiber *self = data;
  swapcontext(&self->context, &self->caller);
}

static void yield(fiber *self) {
  self->mutator = neap_coroutine_switch(self->mutator, NULL, swap_out, self);
}

static void resume(neap_mutator *mutator, fiber *target) {
  neap_coroutine_switch(mutator, target->coroutine, swap_in, target);
}

static void enter_fiber(void) {
  fiber *self = starting;
  self->mutator = neap_current(self->f->heap);
  self->body(self);
  yield(self);
}

/* Leaves the coroutine in `slot`, and runs the body up to its first yield. */
static fiber *spawn(fixture *f, void *slot, void (*body)(fiber *), uint64_t id) {
  fiber *made = starting = malloc(sizeof *made);
  made->f = f;
  made->body = body;
  made->id = id;
  made->intact = false;
  made->coroutine = neap_coroutine_new(f->mutator, made->stack, STACK_BYTES, NULL, release_fiber);
  assert_non_null(made->coroutine);
  neap_store(f->mutator, slot, made->coroutine);
  getcontext(&made->context);
  made->context.uc_stack = (stack_t){.ss_sp = made->stack, .ss_size = STACK_BYTES};
  made->context.uc_link = NULL;
  makecontext(&made->context, enter_fiber, 0);
  resume(f->mutator, made);
  return made;
}

/* At each turn it swaps the mortal that only it holds for a young one. */
static void hold_a_mortal(fiber *self) {
  self->intact = true;
  for (uint64_t id = self->id;; id += TRACKED_IDS) {
    node *held = node_new(self->mutator, self->f->mortal_type, id);
    yield(self);
    self->intact &= node_is(held, id);
  }
}

static void ten_thousand_suspended_coroutines_lose_nothing(void **state) {
  fixture *f = *state;
  enum { COUNT = 10000 };
  static fiber *fibers[COUNT];
  void **all = f->roots[0] = new_vector(f, COUNT);
  releases = 0;
  for (size_t id = 0; id < COUNT; id++)
    fibers[id] = spawn(f, &all[id], hold_a_mortal, id);
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  for (size_t round = 0; round < 3; round++) {
    for (size_t id = 0; id < COUNT; id++) {
      resume(f->mutator, fibers[id]);
      assert_true(fibers[id]->intact);
    }
    collect(f, NEAP_EDEN);
    churn(f, MIB);
  }
  assert_int_equal(releases, 0);

  for (size_t id = 0; id < COUNT; id++)
    neap_store(f->mutator, &all[id], NULL);
  collect(f, NEAP_FULL);
  assert_at_least(releases, COUNT - 100); /* stale words on a scanned stack may keep a few */
  assert_at_least(f->deaths, 4 * (COUNT - 100));
  fixture_end_heap(f);
  assert_int_equal(releases, COUNT);
}

static void collect_from_inside(fiber *self) {
  node *held = new_mortal(self->f, self->id);
  self->f->roots[0] = NULL;
  collect_both(self->f);
  self->intact = node_is(held, self->id);
  self->f->roots[0] = self->coroutine;
}

static void a_running_coroutine_and_the_stack_under_it_are_roots(void **state) {
  fixture *f = *state;
  releases = 0;
  node *local = new_mortal(f, 0);
  assert_true(spawn(f, &f->roots[0], collect_from_inside, 1)->intact);
  assert_int_equal(f->deaths + releases, 0);
  neap_keep_alive(local);
}

static void hand_over(fiber *self) {
  node *volatile held = new_mortal(self->f, self->id);
  yield(self);
  self->f->roots[1] = held;
  held = NULL;
}

static void resuming_during_marking_loses_nothing(void **state) {
  fixture *f = *state;
  fiber *giver = spawn(f, &f->roots[0], hand_over, 0);
  collect(f, NEAP_FULL);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  resume(f->mutator, giver);
  neap_coroutine_finish(f->mutator, giver->coroutine);
  free(giver);
  cycle_finish(&cycle);
  assert_true(node_is(f->roots[1], 0));
  assert_alive(f, 0);
}

static void a_finished_stack_is_neither_read_nor_released(void **state) {
  fixture *f = *state;
  enum { COUNT = 100 };
  void **all = f->roots[0] = new_vector(f, COUNT);
  releases = 0;
  for (size_t id = 0; id < COUNT; id++) {
    fiber *done = spawn(f, &all[id], hold_a_mortal, id);
    neap_coroutine_finish(f->mutator, done->coroutine);
    free(done);
  }
  collect_both(f);
  assert_at_least(f->deaths, COUNT - 10);
  fixture_end_heap(f);
  assert_int_equal(releases, 0);
}

static void a_coroutine_that_has_not_run_keeps_only_its_object(void **state) {
  fixture *f = *state;
  static void *stack[1024];
  stack[1023] = f->roots[0] = new_mortal(f, 0);
  f->roots[0] = neap_coroutine_new(f->mutator, stack, sizeof stack, new_mortal(f, 1), NULL);
  collect_both(f);
  assert_dead(f, 0);
  assert_alive(f, 1);
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_dead(f, 1);
}

static bool resume_here(worker *self) {
  fiber *target = self->data;
  resume(self->mutator, target);
  return target->mutator == self->mutator && target->intact;
}

static void a_coroutine_may_move_between_threads(void **state) {
  fixture *f = *state;
  fiber *traveller = spawn(f, &f->roots[0], hold_a_mortal, 0);
  for (size_t i = 0; i < 20; i++) {
    worker host;
    workers_start(f, &host, 1, resume_here, traveller);
    workers_join(&host, 1);
    collect(f, (neap_collection)(i % 2));
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      SCANNED(ten_thousand_suspended_coroutines_lose_nothing, ""),
      SCANNED(ten_thousand_suspended_coroutines_lose_nothing, "concurrent=off,verify=on"),
      SCANNED(ten_thousand_suspended_coroutines_lose_nothing, "continuous=on,verify=on"),
      SCANNED(a_running_coroutine_and_the_stack_under_it_are_roots, "verify=on"),
      SCANNED(resuming_during_marking_loses_nothing, ""),
      SCANNED(a_finished_stack_is_neither_read_nor_released, ""),
      WITH(a_coroutine_that_has_not_run_keeps_only_its_object, ""),
      SCANNED(a_coroutine_may_move_between_threads, "verify=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
