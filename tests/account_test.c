/* Whatever holds dead memory and however many threads allocate, the heap stays within its bound,
 * every wait ends, and a stall names whom it waited for. */
#include "sweeper/readers.h"
#include "tests/support/gauge.h"
#include "tests/support/process.h"

#include <stdlib.h>
#include <ucontext.h>

#define LIVE (8 * MIB)
#define GARBAGE (128 * MIB) /* over the bound, even for the most threads */
#define RECORD_BYTES KIB
#define BUFFER_BYTES (64 * KIB)

enum { FEW = 8, CROWD = 200, SLOW_STEPS = 4000 };

/* What the workers of one test do between them. */
typedef struct {
  gauge *meter;
  const neap_type *type;
  size_t threads, bytes;
  _Atomic size_t arrived;
  worker workers[CROWD];
} workload;

static workload *prepare(fixture *f, size_t live_bytes) {
  static workload load; /* destructors may use it after the test has returned */
  load = (workload){.meter = gauge_open(f)};
  grow(f, 0, live_bytes / sizeof(node));
  return &load;
}

static void start(workload *load, size_t threads, size_t bytes, bool (*run)(worker *)) {
  load->threads = threads;
  load->bytes = bytes;
  load->arrived = 0;
  workers_start(load->meter->f, load->workers, threads, run, load);
}

static void finish(workload *load) {
  workers_finish(load->workers, load->threads);
}

/* Waits for the other workers, or the first could be done before the last had started. */
static size_t await_share(worker *self) {
  workload *load = self->data;
  load->arrived++;
  AWAIT(self->mutator, load->arrived == load->threads);
  return load->bytes / load->threads;
}

/* ---- Plain garbage ---- */

static bool drop_nodes(worker *self) {
  const workload *load = self->data;
  return gauge_churn(load->meter, self->mutator, await_share(self));
}

static void check_garbage(fixture *f, size_t threads) {
  workload *load = prepare(f, 4 * LIVE);
  start(load, threads, 2 * GARBAGE, drop_nodes);
  finish(load);
  assert_within_bound(load->meter, 4 * LIVE, threads);
  assert_int_equal(load->meter->stalls[DESTRUCTORS], 0);
  assert_int_equal(load->meter->stalls[FINALIZERS], 0);
  assert_int_equal(load->meter->stalls[HEAP_LIMIT], 0);
}

static void one_thread_stays_within_the_bound(void **state) {
  check_garbage(*state, 1);
}

static void eight_threads_stay_within_the_bound(void **state) {
  check_garbage(*state, FEW);
}

static void two_hundred_threads_stay_within_the_bound(void **state) {
  check_garbage(*state, CROWD);
}

static bool drop_large_arrays(worker *self) {
  const workload *load = self->data;
  return gauge_churn_large(load->meter, self->mutator, await_share(self));
}

static void large_arrays_from_many_threads_stay_within_the_bound(void **state) {
  workload *load = prepare(*state, LIVE);
  start(load, FEW, 4 * GARBAGE, drop_large_arrays);
  finish(load);
  assert_within_bound(load->meter, LIVE + FEW * LARGE_ARRAY_BYTES, FEW);
}

static void *attach_for_each_node(void *data) {
  fixture *f = data;
  for (size_t i = 0; i < 100000; i++) {
    neap_mutator *mutator = neap_attach(f->heap);
    if (!mutator || !node_new(mutator, f->node_type, i))
      return NULL;
    neap_detach(mutator);
  }
  return f;
}

static void attaching_for_each_allocation_causes_few_collections(void **state) {
  fixture *f = *state;
  assert_non_null(thread_join(f->mutator, thread_start(attach_for_each_node, f)));
  assert_at_most(collections(f), 3);
  assert_at_most(stats_of(f).committed_bytes, memory_bound(0, 1));
}

/* ---- Destructors, and the memory that they free ---- */

static const neap_type *record_type(fixture *f, void (*destroy)(void *, void *), void *data) {
  return register_type(f,
                       &(neap_type_info){.size = RECORD_BYTES, .destroy = destroy, .data = data});
}

static bool drop_records(worker *self) {
  const workload *load = self->data;
  for (size_t left = await_share(self) / RECORD_BYTES; left > 0; left--) {
    if (!neap_alloc(self->mutator, load->type))
      return false;
    gauge_sample(load->meter);
  }
  return true;
}

static void destroy_slowly(void *object, void *data) {
  (void)object, (void)data;
  compute(SLOW_STEPS);
}

static void slow_destructors_keep_many_threads_within_the_bound(void **state) {
  workload *load = prepare(*state, LIVE);
  load->type = record_type(*state, destroy_slowly, NULL);
  start(load, FEW, GARBAGE, drop_records);
  finish(load);
  assert_within_bound(load->meter, LIVE, FEW);
}

/* Keeps the gate shut until the workers have come to a stop because of it. */
static void finish_after_standstill(workload *load, gate *door, creditor awaited) {
  await_standstill(load->meter, load->workers, load->threads);
  door->shut = false;
  finish(load);
  assert_at_least(load->meter->stalls[awaited], 1);
  assert_within_bound(load->meter, LIVE, load->threads);
}

static void destroy_at_gate(void *object, void *door) {
  (void)object;
  gate_pass(door);
}

static void a_stuck_destructor_stops_allocation_and_is_named(void **state) {
  static gate door;
  door.shut = true;
  workload *load = prepare(*state, LIVE);
  load->type = record_type(*state, destroy_at_gate, &door);
  start(load, FEW, GARBAGE, drop_records);
  finish_after_standstill(load, &door, DESTRUCTORS);
  assert_int_equal(load->meter->stalls[FINALIZERS], 0);
}

static bool make_huge_array(worker *self) {
  return neap_alloc_array(self->mutator, self->f->bytes_type, GARBAGE) != NULL;
}

/* neap_collect would wait for the destructors. */
static void collect_beside_stuck_destructor(fixture *f, size_t times) {
  for (size_t i = 0; i < times; i++) {
    uint64_t before = stats_of(f).full_collections;
    request_collection(f, NEAP_FULL);
    AWAIT_STAT(f, full_collections, before + 1, UINT64_MAX);
  }
}

/* The ceiling rises for an object that is being allocated, whichever collection ended last. */
static void a_huge_array_gets_its_room_though_more_collections_come_first(void **state) {
  fixture *f = *state;
  static gate door;
  door.shut = true;
  workload *load = prepare(f, 0);
  f->roots[0] = new_bytes(f, GARBAGE);
  const neap_type *owner = register_type(
      f, &(neap_type_info){.size = 2 * GARBAGE, .destroy = destroy_at_gate, .data = &door});
  assert_non_null(neap_alloc(f->mutator, owner));
  collect_beside_stuck_destructor(f, 12); /* until the peak is forgotten */
  start(load, 1, 0, make_huge_array);
  await_standstill(load->meter, load->workers, 1);
  collect_beside_stuck_destructor(f, 12);
  door.shut = false;
  finish(load);
}

static gate buffer_door;

static void free_buffer(void *owner, void *heap) {
  gate_pass(&buffer_door);
  neap_external_remove(heap, *(size_t *)owner);
}

static bool drop_buffers(worker *self) {
  const workload *load = self->data;
  neap_handle *current = neap_handle_new(self->mutator, NULL);
  for (size_t left = await_share(self) / BUFFER_BYTES; left > 0; left--) {
    size_t *owner = neap_alloc(self->mutator, load->type);
    if (!owner)
      return false;
    neap_handle_set(self->mutator, current, owner);
    *owner = BUFFER_BYTES;
    neap_external_add(self->mutator, BUFFER_BYTES);
    gauge_sample(load->meter);
  }
  neap_handle_free(self->mutator, current);
  return true;
}

static workload *start_dropping_buffers(fixture *f, size_t threads) {
  workload *load = prepare(f, LIVE);
  load->type = register_type(
      f, &(neap_type_info){.size = sizeof(size_t), .destroy = free_buffer, .data = f->heap});
  start(load, threads, 8 * GARBAGE, drop_buffers);
  return load;
}

static void external_memory_from_many_threads_stays_within_the_bound(void **state) {
  workload *load = start_dropping_buffers(*state, 64);
  finish(load);
  assert_within_bound(load->meter, LIVE + 64 * BUFFER_BYTES, 64);
}

static void external_memory_behind_a_stuck_destructor_stops_allocation(void **state) {
  buffer_door.shut = true;
  finish_after_standstill(start_dropping_buffers(*state, FEW), &buffer_door, DESTRUCTORS);
}

/* ---- Coroutines that are abandoned ---- */

#define STACK_BYTES (256 * KIB)
#define DEPTH (192 * KIB) /* more than is guessed for a new stack */

static gauge *stack_meter; /* a release callback is given no data */
static _Thread_local ucontext_t caller, generator;

static void release_unused_stack(void *stack, size_t bytes) {
  (void)stack;
  stack_meter->stack_bytes -= bytes / 4;
}

/* A stack that never runs is never read, so one does for all. Each counts as a quarter used. */
static bool drop_new_coroutines(worker *self) {
  static char stack[STACK_BYTES];
  for (size_t left = await_share(self) / (STACK_BYTES / 4); left > 0; left--) {
    if (!neap_coroutine_new(self->mutator, stack, sizeof stack, NULL, release_unused_stack))
      return false;
    stack_meter->stack_bytes += STACK_BYTES / 4;
    gauge_sample(stack_meter);
  }
  return true;
}

static void release_deep_stack(void *stack, size_t bytes) {
  (void)bytes;
  free(stack);
  stack_meter->stack_bytes -= DEPTH;
}

static void enter_generator(void *unused) {
  (void)unused;
  swapcontext(&caller, &generator);
}

static void leave_generator(void *unused) {
  (void)unused;
  swapcontext(&generator, &caller);
}

static void yield_from_deep_down(void) {
  char frames[DEPTH];
  stack_meter->stack_bytes += DEPTH;
  neap_coroutine_switch(neap_current(stack_meter->f->heap), NULL, leave_generator, frames);
}

static bool abandon_generator(neap_mutator *mutator) {
  getcontext(&generator);
  generator.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
  neap_coroutine *coroutine =
      neap_coroutine_new(mutator, generator.uc_stack.ss_sp, STACK_BYTES, NULL, release_deep_stack);
  if (!coroutine)
    return false;
  makecontext(&generator, yield_from_deep_down, 0);
  neap_coroutine_switch(mutator, coroutine, enter_generator, NULL);
  return true;
}

static bool drop_deep_coroutines(worker *self) {
  for (size_t left = await_share(self) / DEPTH; left > 0; left--) {
    if (!abandon_generator(self->mutator))
      return false;
    gauge_sample(stack_meter);
  }
  return true;
}

static void check_stacks(fixture *f, bool (*drop)(worker *)) {
  workload *load = prepare(f, LIVE);
  stack_meter = load->meter;
  start(load, FEW, 4 * GARBAGE, drop);
  finish(load);
  assert_within_bound(load->meter, LIVE + FEW * STACK_BYTES, FEW);
}

static void the_stacks_of_new_coroutines_stay_within_the_bound(void **state) {
  check_stacks(*state, drop_new_coroutines);
}

static void stacks_that_were_suspended_deep_stay_within_the_bound(void **state) {
  skip_if_instrumented();
  check_stacks(*state, drop_deep_coroutines);
}

/* ---- The finalizer queue ---- */

static bool drop_finalizable(const workload *load, neap_mutator *mutator, size_t bytes) {
  for (size_t left = bytes / RECORD_BYTES; left > 0; left--) {
    void *record = neap_alloc(mutator, load->type);
    if (!record || !neap_finalizer_add(mutator, record))
      return false;
    gauge_sample(load->meter);
  }
  return true;
}

static bool fill_queue(worker *self) {
  return drop_finalizable(self->data, self->mutator, await_share(self));
}

static workload *prepare_finalizable(fixture *f) {
  workload *load = prepare(f, LIVE);
  load->type = record_type(f, NULL, NULL);
  return load;
}

static size_t finalize_the_rest(fixture *f) {
  collect(f, NEAP_FULL);
  size_t count = 0;
  while (neap_finalizer_next(f->mutator))
    count++;
  return count;
}

typedef struct {
  size_t quota; /* it stops draining after that many, but stays attached */
  _Atomic size_t looks, finalized;
  worker thread;
} drainer;

static bool drain_slowly(worker *self) {
  drainer *drain = self->data;
  while (!self->stop && drain->finalized < drain->quota) {
    if (neap_finalizer_next(self->mutator)) {
      drain->finalized++;
      compute(SLOW_STEPS);
      neap_safepoint(self->mutator);
    } else {
      relax(self->mutator);
    }
    drain->looks++;
  }
  AWAIT(self->mutator, self->stop);
  return true;
}

static workload *fill_beside_drainer(fixture *f, size_t threads, size_t quota) {
  workload *load = prepare_finalizable(f);
  drainer drain = {.quota = quota};
  workers_start(f, &drain.thread, 1, drain_slowly, &drain);
  AWAIT(f->mutator, drain.looks > 0);
  start(load, threads, GARBAGE, fill_queue);
  finish(load);
  workers_join(&drain.thread, 1);
  assert_int_equal(drain.finalized + finalize_the_rest(f), GARBAGE / RECORD_BYTES);
  return load;
}

static void a_slow_drainer_keeps_one_thread_within_the_bound(void **state) {
  assert_within_bound(fill_beside_drainer(*state, 1, SIZE_MAX)->meter, LIVE, 2);
}

static void a_slow_drainer_keeps_many_threads_within_the_bound(void **state) {
  assert_within_bound(fill_beside_drainer(*state, FEW, SIZE_MAX)->meter, LIVE, FEW + 1);
}

static void a_drainer_that_stops_is_named_and_hangs_nobody(void **state) {
  const workload *load = fill_beside_drainer(*state, FEW, 1000);
  assert_at_least(load->meter->stalls[FINALIZERS], 1);
}

static void a_queue_that_nobody_drains_is_not_waited_for(void **state) {
  workload *load = prepare_finalizable(*state);
  start(load, FEW, GARBAGE, fill_queue);
  finish(load);
  assert_int_equal(load->meter->stalls[FINALIZERS], 0);
  assert_int_equal(finalize_the_rest(*state), GARBAGE / RECORD_BYTES);
}

static void a_thread_that_drains_the_queue_never_waits_for_itself(void **state) {
  fixture *f = *state;
  workload *load = prepare_finalizable(f);
  assert_null(neap_finalizer_next(f->mutator));
  start(load, 1, 16 * MIB, drop_nodes); /* with only one thread, no queue is ever waited for */
  finish(load);
  for (size_t round = 0; round < 2; round++) {
    assert_true(drop_finalizable(load, f->mutator, GARBAGE / 2));
    assert_int_equal(finalize_the_rest(f), GARBAGE / 2 / RECORD_BYTES);
  }
  assert_int_equal(load->meter->stalls[FINALIZERS], 0);
}

/* ---- The other creditors. For the collector, see holdouts_test.c ---- */

static gate reader_door;

/* As if descheduled at the start of neap_inspect, where it holds up every grace period. */
static void *look_up_at_gate(void *heap) {
  unsigned phase = np_lookup_begin(heap);
  gate_pass(&reader_door);
  np_lookup_end(heap, phase);
  return NULL;
}

static void a_stuck_reader_stops_allocation_and_the_sweeper_is_named(void **state) {
  fixture *f = *state;
  workload *load = prepare(f, LIVE);
  reader_door = (gate){.shut = true};
  pthread_t reader = thread_start(look_up_at_gate, f->heap);
  AWAIT(f->mutator, reader_door.held > 0);
  start(load, FEW, GARBAGE, drop_large_arrays);
  await_standstill(load->meter, load->workers, FEW);
  reader_door.shut = false;
  thread_join(f->mutator, reader);
  finish(load);
  assert_at_least(load->meter->stalls[SWEEPER], 1);
  assert_within_bound(load->meter, LIVE + FEW * LARGE_ARRAY_BYTES, FEW);
}

static void a_stall_at_the_limit_names_the_limit(void **state) {
  fixture *f = *state;
  const workload *load = prepare(f, LIVE);
  assert_int_equal(load->meter->stalls[HEAP_LIMIT], 0);
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, stats_of(f).limit_bytes - LIVE / 2));
  assert_at_least(load->meter->stalls[HEAP_LIMIT], 1);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(one_thread_stays_within_the_bound, ""),
      BOTH_WAYS(eight_threads_stay_within_the_bound, ""),
      WITH(eight_threads_stay_within_the_bound, "generational=off"),
      BOTH_WAYS(two_hundred_threads_stay_within_the_bound, ""),
      BOTH_WAYS(large_arrays_from_many_threads_stay_within_the_bound, ""),
      BOTH_WAYS(attaching_for_each_allocation_causes_few_collections, "reducer=off"),
      WITH(slow_destructors_keep_many_threads_within_the_bound, ""),
      WITH(a_stuck_destructor_stops_allocation_and_is_named, ""),
      WITH(a_huge_array_gets_its_room_though_more_collections_come_first, ""),
      BOTH_WAYS(external_memory_from_many_threads_stays_within_the_bound, ""),
      WITH(external_memory_behind_a_stuck_destructor_stops_allocation, ""),
      BOTH_WAYS(the_stacks_of_new_coroutines_stay_within_the_bound, ""),
      BOTH_WAYS(stacks_that_were_suspended_deep_stay_within_the_bound, ""),
      WITH(a_slow_drainer_keeps_one_thread_within_the_bound, ""),
      BOTH_WAYS(a_slow_drainer_keeps_many_threads_within_the_bound, ""),
      BOTH_WAYS(a_drainer_that_stops_is_named_and_hangs_nobody, ""),
      BOTH_WAYS(a_queue_that_nobody_drains_is_not_waited_for, ""),
      BOTH_WAYS(a_thread_that_drains_the_queue_never_waits_for_itself, ""),
      WITH(a_stuck_reader_stops_allocation_and_the_sweeper_is_named, ""),
      BOTH_WAYS(a_stall_at_the_limit_names_the_limit, "heap-limit=32M"),
  };
  return RUN_SUITE(tests, argc, argv);
}
