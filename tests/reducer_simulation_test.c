/* The reducer, watching a model of a program through simulated hours. Times are simulated ms. */
#include "collector/reducer.h"
#include "runtime/heap/bits.h"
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
  uint64_t full_period;  /* between the full collections that it asks for */
  np_change_set changes; /* what else it does each time, which kills nothing */
} behaviour;

static const behaviour silent = {0};
static const behaviour bursting = {STEP, 6 * MIB, STEP, 200, 0};
static const behaviour bare_timer = {.period = 500};
static const behaviour allocating_timer = {.period = 500, .bytes = 64};
static const behaviour storing_timer = {.period = 500, .changes = 1U << NP_CHANGE_STORE};

typedef struct {
  np_reducer reducer;
  np_reducer_sample sample;
  uint64_t now, next_look_ns, live, cost;
  uint64_t garbage;      /* old bytes that are dead */
  np_change_set changes; /* since the last reduction */
  /* Results. */
  uint64_t looks, reductions, checks;
  double utilisation;
} model;

static model model_with(uint64_t live, uint64_t cost) {
  return (model){.reducer = np_reducer_new(0, false), .live = live, .cost = cost};
}

static void collect(model *heap, bool reduces) {
  np_reducer_collected(&heap->reducer, (np_reducer_full){.end_ns = heap->sample.now_ns,
                                                         .cost_ns = heap->cost * NP_MILLISECOND,
                                                         .charged = heap->sample.charged,
                                                         .old_bytes = heap->live + heap->garbage,
                                                         .live_bytes = heap->live,
                                                         .reduced = reduces});
  heap->garbage = 0;
}

static void look(model *heap) {
  np_reducer_decision decision = np_reducer_look(&heap->reducer, heap->sample);
  if (decision.action == NP_SURVEY) {
    decision = np_reducer_surveyed(&heap->reducer, decision, heap->changes);
    heap->sample.stirred = heap->changes != 0;
  }
  assert_true(decision.next_look_ns > heap->sample.now_ns);
  assert_true(decision.utilisation > 0 && decision.utilisation <= 1); /* never 0/0 */
  heap->utilisation = decision.utilisation;
  heap->next_look_ns = decision.next_look_ns;
  heap->looks++;
  if (decision.action == NP_LEAVE_ALONE)
    return;
  assert_non_null(decision.reason);
  collect(heap, decision.action == NP_REDUCE_NOW);
  if (decision.action == NP_CHECK_WITH_FULL) {
    heap->checks++;
    return;
  }
  heap->reductions++;
  heap->sample.stirred = false;
  heap->changes = 0;
}

static void stir(model *heap) {
  heap->sample.stirred = true;
  if (heap->next_look_ns == NP_NEVER)
    heap->next_look_ns = 0;
}

static void step(model *heap, behaviour program) {
  np_reducer_sample *sample = &heap->sample;
  heap->now += STEP;
  sample->now_ns = heap->now * NP_MILLISECOND;
  uint64_t charged_before = sample->charged;
  if (program.period && heap->now % program.period == 0) {
    sample->charged += program.bytes;
    sample->mutator_cpu_ns += program.cpu * NP_MILLISECOND;
    heap->changes |= program.changes | (program.bytes ? np_change(NP_CHANGE_ALLOCATION) : 0);
    stir(heap);
  }
  bool full = program.full_period && heap->now % program.full_period == 0;
  bool eden = sample->charged / (4 * MIB) != charged_before / (4 * MIB);
  if (full) {
    collect(heap, false);
    stir(heap);
  }
  if ((full || eden) && heap->next_look_ns > sample->now_ns + NP_REDUCER_TICK_NS)
    heap->next_look_ns = sample->now_ns + NP_REDUCER_TICK_NS;
  if (sample->now_ns >= heap->next_look_ns)
    look(heap);
}

/* Drops 600 MiB of old data in that way, and goes on with the program. */
static uint64_t time_to_find(model *heap, behaviour program, np_change_kind way) {
  uint64_t start = heap->now;
  heap->garbage = 600 * MIB;
  heap->changes |= np_change(way);
  stir(heap);
  while (heap->garbage > 0 && heap->now < start + HOUR)
    step(heap, program);
  return heap->now - start;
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
    step(&heap, (behaviour){STEP, 600 * MIB, STEP, STEP, 0});
    assert_at_most(time_to_reduce(&heap, silent), PROMPTLY);
    run_for(&heap, silent, HOUR);
  }
}

static void a_busy_program_is_never_reduced(void **state) {
  (void)state;
  static const behaviour busy[] = {
      {STEP, 6 * MIB, STEP, 0, 0}, /* allocating */
      {STEP, 0, STEP, 0, 0},       /* only computing */
      {100, 10 * MIB, 10, 0, 0},   /* mostly waiting, but allocating fast */
      {500, 200 * MIB, 200, 0, 0}, /* in bursts */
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
    run_for(&heap, (behaviour){STEP, random_below(&random, 8 * MIB), STEP, 0, 0},
            400 + random_below(&random, SECOND));
    run_for(&heap, silent, random_below(&random, 400));
  }
  assert_int_equal(heap.reductions, 0);
}

static model settled_with(behaviour program, uint64_t live, uint64_t cost) {
  model heap = model_with(live, cost);
  run_for(&heap, bursting, SECOND);
  run_for(&heap, program, HOUR);
  return heap;
}

static void old_garbage_is_found_in_bounded_time_at_any_rate(void **state) {
  (void)state;
  for (int saver = 0; saver <= 1; saver++)
    for (uint64_t cost = 10; cost <= 1000; cost *= 10)
      for (uint64_t rate = 2 * MIB; rate < 2000 * MIB; rate += rate / 2) {
        /* Its stores are always there, so the one that drops the data does not stand out. */
        behaviour program = {100, rate / 10, 1, 0, np_change(NP_CHANGE_STORE)};
        uint64_t period = saver ? np_max(2 * SECOND, 10 * cost) : np_max(5 * SECOND, 30 * cost);
        model heap = model_with(cost * MIB, cost);
        heap.reducer = np_reducer_new(0, saver);
        run_for(&heap, program, 600 * SECOND);
        assert_at_most(time_to_find(&heap, program, NP_CHANGE_STORE), period + 2 * SECOND);
      }
}

static void it_adds_nothing_to_frequent_full_collections(void **state) {
  (void)state;
  behaviour program = {STEP, MIB, STEP, 4 * SECOND, 0};
  model heap = settled_with(silent, 100 * MIB, 100);
  run_for(&heap, program, HOUR);
  assert_int_equal(heap.checks, 0);
  assert_int_equal(heap.reductions, 1);
}

static void a_busy_program_gives_the_watchdog_a_thirtieth_of_a_core(void **state) {
  (void)state;
  for (uint64_t cost = 1; cost <= 10 * SECOND; cost *= 10) {
    model heap = settled_with((behaviour){STEP, 0, STEP, 0, 0}, cost * MIB, cost);
    assert_in_range(heap.checks * cost, 1, HOUR / 30);
  }
}

static void a_timer_that_changes_nothing_never_causes_a_collection(void **state) {
  (void)state;
  model heap = settled_with(bare_timer, 64 * MIB, 30);
  assert_int_equal(heap.reductions + heap.checks, 1); /* for the burst */
}

static void a_timer_that_changes_nothing_is_looked_at_once_a_window(void **state) {
  (void)state;
  const behaviour slow_timer = {.period = 1100};
  model heap = settled_with(slow_timer, 64 * MIB, 30);
  heap.looks = 0;
  run_for(&heap, slow_timer, 1000 * SECOND);
  assert_at_most(heap.looks, 1250);
}

static void a_timer_that_kills_nothing_costs_a_thousandth_of_a_core(void **state) {
  (void)state;
  const behaviour timers[] = {allocating_timer, storing_timer, {100, 64 * KIB, 1, 0, 0}};
  for (size_t i = 0; i < LENGTH(timers); i++)
    for (uint64_t cost = 1; cost <= 1000; cost *= 10) {
      model heap = settled_with(timers[i], cost * MIB, cost);
      heap.reductions = heap.checks = 0;
      run_for(&heap, timers[i], 2 * HOUR);
      assert_in_range(heap.reductions + heap.checks, 1,
                      2 * HOUR / np_max(60 * SECOND, 1000 * cost) + 1);
    }
}

static void data_that_is_dropped_late_is_found_promptly(void **state) {
  (void)state;
  const behaviour idle[] = {silent, bare_timer, allocating_timer, storing_timer};
  for (size_t i = 0; i < LENGTH(idle); i++)
    for (np_change_kind way = NP_CHANGE_STORE; way < NP_CHANGE_KINDS; way++) {
      if (idle[i].changes & np_change(way))
        continue;
      model heap = settled_with(idle[i], 150 * MIB, 150);
      for (uint64_t round = 0; round < 10; round++) {
        assert_at_most(time_to_find(&heap, idle[i], way), 6 * SECOND);
        run_for(&heap, idle[i], round * 7 * SECOND);
      }
    }
}

static void data_that_one_call_drops_is_found_however_soon_after_a_reduction(void **state) {
  (void)state;
  for (uint64_t delay = 0; delay < 12 * SECOND; delay += 170) {
    model heap = model_with(256 * MIB, 400);
    run_for(&heap, bursting, SECOND);
    time_to_reduce(&heap, silent);
    run_for(&heap, silent, delay);
    assert_at_most(time_to_find(&heap, silent, NP_CHANGE_HANDLE), 2 * SECOND);
  }
}

static void a_find_or_a_burst_ends_the_backoff(void **state) {
  (void)state;
  model heap = settled_with(storing_timer, 10 * MIB, 10);
  assert_at_most(time_to_find(&heap, storing_timer, NP_CHANGE_STORE), 66 * SECOND);
  assert_at_most(time_to_find(&heap, storing_timer, NP_CHANGE_STORE), 6 * SECOND);
  run_for(&heap, storing_timer, HOUR);
  run_for(&heap, bursting, SECOND);
  assert_at_most(time_to_reduce(&heap, storing_timer), PROMPTLY);
  assert_at_most(time_to_find(&heap, storing_timer, NP_CHANGE_STORE), 6 * SECOND);
}

static void what_is_quiet_depends_on_the_speed_of_collection(void **state) {
  (void)state;
  behaviour program = {.period = STEP, .bytes = 20 * MIB / 100};
  model fast = settled_with(program, 300 * MIB, 100);
  model slow = settled_with(program, 100 * MIB, 100);
  assert_true(fast.reductions > 0 && fast.checks == 0);
  assert_true(slow.reductions == 0 && slow.checks > 0);
  assert_float_equal(fast.utilisation, 3000.0 / 3020, 0.0005);
  assert_float_equal(slow.utilisation, 1000.0 / 1020, 0.0005);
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
      cmocka_unit_test(old_garbage_is_found_in_bounded_time_at_any_rate),
      cmocka_unit_test(it_adds_nothing_to_frequent_full_collections),
      cmocka_unit_test(a_busy_program_gives_the_watchdog_a_thirtieth_of_a_core),
      cmocka_unit_test(a_timer_that_changes_nothing_never_causes_a_collection),
      cmocka_unit_test(a_timer_that_changes_nothing_is_looked_at_once_a_window),
      cmocka_unit_test(a_timer_that_kills_nothing_costs_a_thousandth_of_a_core),
      cmocka_unit_test(data_that_is_dropped_late_is_found_promptly),
      cmocka_unit_test(data_that_one_call_drops_is_found_however_soon_after_a_reduction),
      cmocka_unit_test(a_find_or_a_burst_ends_the_backoff),
      cmocka_unit_test(what_is_quiet_depends_on_the_speed_of_collection),
      cmocka_unit_test(it_does_not_wake_until_a_mutator_has_run),
  };
  return RUN_SUITE(tests, argc, argv);
}
