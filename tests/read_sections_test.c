/* A thread may use the heap inside neap_inspect's callback, or inside the host's read sections. */
/* wraps: urcu_bp_synchronize_rcu */
#include "tests/support/child.h"
#include "tests/support/waiting.h"

#include <unistd.h>
#include <urcu/urcu-bp.h>

static gate before_grace_period;

void __real_urcu_bp_synchronize_rcu(void);
void __wrap_urcu_bp_synchronize_rcu(void);
void __wrap_urcu_bp_synchronize_rcu(void) {
  gate_pass(&before_grace_period);
  __real_urcu_bp_synchronize_rcu();
}

/* Many times the limit, in blocks that must change type to be of use. */
static void use_up_the_heap_many_times(fixture *f) {
  for (size_t round = 0; round < 10; round++) {
    churn(f, 4 * MIB);
    for (size_t i = 0; i < 5; i++)
      new_bytes(f, MIB + round * 100 * KIB);
  }
  collect(f, NEAP_REDUCE);
}

static void allocate_while_looking(const neap_cell *cell, void *data) {
  fixture *f = data;
  f->roots[0] = NULL;
  use_up_the_heap_many_times(f);
  assert_int_equal(cell->size, MIB);
  assert_in_range(stats_of(f).committed_bytes, MIB, 2 * MIB);
}

static void the_callback_may_allocate_and_keeps_only_its_block(void **state) {
  fixture *f = *state;
  f->roots[0] = new_bytes(f, MIB);
  assert_true(neap_inspect(f->heap, f->roots[0], allocate_while_looking, f));
  collect(f, NEAP_REDUCE);
  assert_int_equal(stats_of(f).committed_bytes, 0);
}

typedef struct {
  fixture *f;
  const void *address;
  _Atomic bool stop;
} profiler;

static void *sample(void *data) {
  profiler *self = data;
  while (!self->stop)
    neap_inspect(self->f->heap, self->address, NULL, NULL);
  return NULL;
}

/* In a child, since the library remembers having seen a read section. */
static void allocate_in_one_long_section(void *data) {
  fixture *f = data;
  urcu_bp_read_lock();
  churn(f, 64 * KIB);
  profiler sampler = {f, new_node(f, 0), false};
  pthread_t threads[] = {thread_start(sample, &sampler), thread_start(sample, &sampler)};
  use_up_the_heap_many_times(f);
  urcu_bp_read_unlock();
  sampler.stop = true;
  for (size_t i = 0; i < LENGTH(threads); i++)
    thread_join(f->mutator, threads[i]);
}

static void a_read_section_may_allocate_beside_profilers(void **state) {
  assert_child_succeeds(allocate_in_one_long_section, *state);
}

static void *read_for_long(void *door) {
  urcu_bp_read_lock();
  gate_pass(door);
  urcu_bp_read_unlock();
  return NULL;
}

static void another_threads_read_section_holds_nothing_up(void **state) {
  fixture *f = *state;
  gate door = {.shut = true};
  pthread_t thread = thread_start(read_for_long, &door);
  AWAIT(f->mutator, door.held > 0);
  use_up_the_heap_many_times(f);
  door.shut = false;
  thread_join(f->mutator, thread);
  assert_int_equal(stats_of(f).committed_bytes, 0);
}

static void enter_a_section_too_late(void *data) {
  fixture *f = data;
  profiler sampler = {f, new_node(f, 0), false};
  before_grace_period.shut = true;
  thread_start(sample, &sampler);
  UNTIL(before_grace_period.held > 0) {
    new_bytes(f, 64 * KIB);
    collect(f, NEAP_EDEN);
  }
  urcu_bp_read_lock();
  before_grace_period.shut = false;
  collect(f, NEAP_REDUCE);
}

static void a_deadlock_with_liburcu_ends_in_a_message(void **state) {
  assert_contains(assert_child_aborts(enter_a_section_too_late, *state), "liburcu read section");
}

static void wait_at_door(const neap_cell *cell, void *door) {
  (void)cell;
  gate_pass(door);
}

typedef struct {
  fixture *f;
  const void *address;
  gate door;
} slow_reader;

static void *look_for_long(void *data) {
  slow_reader *self = data;
  neap_inspect(self->f->heap, self->address, wait_at_door, &self->door);
  return NULL;
}

static void the_limit_does_not_wait_for_another_threads_pin(void **state) {
  fixture *f = *state;
  slow_reader reader = {f, f->roots[0] = new_bytes(f, 100 * KIB), .door.shut = true};
  pthread_t thread = thread_start(look_for_long, &reader);
  AWAIT(f->mutator, reader.door.held > 0);
  f->roots[0] = NULL;
  for (int round = 0; round < 5; round++)
    new_bytes(f, 5 * MIB);
  reader.door.shut = false;
  thread_join(f->mutator, thread);
}

static void *write_once(void *unused) {
  urcu_bp_synchronize_rcu();
  return unused;
}

static void fork_under_a_writer(void *unused) {
  urcu_bp_read_lock();
  UNTIL(false) { /* until the writer is first to the lock */
    thread_start(write_once, unused);
    pid_t child = fork();
    if (child == 0)
      _exit(0);
    child_wait(child);
  }
}

static void so_does_a_fork_that_a_grace_period_is_waiting_for(void **state) {
  assert_contains(assert_child_aborts(fork_under_a_writer, *state), "grace period");
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(the_callback_may_allocate_and_keeps_only_its_block, "heap-limit=8M"),
      BOTH_WAYS(a_read_section_may_allocate_beside_profilers, "heap-limit=8M"),
      BOTH_WAYS(another_threads_read_section_holds_nothing_up, "heap-limit=8M"),
      BOTH_WAYS(the_limit_does_not_wait_for_another_threads_pin, "heap-limit=8M"),
      WITH(a_deadlock_with_liburcu_ends_in_a_message, "reducer=off"),
      WITH(so_does_a_fork_that_a_grace_period_is_waiting_for, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
