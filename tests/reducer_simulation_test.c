/* The reducer, watching a model of a program through simulated hours. Times are simulated ms. */
#include "collector/reducer.h"
#include "runtime/os/clock.h"
#include "tests/support/suite.h"
#include "tsan/support/random.h"

#define SECOND UINT64_C(1000)
#define HOUR (3600 * SECOND)
#define STEP 10
#define PROMPTLY (3 * SECOND)

/* Every `period` the program runs for `cpu` and allocates `bytes`. A zeroed one never runs. */
typedef struct {
  uint64_t period, bytes, cpu;
  uint64_t full_period; /* between the full collections that it asks for */
} behaviour;

static const behaviour silent = {0};
static const behaviour bursting = {STEP, 6 * MIB, STEP, 200};

typedef struct {
  np_reducer reducer;
  np_reducer_sample sample;
  uint64_t now, next_look_ns, live, cost;
  /* Results. */
  uint64_t looks, reductions, checks;
} model;

static model model_with(uint64_t live, uint64_t cost) {
  return (model){.reducer = np_reducer_new(0), .live = live, .cost = cost};
}

static void look(model *heap) {
  np_reducer_decision decision = np_reducer_look(&heap->reducer, heap->sample);
  assert_true(decision.next_look_ns > heap->sample.now_ns);
  assert_true(decision.utilisation > 0 && decision.utilisation <= 1); /* never 0/0 */
  heap->next_look_ns = decision.next_look_ns;
  heap->looks++;
  if (decision.action == NP_LEAVE_ALONE)
    return;
  assert_non_null(decision.reason);
  heap->sample.full_collections++;
  if (decision.action == NP_CHECK_WITH_FULL) {
    heap->checks++;
    return;
  }
  heap->reductions++;
  heap->sample.stirred = false;
  np_reducer_reduced(&heap->reducer, heap->sample.now_ns, heap->sample.charged, heap->live,
                     heap->cost * NP_MILLISECOND);
}

static void step(model *heap, behaviour program) {
  np_reducer_sample *sample = &heap->sample;
  heap->now += STEP;
  sample->now_ns = heap->now * NP_MILLISECOND;
  bool runs = program.period && heap->now % program.period == 0;
  bool collects = program.full_period && heap->now % program.full_period == 0;
  if (runs || collects) {
    sample->charged += runs ? program.bytes : 0;
    sample->mutator_cpu_ns += runs ? program.cpu * NP_MILLISECOND : 0;
    sample->full_collections += collects;
    if (collects)
      heap->reducer.cost_ns = heap->cost * NP_MILLISECOND;
    sample->stirred = true;
    if (heap->next_look_ns == NP_NEVER)
      heap->next_look_ns = 0;
    if (collects && heap->next_look_ns > sample->now_ns + NP_REDUCER_TICK_NS)
      heap->next_look_ns = sample->now_ns + NP_REDUCER_TICK_NS;
  }
  if (sample->now_ns >= heap->next_look_ns)
    look(heap);
}

static void run_for(model *heap, behaviour program, uint64_t time) {
  for (uint64_t end = heap->now + time; heap->now < end;)
    step(heap, program);
}

static uint64_t time_to_reduce(model *heap, behaviour program) {
  uint64_t start = heap->now;
  for (uint64_t before = heap->reductions; heap->reductions == before && heap->now < start + HOUR;)
    step(heap, program);
  return heap->now - start;
}

/* Each burst ends at another point in the reducer's window, and comes after a long idle period. */
static void check_idle_after_each_burst(behaviour idle) {
  model heap = model_with(MIB, 2);
  for (uint64_t burst = 0; burst < 30; burst++) {
    run_for(&heap, bursting, SECOND + burst * 70);
    assert_at_most(time_to_reduce(&heap, idle), PROMPTLY);
    run_for(&heap, idle, burst % 2 ? 600 * SECOND : burst * 330);
  }
}

static void a_rate_of_exactly_zero_is_low(void **state) {
  (void)state;
  check_idle_after_each_burst(silent);
}

static void a_timer_that_allocates_nothing_is_idle(void **state) {
  (void)state;
  check_idle_after_each_burst((behaviour){.period = 2 * SECOND, .cpu = 1});
}

static void a_trickle_of_garbage_is_idle(void **state) {
  (void)state;
  check_idle_after_each_burst((behaviour){.period = 100, .bytes = 64 * KIB, .cpu = 1});
}

static void occasional_external_buffers_are_idle(void **state) {
  (void)state;
  check_idle_after_each_burst((behaviour){.period = SECOND, .bytes = 8 * MIB, .cpu = 5});
}

static void full_collections_do_not_postpone_it(void **state) {
  (void)state;
  check_idle_after_each_burst((behaviour){.full_period = 500});
}

static void a_burst_that_was_never_sampled_is_reduced_too(void **state) {
  (void)state;
  model heap = model_with(MIB, 2);
  for (size_t burst = 0; burst < 2; burst++) {
    step(&heap, (behaviour){STEP, 600 * MIB, STEP, STEP});
    assert_at_most(time_to_reduce(&heap, silent), PROMPTLY);
    run_for(&heap, silent, HOUR);
  }
}

static void a_busy_program_is_never_reduced(void **state) {
  (void)state;
  static const behaviour busy[] = {
      {STEP, 6 * MIB, STEP, 0}, /* allocating */
      {STEP, 0, STEP, 0},       /* only computing */
      {100, 10 * MIB, 10, 0},   /* mostly waiting, but allocating fast */
      {500, 200 * MIB, 200, 0}, /* in bursts */
  };
  for (size_t i = 0; i < LENGTH(busy); i++) {
    model heap = model_with(100 * MIB, 100);
    run_for(&heap, busy[i], 2 * HOUR);
    assert_int_equal(heap.reductions, 0);
  }
}

static void nor_is_a_jittery_one(void **state) {
  (void)state;
  uint64_t random = 5;
  model heap = model_with(100 * MIB, 100);
  while (heap.now < 3 * HOUR) {
    run_for(&heap, (behaviour){STEP, random_below(&random, 8 * MIB), STEP, 0},
            400 + random_below(&random, SECOND));
    run_for(&heap, silent, random_below(&random, 400));
  }
  assert_int_equal(heap.reductions, 0);
}

static void the_watchdog_finds_data_that_is_dropped_late(void **state) {
  (void)state;
  static const behaviour idle[] = {{.period = 2 * SECOND}, {.full_period = 500}};
  for (size_t i = 0; i < LENGTH(idle); i++) {
    model heap = model_with(600 * MIB, 200);
    run_for(&heap, bursting, SECOND);
    for (size_t round = 0; round < 100; round++)
      assert_at_most(time_to_reduce(&heap, idle[i]), 30 * SECOND);
  }
}

static void the_watchdog_spends_at_most_a_hundredth_of_a_core(void **state) {
  (void)state;
  static const behaviour programs[] = {{100, 64 * KIB, 1, 0}, {STEP, 0, STEP, 0}};
  for (size_t i = 0; i < LENGTH(programs); i++)
    for (uint64_t cost = 1; cost <= 10 * SECOND; cost *= 10) {
      model heap = model_with(cost * MIB, cost);
      run_for(&heap, bursting, SECOND);
      run_for(&heap, programs[i], 2 * HOUR);
      /* The first reduction is for the burst, and not the watchdog's. */
      assert_in_range((heap.reductions + heap.checks - 1) * cost, 1, 2 * HOUR / 100);
    }
}

static void it_does_not_wake_until_a_mutator_has_run(void **state) {
  (void)state;
  model heap = model_with(MIB, 2);
  run_for(&heap, silent, HOUR);
  assert_at_most(heap.looks, 1);
  run_for(&heap, bursting, SECOND);
  run_for(&heap, silent, 2 * PROMPTLY);
  uint64_t looks = heap.looks;
  run_for(&heap, silent, 10 * HOUR);
  assert_int_equal(heap.looks, looks);
  assert_int_equal(heap.reductions, 1);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_rate_of_exactly_zero_is_low),
      cmocka_unit_test(a_timer_that_allocates_nothing_is_idle),
      cmocka_unit_test(a_trickle_of_garbage_is_idle),
      cmocka_unit_test(occasional_external_buffers_are_idle),
      cmocka_unit_test(full_collections_do_not_postpone_it),
      cmocka_unit_test(a_burst_that_was_never_sampled_is_reduced_too),
      cmocka_unit_test(a_busy_program_is_never_reduced),
      cmocka_unit_test(nor_is_a_jittery_one),
      cmocka_unit_test(the_watchdog_finds_data_that_is_dropped_late),
      cmocka_unit_test(the_watchdog_spends_at_most_a_hundredth_of_a_core),
      cmocka_unit_test(it_does_not_wake_until_a_mutator_has_run),
  };
  return RUN_SUITE(tests, argc, argv);
}
