/* fork works at any moment of a cycle, from any attached thread. */
/* wraps: gnu_get_libc_version */
#include "runtime/heap/heap.h"
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/sleepers.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { KEPT = 2000 };

static void go_on_in_child(void *data) {
  fixture *f = data;
  f->mutator = neap_current(f->heap);
  assert_true(list_is_intact(f->roots[0], KEPT));
  grow(f, 0, KEPT);
  f->deaths_of[0] = 0;
  new_mortal(f, 0);
  collect(f, NEAP_REDUCE);
  assert_dead(f, 0);
  churn(f, 64 * KIB);
  assert_true(list_is_intact(f->roots[0], 2 * KEPT));
}

static void *wait_for(void *child) {
  return child_wait(*(pid_t *)child) == 0 ? child : NULL;
}

static bool forks_cleanly(fixture *f) {
  pid_t child = child_fork();
  if (child == 0) {
    go_on_in_child(f);
    _exit(0);
  }
  return neap_blocking(neap_current(f->heap), wait_for, &child) != NULL;
}

static bool allocate_until_stopped(worker *self) {
  fixture *f = self->f;
  void **root = &f->roots[1 + self->index];
  while (!self->stop) {
    *root = NULL;
    neap_handle *handle = neap_handle_new(self->mutator, neap_weak_new(self->mutator, NULL));
    if (list_grow(self->mutator, f->node_type, root, 200) != 200 ||
        !make_garbage(self->mutator, f->mortal_type, 200) || !list_is_intact(*root, 200))
      return false;
    cell_size_at(f, *root);
    neap_handle_free(self->mutator, handle);
    relax(self->mutator); /* leaves a core for the children */
  }
  return true;
}

static void fork_beside_threads(fixture *f, size_t forks) {
  grow(f, 0, KEPT);
  worker workers[2];
  workers_start(f, workers, LENGTH(workers), allocate_until_stopped, NULL);
  size_t clean = 0;
  while (clean < forks && forks_cleanly(f))
    clean++;
  workers_join(workers, LENGTH(workers));
  assert_int_equal(clean, forks);
  assert_true(list_is_intact(f->roots[0], KEPT));
}

static void a_thousand_forks_beside_allocating_threads_all_finish(void **state) {
  fork_beside_threads(*state, 1000);
}

static void forks_finish_in_other_modes(void **state) {
  fork_beside_threads(*state, 40);
}

static void *keep_reading_limits(void *data) {
  worker *self = data;
  while (!self->stop)
    np_allowance_stretch(self->f->heap, 0);
  return self;
}

static bool read_limits_blocked(worker *self) {
  return neap_blocking(self->mutator, keep_reading_limits, self) != NULL;
}

/* A thread whose allocation was refused takes that lock while it is blocked. */
static void a_fork_beside_a_look_at_the_limits_leaves_no_lock_held(void **state) {
  fixture *f = *state;
  grow(f, 0, KEPT);
  worker reader;
  workers_start(f, &reader, 1, read_limits_blocked, NULL);
  for (size_t i = 0; i < 30; i++)
    assert_true(forks_cleanly(f));
  workers_join(&reader, 1);
}

static bool fork_repeatedly(worker *self) {
  bool clean = true;
  for (size_t i = 0; clean && i < 20; i++)
    clean = forks_cleanly(self->f);
  return clean;
}

static void several_threads_may_fork_at_once(void **state) {
  fixture *f = *state;
  grow(f, 0, KEPT);
  worker workers[3];
  workers_start(f, workers, LENGTH(workers), fork_repeatedly, NULL);
  workers_join(workers, LENGTH(workers));
}

static void *create_and_destroy(void *failed) {
  neap_heap *heap = neap_heap_create(NULL, NULL);
  neap_heap_destroy(heap);
  return heap ? NULL : failed;
}

static bool spawn_isolates(worker *self) {
  while (!self->stop)
    if (neap_blocking(self->mutator, create_and_destroy, self))
      return false;
  return true;
}

static void other_heaps_may_come_and_go_during_a_fork(void **state) {
  worker spawner;
  workers_start(*state, &spawner, 1, spawn_isolates, NULL);
  fork_beside_threads(*state, 60);
  workers_join(&spawner, 1);
}

static void close_in_child(void *f) {
  fixture_close(f);
}

static void live_a_whole_life(void *data) {
  fixture *f = data;
  go_on_in_child(f);
  churn_through(f, 3);
  assert_child_succeeds(close_in_child, f);
  fixture_close(f);
}

static void the_child_collects_unasked_forks_again_and_destroys_the_heap(void **state) {
  fixture *f = *state;
  grow(f, 0, KEPT);
  worker other;
  workers_start(f, &other, 1, allocate_until_stopped, NULL);
  AWAIT(f->mutator, stats_of(f).allocated_bytes > 2 * KEPT * sizeof(node));
  assert_child_succeeds(live_a_whole_life, f);
  workers_join(&other, 1);
  assert_alive(f, 0); /* that one was the child's */
  collect_both(f);
  assert_true(list_is_intact(f->roots[0], KEPT));
}

static void *enter_and_go_on(void *f) {
  go_on_in_child(f);
  return NULL;
}

static void enter_in_child(void *data) {
  fixture *f = data;
  neap_enter(f->mutator, enter_and_go_on, f);
}

static void *fork_blocked(void *f) {
  assert_child_succeeds(enter_in_child, f);
  return NULL;
}

static void attach_in_child(void *data) {
  fixture *f = data;
  assert_non_null(neap_attach(f->heap));
  go_on_in_child(f);
}

static void a_thread_may_fork_while_blocked_or_detached(void **state) {
  fixture *f = *state;
  grow(f, 0, KEPT);
  neap_blocking(f->mutator, fork_blocked, f);
  neap_detach(f->mutator);
  f->mutator = NULL;
  assert_child_succeeds(attach_in_child, f);
}

static int poll_queue(fixture *f) {
  return poll(&(struct pollfd){neap_finalizer_fd(f->heap), POLLIN, 0}, 1, 0);
}

static void drain_in_child(void *data) {
  fixture *f = data;
  assert_int_equal(poll_queue(f), 1);
  assert_true(node_is(neap_finalizer_next(f->mutator), 3));
  assert_int_equal(poll_queue(f), 0);
}

static void the_child_has_a_finalizer_descriptor_of_its_own(void **state) {
  fixture *f = *state;
  assert_int_equal(poll_queue(f), 0);
  assert_true(neap_finalizer_add(f->mutator, new_node(f, 3)));
  collect(f, NEAP_FULL);
  assert_child_succeeds(drain_in_child, f);
  drain_in_child(f);
}

static void count_threads_then_use_the_heap(void *data) {
  fixture *f = data;
  assert_int_equal(thread_count(), 1);
  assert_true(forks_cleanly(f));
  assert_true(list_is_intact(f->roots[0], KEPT));
  assert_int_equal(thread_count(), 1);
  churn_through(f, 2);
  assert_at_least(thread_count(), 2);
}

static void the_child_has_one_thread_until_it_uses_the_heap(void **state) {
  fixture *f = *state;
  skip_if_instrumented();
  grow(f, 0, KEPT);
  assert_true(make_garbage(f->mutator, f->mortal_type, 100000));
  neap_memory_pressure(f->heap);
  assert_child_succeeds(count_threads_then_use_the_heap, f);
}

/* Plays glibc 2.35, whose fork takes a lock before it runs any handler. */
static _Atomic bool old_glibc;
static pthread_mutex_t handlers_lock = PTHREAD_MUTEX_INITIALIZER;

const char *__real_gnu_get_libc_version(void);
const char *__wrap_gnu_get_libc_version(void);
const char *__wrap_gnu_get_libc_version(void) {
  return old_glibc ? "2.35" : __real_gnu_get_libc_version();
}

static void *wait_for_handlers_lock(void *arrived) {
  *(_Atomic bool *)arrived = true;
  pthread_mutex_lock(&handlers_lock);
  pthread_mutex_unlock(&handlers_lock);
  return NULL;
}

static bool fork_second(worker *self) {
  return !wait_for_handlers_lock(self->data);
}

static bool fork_second_while_blocked(worker *self) {
  return !neap_blocking(self->mutator, wait_for_handlers_lock, self->data);
}

static void fork_first(fixture *f, bool (*second)(worker *)) {
  old_glibc = true;
  grow(f, 0, KEPT);
  pthread_mutex_lock(&handlers_lock);
  static _Atomic bool arrived;
  arrived = false;
  worker other;
  workers_start(f, &other, 1, second, &arrived);
  AWAIT(f->mutator, arrived);
  request_collection(f, NEAP_FULL);
  assert_true(forks_cleanly(f));
  pthread_mutex_unlock(&handlers_lock);
  workers_join(&other, 1);
}

static void fork_beside_running_fork(void *f) {
  fork_first(f, fork_second);
}

static void fork_beside_blocked_fork(void *f) {
  fork_first(f, fork_second_while_blocked);
}

static void two_forks_on_old_glibc_end_in_a_message_whose_advice_works(void **state) {
  assert_contains(assert_child_aborts(fork_beside_running_fork, *state), "inside neap_blocking");
  assert_child_succeeds(fork_beside_blocked_fork, *state);
}

enum { LONG_LIST = 1000000, MORTALS = 100, SLEEPERS = 100, NOT_SUSPENDED = 3 };

static void finish_marking_in_child(fixture *f) {
  uint64_t ended = stats_of(f).full_collections;
  collect(f, NEAP_EDEN);
  AWAIT(f->mutator, stats_of(f).full_collections > ended && f->deaths == MORTALS);
  assert_true(list_is_intact(f->roots[0], LONG_LIST));
}

static void count_objects(const neap_census_entry *entry, void *count) {
  *(uint64_t *)count += entry->count;
}

static void take_census_in_child(fixture *f) {
  uint64_t count = 0;
  assert_true(neap_census(f->mutator, count_objects, &count, NULL));
  assert_int_equal(count, LONG_LIST);
}

static void destroy_heap_in_child(fixture *f) {
  fixture_end_heap(f);
  assert_int_equal(f->deaths, MORTALS);
}

/* False if marking ended too soon. */
static bool fork_in_mid_marking(fixture *f, void (*in_child)(fixture *)) {
  f->deaths = 0;
  list_grow(f->mutator, f->mortal_type, &f->roots[1], MORTALS);
  collect(f, NEAP_FULL);
  f->roots[1] = NULL;
  uint64_t ended = stats_of(f).full_collections;
  request_collection(f, NEAP_FULL);
  AWAIT(f->mutator,
        np_heap_phase(f->heap, NP_FULL) == NP_PHASE_MARK || stats_of(f).full_collections > ended);
  pid_t child = child_fork();
  if (child == 0) {
    if (np_heap_phase(f->heap, NP_FULL) != NP_PHASE_MARK)
      _exit(NOT_SUSPENDED);
    in_child(f);
    _exit(0);
  }
  AWAIT(f->mutator, f->deaths == MORTALS);
  int status = child_wait(child);
  assert_true(WIFEXITED(status));
  return WEXITSTATUS(status) != NOT_SUSPENDED;
}

static void a_fork_does_not_wait_for_marking_and_both_sides_finish_it(void **state) {
  fixture *f = *state;
  grow(f, 0, LONG_LIST);
  UNTIL(fork_in_mid_marking(f, finish_marking_in_child)) continue;
  UNTIL(fork_in_mid_marking(f, take_census_in_child)) continue;
  UNTIL(fork_in_mid_marking(f, destroy_heap_in_child)) continue;
  assert_true(list_is_intact(f->roots[0], LONG_LIST));
}

static void use_in_child(void *data) {
  fixture *f = data;
  collect(f, NEAP_FULL);
  assert_alive(f, SLEEPERS - 1);
}

/* It reads the reference after its own roots were taken, and before those of the owner were. */
static void a_child_keeps_what_it_has_read_from_a_thread_that_it_lacks(void **state) {
  fixture *f = *state;
  grow(f, 0, LONG_LIST);
  sleepers *all = sleepers_start(f, SLEEPERS);
  for (size_t i = 0; i < LONG_LIST; i++) /* these come first, and take a while */
    assert_non_null(neap_handle_new(f->mutator, NULL));
  for (size_t round = 0; round < 10; round++) {
    collect(f, NEAP_FULL);
    uint64_t epoch = f->heap->epoch;
    request_collection(f, NEAP_FULL);
    UNTIL(f->heap->epoch != epoch) neap_safepoint(f->mutator);
    f->roots[1] = *sleeper_slot(all, SLEEPERS - 1);
    assert_child_succeeds(use_in_child, f);
    f->roots[1] = NULL;
  }
  sleepers_wake(all);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(a_thousand_forks_beside_allocating_threads_all_finish, "continuous=on"),
      BOTH_WAYS(forks_finish_in_other_modes, "collect-every=500,verify=on"),
      WITH(forks_finish_in_other_modes, "markers=3,continuous=on,generational=off"),
      WITH(other_heaps_may_come_and_go_during_a_fork, ""),
      WITH(a_fork_beside_a_look_at_the_limits_leaves_no_lock_held, ""),
      BOTH_WAYS(several_threads_may_fork_at_once, "continuous=on"),
      BOTH_WAYS(the_child_collects_unasked_forks_again_and_destroys_the_heap, ""),
      BOTH_WAYS(a_thread_may_fork_while_blocked_or_detached, "continuous=on"),
      WITH(a_fork_does_not_wait_for_marking_and_both_sides_finish_it, "reducer=off"),
      WITH(a_fork_does_not_wait_for_marking_and_both_sides_finish_it, "reducer=off,markers=3"),
      SCANNED(a_child_keeps_what_it_has_read_from_a_thread_that_it_lacks, "reducer=off"),
      WITH(the_child_has_one_thread_until_it_uses_the_heap, ""),
      BOTH_WAYS(two_forks_on_old_glibc_end_in_a_message_whose_advice_works, ""),
      WITH(the_child_has_a_finalizer_descriptor_of_its_own, ""),
  };
  if (is_emulated()) {
    print_message("Skipped: qemu-user cannot start threads in a child forked beside threads.\n");
    return 0;
  }
  return RUN_SUITE(tests, argc, argv);
}
