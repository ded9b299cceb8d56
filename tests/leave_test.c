/* neap_leave and neap_reenter: a mutator that belongs to no thread between a host's calls. */
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/stepped_cycle.h"

static bool collect_in_both_scopes(worker *self) {
  neap_collect(self->mutator, NEAP_EDEN);
  neap_collect(self->mutator, NEAP_FULL);
  return true;
}

/* Like a host, this thread waits with no word to the heap. */
static void collect_elsewhere(fixture *f) {
  worker other;
  workers_start(f, &other, 1, collect_in_both_scopes, NULL);
  thread_join(NULL, other.thread);
  assert_true(other.succeeded);
}

static neap_stack *resume_with_mortal(fixture *f, uint64_t id) {
  neap_stack *stack = neap_stack_new(f->mutator, 1);
  neap_stack_resume(f->mutator, stack);
  uint64_t word = (uintptr_t)new_mortal(f, id);
  *stack->top++ = word;
  return stack;
}

static void handles_and_resumed_stacks_stay_roots_and_locals_do_not(void **state) {
  fixture *f = *state;
  enum { IN_LOCAL, IN_HANDLE, IN_STACK };
  neap_handle *handle = neap_handle_new(f->mutator, new_mortal(f, IN_HANDLE));
  neap_stack *stack = resume_with_mortal(f, IN_STACK);
  node *volatile local = new_mortal(f, IN_LOCAL);
  collect(f, NEAP_FULL);
  assert_alive(f, IN_LOCAL);
  neap_leave(f->mutator);
  collect_elsewhere(f);
  assert_true(neap_reenter(f->mutator));
  assert_non_null(local);
  assert_dead(f, IN_LOCAL);
  assert_int_equal(f->deaths, 1);
  assert_true(node_is(neap_handle_get(handle), IN_HANDLE));
  assert_true(node_is((node *)(uintptr_t)stack->base[0], IN_STACK));
}

static void what_each_call_pushes_survives_until_the_next(void **state) {
  fixture *f = *state;
  enum { CALLS = 5 };
  neap_stack *stack = neap_stack_new(f->mutator, CALLS);
  neap_stack_resume(f->mutator, stack);
  for (size_t id = 0; id < CALLS; id++) {
    uint64_t word = (uintptr_t)new_mortal(f, id);
    *stack->top++ = word;
    neap_leave(f->mutator);
    collect_elsewhere(f);
    collect_elsewhere(f);
    assert_true(neap_reenter(f->mutator));
  }
  assert_int_equal(f->deaths, 0);
}

static void only_the_outermost_reentry_is_told_to_leave(void **state) {
  fixture *f = *state;
  assert_false(neap_reenter(f->mutator));
  neap_leave(f->mutator);
  assert_null(neap_current(f->heap));
  assert_true(neap_reenter(f->mutator));
  assert_ptr_equal(neap_current(f->heap), f->mutator);
  assert_false(neap_reenter(f->mutator));
  assert_ptr_equal(neap_attach(f->heap), f->mutator);
  neap_detach(f->mutator);
  grow(f, 0, 10);
  collect_both(f);
  assert_true(list_is_intact(f->roots[0], 10));
}

static void a_thread_may_take_turns_with_several_mutators_of_one_heap(void **state) {
  fixture *f = *state;
  enum { MACHINES = 3, TURNS = 20, EACH = 500 };
  neap_mutator *machines[MACHINES] = {f->mutator};
  neap_leave(f->mutator);
  for (size_t i = 1; i < MACHINES; i++) {
    machines[i] = neap_attach(f->heap);
    assert_ptr_not_equal(machines[i], machines[i - 1]);
    neap_leave(machines[i]);
  }
  for (size_t turn = 0; turn < TURNS * MACHINES; turn++) {
    size_t i = turn % MACHINES;
    assert_true(neap_reenter(machines[i]));
    assert_int_equal(list_grow(machines[i], f->node_type, &f->roots[i], EACH), EACH);
    if (turn % 7 == 0)
      neap_collect(machines[i], turn % 2 ? NEAP_EDEN : NEAP_FULL);
    neap_leave(machines[i]);
  }
  for (size_t i = 1; i < MACHINES; i++)
    neap_detach(machines[i]);
  assert_true(neap_reenter(f->mutator));
  for (size_t i = 0; i < MACHINES; i++)
    assert_true(list_is_intact(f->roots[i], TURNS * EACH));
}

/* Its mortal has only this thread's C stack to keep it. */
static void *visit_with_a_local(void *data) {
  fixture *f = data;
  bool entered = neap_reenter(f->mutator) && neap_current(f->heap) == f->mutator;
  uint64_t id = f->roots[0] ? ((node *)f->roots[0])->id + 1 : 0;
  node *volatile local = node_new(f->mutator, f->mortal_type, id);
  neap_collect(f->mutator, NEAP_FULL);
  bool survived = f->deaths_of[id] == 0 && node_is(local, id);
  list_grow(f->mutator, f->node_type, &f->roots[0], 1);
  neap_leave(f->mutator);
  return entered && survived ? f : NULL;
}

static void each_thread_that_reenters_is_scanned_and_may_exit_once_it_has_left(void **state) {
  fixture *f = *state;
  enum { VISITS = 6 };
  resume_with_mortal(f, VISITS);
  neap_leave(f->mutator);
  size_t visits = 0;
  while (visits < VISITS && thread_join(NULL, thread_start(visit_with_a_local, f)))
    visits++;
  collect_elsewhere(f);
  assert_true(neap_reenter(f->mutator));
  assert_int_equal(visits, VISITS);
  assert_int_equal(deaths_among(f, 0, VISITS), VISITS);
  assert_alive(f, VISITS);
  assert_true(list_is_intact(f->roots[0], VISITS));
}

static void *attach_and_leave(void *data) {
  fixture *f = data;
  f->mutator = neap_attach(f->heap);
  neap_stack *stack = neap_stack_new(f->mutator, 1);
  neap_stack_resume(f->mutator, stack);
  uint64_t word = (uintptr_t)node_new(f->mutator, f->mortal_type, 0);
  *stack->top++ = word;
  neap_leave(f->mutator);
  return NULL;
}

static void a_mutator_outlives_the_thread_that_attached_it(void **state) {
  fixture *f = *state;
  neap_detach(f->mutator);
  thread_join(NULL, thread_start(attach_and_leave, f));
  collect_elsewhere(f);
  assert_true(neap_reenter(f->mutator));
  collect_both(f);
  assert_alive(f, 0);
}

static void *reenter_and_exit(void *mutator) {
  return neap_reenter(mutator) ? mutator : NULL;
}

static void a_thread_that_exits_without_leaving_is_detached(void **state) {
  fixture *f = *state;
  resume_with_mortal(f, 0);
  neap_leave(f->mutator);
  assert_non_null(thread_join(NULL, thread_start(reenter_and_exit, f->mutator)));
  f->mutator = neap_attach(f->heap);
  collect(f, NEAP_FULL);
  assert_dead(f, 0);
}

static void *detach(void *mutator) {
  neap_detach(mutator);
  return NULL;
}

static void any_thread_may_detach_a_left_mutator_once_for_each_attach(void **state) {
  fixture *f = *state;
  resume_with_mortal(f, 0);
  neap_mutator *left = neap_attach(f->heap);
  neap_leave(left);
  neap_detach(left);
  assert_null(neap_current(f->heap));
  collect_elsewhere(f);
  size_t deaths_while_attached = f->deaths;
  thread_join(NULL, thread_start(detach, left));
  f->mutator = neap_attach(f->heap);
  collect(f, NEAP_FULL);
  assert_int_equal(deaths_while_attached, 0);
  assert_dead(f, 0);
}

static void what_was_overwritten_before_leaving_is_still_marked(void **state) {
  fixture *f = *state;
  for (moment when = EDEN_MARKS; when <= NESTED_EDEN_MARKS; when++) {
    node *holder = f->roots[0] = new_node(f, 0);
    store_mortal(f, &holder->other, when);
    stepped_cycle cycle;
    step_to(&cycle, f, when);
    f->roots[1 + when] = holder->other;
    neap_store(f->mutator, &holder->other, NULL);
    uint64_t ended = collections(f);
    neap_leave(f->mutator);
    stop_holding(&cycle);
    AWAIT(NULL, cycle.requester.done);
    assert_true(neap_reenter(f->mutator));
    step_to_end(&cycle);
    assert_at_least(collections(f), ended + 1);
    assert_int_equal(f->deaths, 0);
  }
}

static void garbage_goes_while_the_host_sleeps(void **state) {
  fixture *f = *state;
  for (size_t i = 0; i < 64; i++) /* a burst, for the reducer to notice the end of */
    f->roots[0] = new_bytes(f, MIB);
  f->roots[0] = NULL;
  neap_leave(f->mutator);
  AWAIT(NULL, stats_of(f).committed_bytes < MIB);
  assert_true(neap_reenter(f->mutator));
  assert_at_least(stats_of(f).reducing_collections, 1);
}

enum { POOL = 3, CALLS_EACH = 3000 };

typedef struct {
  fixture *f;
  pthread_mutex_t lock; /* the host's: one call at a time */
} host;

static void *make_calls(void *data) {
  host *shared = data;
  fixture *f = shared->f;
  for (size_t call = 0; call < CALLS_EACH; call++) {
    pthread_mutex_lock(&shared->lock);
    neap_reenter(f->mutator);
    list_grow(f->mutator, f->node_type, &f->roots[0], 1);
    make_garbage(f->mutator, f->node_type, 30);
    neap_leave(f->mutator);
    pthread_mutex_unlock(&shared->lock);
  }
  return NULL;
}

static void a_pool_of_threads_shares_one_mutator(void **state) {
  fixture *f = *state;
  host shared = {f, PTHREAD_MUTEX_INITIALIZER};
  pthread_t pool[POOL];
  neap_leave(f->mutator);
  for (size_t i = 0; i < POOL; i++)
    pool[i] = thread_start(make_calls, &shared);
  for (size_t i = 0; i < POOL; i++)
    thread_join(NULL, pool[i]);
  assert_true(neap_reenter(f->mutator));
  assert_true(list_is_intact(f->roots[0], POOL * CALLS_EACH));
}

static void reenter_and_finish(void *data) {
  fixture *f = data;
  collect_elsewhere(f);
  assert_true(neap_reenter(f->mutator));
  grow(f, 0, 1000);
  collect_both(f);
  assert_true(list_is_intact(f->roots[0], 2000));
  assert_alive(f, 0);
  fixture_end_heap(f);
}

static void a_left_mutator_goes_on_in_both_sides_of_a_fork(void **state) {
  fixture *f = *state;
  if (is_emulated())
    skip();
  neap_detach(f->mutator);
  thread_join(NULL, thread_start(attach_and_leave, f));
  assert_true(neap_reenter(f->mutator));
  grow(f, 0, 1000);
  neap_leave(f->mutator);
  assert_child_succeeds(reenter_and_finish, f);
  reenter_and_finish(f);
}

#define SCANNED_BOTH_WAYS(test, text) SCANNED(test, text), SCANNED(test, "concurrent=off," text)

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      SCANNED_BOTH_WAYS(handles_and_resumed_stacks_stay_roots_and_locals_do_not, ""),
      SCANNED(handles_and_resumed_stacks_stay_roots_and_locals_do_not, "verify=on"),
      SCANNED(handles_and_resumed_stacks_stay_roots_and_locals_do_not, "shared-stacks=on"),
      EVERY_MODE(what_each_call_pushes_survives_until_the_next),
      BOTH_WAYS(only_the_outermost_reentry_is_told_to_leave, ""),
      EVERY_MODE(a_thread_may_take_turns_with_several_mutators_of_one_heap),
      SCANNED_BOTH_WAYS(each_thread_that_reenters_is_scanned_and_may_exit_once_it_has_left, ""),
      BOTH_WAYS(a_mutator_outlives_the_thread_that_attached_it, "verify=on"),
      BOTH_WAYS(a_thread_that_exits_without_leaving_is_detached, ""),
      BOTH_WAYS(any_thread_may_detach_a_left_mutator_once_for_each_attach, ""),
      PLAIN_AND_VERIFIED(what_was_overwritten_before_leaving_is_still_marked),
      WITH(garbage_goes_while_the_host_sleeps, ""),
      SCANNED_BOTH_WAYS(a_pool_of_threads_shares_one_mutator, ""),
      SCANNED(a_pool_of_threads_shares_one_mutator, "continuous=on"),
      BOTH_WAYS(a_left_mutator_goes_on_in_both_sides_of_a_fork, "verify=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
