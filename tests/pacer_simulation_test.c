/* The pacer, driving a model of a heap through simulated hours. */
#include "collector/pacer.h"
#include "runtime/os/clock.h"
#include "tests/support/suite.h"
#include "tsan/support/random.h"

#include <math.h>

#define MB ((double)MIB)
#define HOUR 3600.0
#define MARKED_PER_SECOND (500 * MB)
#define CYCLE_OVERHEAD (0.1 * MB) /* as bytes of marking */
#define STEP (256.0 * KIB)

typedef struct {
  double rate;     /* bytes a second, when nothing slows the program down */
  double survival; /* the share of new bytes that outlives an eden */
  double live;     /* past this much, each survivor replaces older data */
} behaviour;

typedef struct {
  bool running;
  double young, survivors, dead, work_left;
} cycle;

typedef struct {
  np_pacer pacer;
  double now, charged, young, young_live, old, live, marked;
  cycle eden, full;
  /* Results. */
  double peak, work, slowed, longest_effort;
  size_t edens, fulls;
} model;

static model model_with(np_pacer_settings settings) {
  settings.limit = settings.limit ? settings.limit : 1024 * GIB;
  return (model){.pacer = np_pacer_new(settings)};
}

static model default_model(void) {
  return model_with((np_pacer_settings){.generational = true});
}

static np_pacer_load load_of(const model *heap) {
  return (np_pacer_load){(uint64_t)heap->charged, (uint64_t)heap->old, (uint64_t)heap->marked};
}

static double size_of(const model *heap) {
  return heap->old + heap->young + heap->eden.young + heap->full.young;
}

static void begin(model *heap, bool full) {
  np_pacer_begin(&heap->pacer, full, load_of(heap));
  double survivors = full ? heap->live : fmin(heap->young_live, heap->live);
  double dead = (full ? heap->old : 0) + heap->young - survivors;
  *(full ? &heap->full : &heap->eden) =
      (cycle){true, heap->young, survivors, dead, survivors + CYCLE_OVERHEAD};
  heap->work += survivors + CYCLE_OVERHEAD;
  heap->young = heap->young_live = 0;
  heap->marked = full ? 0 : heap->marked;
}

/* An eden goes first, even in the middle of a full collection. */
static void mark_for(model *heap, double seconds) {
  for (double budget = seconds * MARKED_PER_SECOND;
       budget > 0 && (heap->eden.running || heap->full.running);) {
    bool full = !heap->eden.running;
    cycle *current = full ? &heap->full : &heap->eden;
    double done = fmin(budget, current->work_left);
    budget -= done;
    heap->marked += full ? done : 0;
    current->work_left -= done;
    if (current->work_left > 0)
      return;
    heap->old = fmax(heap->old + current->young - current->dead, 0);
    np_pacer_end(&heap->pacer, full, (uint64_t)current->survivors, load_of(heap));
    ++*(full ? &heap->fulls : &heap->edens);
    *current = (cycle){0};
  }
}

static void step(model *heap, behaviour program) {
  heap->charged += STEP;
  heap->young += STEP;
  heap->young_live += STEP * program.survival;
  heap->live = fmin(heap->live + STEP * program.survival, program.live);
  heap->peak = fmax(heap->peak, size_of(heap));

  np_verdict verdict = np_pacer_judge(&heap->pacer, load_of(heap));
  if (verdict.due == NP_FULL_DUE)
    assert_false(heap->full.running);
  if (verdict.due != NP_NOTHING_DUE && !heap->eden.running)
    begin(heap, verdict.due == NP_FULL_DUE);
  double effort = (double)verdict.effort_ns / 1e9;
  double slowed = effort * STEP / (32 * KIB);
  heap->longest_effort = fmax(heap->longest_effort, effort);
  heap->slowed += slowed;
  heap->now += STEP / program.rate + slowed;
  mark_for(heap, STEP / program.rate + 2 * slowed); /* an assist marks beside the collector */
}

static void run_for(model *heap, behaviour program, double seconds) {
  for (double end = heap->now + seconds; heap->now < end;)
    step(heap, program);
}

static void forget_results(model *heap) {
  heap->peak = heap->work = heap->slowed = 0;
  heap->edens = heap->fulls = 0;
}

/* Builds the live data, and lets the pacer settle. */
static void warm_up(model *heap, behaviour program) {
  while (heap->live < program.live)
    step(heap, (behaviour){100 * MB, 1, program.live});
  for (size_t goal = heap->fulls + 3; heap->fulls < goal;)
    step(heap, program);
  forget_results(heap);
}

#define assert_below(value, bound)                                                                 \
  ((value) <= (bound) ? (void)0 : report_excess(#value, value, bound, __LINE__))

static void report_excess(const char *what, double value, double bound, int line) {
  print_error("%s is %g, which is over %g\n", what, value, bound);
  _fail(__FILE__, line);
}

static double promised_peak(double live) {
  return 1.6 * live + 24 * MB;
}

static void a_steady_load_costs_the_same_at_any_size(void **state) {
  (void)state;
  static const double sizes[] = {40 * MB, 400 * MB, 4000 * MB};
  double smallest_work = 0;
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    behaviour program = {100 * MB, 0.05, sizes[i]};
    model heap = default_model();
    warm_up(&heap, program);
    run_for(&heap, program, HOUR);
    smallest_work = i == 0 ? heap.work : smallest_work;
    assert_below(heap.peak, promised_peak(sizes[i]));
    assert_below(heap.work, 1.5 * smallest_work);
    assert_below(heap.slowed, 0.01 * HOUR);
    assert_at_least(heap.edens, 10 * heap.fulls);
  }
}

static void data_that_all_gets_old_still_stays_near_the_live_size(void **state) {
  (void)state;
  for (int generational = 0; generational <= 1; generational++) {
    behaviour program = {50 * MB, 1, 100 * MB};
    model heap = model_with((np_pacer_settings){.generational = generational});
    warm_up(&heap, program);
    run_for(&heap, program, HOUR);
    assert_below(heap.peak, promised_peak(program.live));
    assert_below(heap.slowed, 0.01 * HOUR);
  }
}

static void keeping_everything_takes_linear_work_and_few_edens(void **state) {
  (void)state;
  model heap = default_model();
  size_t fulls_before = 0;
  for (int doubling = 0; doubling < 8; doubling++) {
    while (heap.live < ldexp(100 * MB, doubling))
      step(&heap, (behaviour){100 * MB, 1, INFINITY});
    assert_below(heap.work, 7 * heap.live);
    assert_at_most(heap.fulls - fulls_before, doubling == 0 ? 12 : 4);
    fulls_before = heap.fulls;
  }
  assert_at_most(heap.edens, 4 * heap.fulls);

  behaviour churning = {100 * MB, 0.01, heap.live}; /* and edens come back once they pay */
  warm_up(&heap, churning);
  run_for(&heap, churning, HOUR);
  assert_at_least(heap.edens, 10 * heap.fulls + 1);
}

static void the_heap_follows_steps_in_live_data(void **state) {
  (void)state;
  static const double steps[] = {30 * MB, 900 * MB, 60 * MB, 2000 * MB, 1000 * MB, 5 * MB};
  static const double survivals[] = {0.2, 0}; /* old data dies even if nothing is promoted */
  for (size_t i = 0; i < LENGTH(survivals); i++) {
    model heap = default_model();
    for (size_t j = 0; j < LENGTH(steps); j++) {
      behaviour program = {100 * MB, survivals[i], steps[j]};
      while (heap.live < program.live)
        step(&heap, (behaviour){100 * MB, 1, program.live});
      run_for(&heap, program, HOUR);
      forget_results(&heap);
      run_for(&heap, program, 60);
      assert_below(heap.peak, promised_peak(steps[j]));
    }
  }
}

static void bursts_that_outrun_the_marker_are_slowed_thinly(void **state) {
  (void)state;
  behaviour calm = {2 * MB, 0.02, 300 * MB};
  model heap = default_model();
  warm_up(&heap, calm);
  for (size_t minute = 0; minute < 120; minute++) {
    run_for(&heap, (behaviour){4000 * MB, 0.5, calm.live}, 2);
    run_for(&heap, calm, 58);
  }
  assert_below(heap.peak, 2 * calm.live);
  assert_true(heap.slowed > 0);
  assert_below(heap.longest_effort, 0.002);
}

static double uniform(uint64_t *random) {
  return (double)random_below(random, 1000) / 1000;
}

static void jitter_neither_bloats_the_heap_nor_wastes_work(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 3; seed++) {
    uint64_t random = seed;
    model heap = default_model();
    warm_up(&heap, (behaviour){50 * MB, 0.25, 200 * MB});
    double start = heap.charged;
    while (heap.now < HOUR) {
      double rate = MB * pow(300, uniform(&random));
      double survival = pow(uniform(&random), 3);
      run_for(&heap, (behaviour){rate, survival, (180 + 20 * uniform(&random)) * MB},
              uniform(&random));
    }
    assert_below(heap.peak, 2 * 200 * MB);
    assert_below(heap.work, 2 * (heap.charged - start));
    assert_below(heap.slowed, 0.05 * HOUR);
  }
}

static model settled_under(np_pacer_settings settings) {
  behaviour program = {50 * MB, 0.1, 200 * MB};
  settings.generational = true;
  model heap = model_with(settings);
  warm_up(&heap, program);
  run_for(&heap, program, 600);
  return heap;
}

static void each_setting_trades_work_for_size(void **state) {
  (void)state;
  model usual = settled_under((np_pacer_settings){0});
  model loose = settled_under((np_pacer_settings){.growth_percent = 200});
  model saving = settled_under((np_pacer_settings){.memory_saver = true});
  model limited = settled_under((np_pacer_settings){.limit = 240 * MIB});
  assert_true(loose.peak > usual.peak && loose.work < usual.work);
  assert_true(saving.peak < usual.peak && saving.work > usual.work);
  assert_below(loose.peak, 3.2 * 200 * MB);
  assert_below(limited.peak, 240 * MB);
  assert_at_most(np_pacer_pool_size(&limited.pacer, load_of(&limited)), 40 * MIB);
}

static np_pacer pacer_after_full(uint64_t live) {
  np_pacer pacer = default_model().pacer;
  np_pacer_begin(&pacer, true, (np_pacer_load){.charged = live});
  np_pacer_end(&pacer, true, live, (np_pacer_load){.charged = live, .old = live});
  return pacer;
}

static void budgets_have_a_floor_and_grow_with_old_data(void **state) {
  (void)state;
  np_pacer empty = pacer_after_full(0);
  np_pacer large = pacer_after_full(100 * GIB);
  assert_at_least(np_pacer_full_budget(&empty, 0), MIB);
  assert_in_range(np_pacer_full_budget(&large, 100 * GIB), 49 * GIB, 50 * GIB);
  uint64_t eden = np_pacer_eden_budget(&large, 100 * GIB);
  assert_at_least(eden, 10 * np_pacer_eden_budget(&empty, 0));

  /* Eden's own bytes do not widen its budget, and lag grows with them. */
  np_pacer_load load = {.charged = 100 * GIB + eden - 1, .old = 100 * GIB};
  assert_int_equal(np_pacer_judge(&large, load).due, NP_NOTHING_DUE);
  assert_int_equal(np_pacer_judge(&large, load).headroom, 1);
  load.charged++;
  assert_int_equal(np_pacer_judge(&large, load).due, NP_EDEN_DUE);
  assert_int_equal(np_pacer_judge(&large, load).lag, 0);
  load.charged += 10 * eden;
  assert_in_range(np_pacer_judge(&large, load).lag, 9 * eden, 10 * eden);
}

static np_due due_after_eden(np_pacer *pacer, np_pacer_load *load, uint64_t promoted) {
  load->charged += 2 * promoted;
  np_pacer_begin(pacer, false, *load);
  load->old += promoted;
  np_pacer_end(pacer, false, promoted, *load);
  load->charged += np_pacer_eden_budget(pacer, load->old);
  return np_pacer_judge(pacer, *load).due;
}

static void promoted_bytes_count_only_from_the_next_eden_on(void **state) {
  (void)state;
  np_pacer pacer = pacer_after_full(100 * MIB);
  np_pacer_load load = {.charged = 100 * MIB, .old = 100 * MIB};
  assert_int_equal(due_after_eden(&pacer, &load, 80 * MIB), NP_EDEN_DUE);
  assert_int_equal(due_after_eden(&pacer, &load, 0), NP_FULL_DUE);
}

/* A full collection measures external memory before its destructors have freed any. */
static void memory_freed_after_the_measurement_does_not_widen_the_budget(void **state) {
  (void)state;
  np_pacer pacer = pacer_after_full(GIB);
  np_pacer_load load = {.charged = GIB, .old = 4 * MIB};
  due_after_eden(&pacer, &load, 4 * MIB);
  due_after_eden(&pacer, &load, 200 * MIB);
  assert_int_equal(due_after_eden(&pacer, &load, 0), NP_FULL_DUE);
}

static void a_late_eden_does_not_hide_a_full_that_is_far_behind(void **state) {
  (void)state;
  np_pacer pacer = pacer_after_full(100 * MIB);
  np_pacer_begin(&pacer, true, (np_pacer_load){.charged = 100 * MIB, .old = 100 * MIB});
  np_verdict verdict =
      np_pacer_judge(&pacer, (np_pacer_load){.charged = 111 * MIB, .old = 200 * MIB});
  assert_true(verdict.full_lags);
  assert_int_equal(verdict.longest_ns, NP_NEVER);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_steady_load_costs_the_same_at_any_size),
      cmocka_unit_test(data_that_all_gets_old_still_stays_near_the_live_size),
      cmocka_unit_test(keeping_everything_takes_linear_work_and_few_edens),
      cmocka_unit_test(the_heap_follows_steps_in_live_data),
      cmocka_unit_test(bursts_that_outrun_the_marker_are_slowed_thinly),
      cmocka_unit_test(jitter_neither_bloats_the_heap_nor_wastes_work),
      cmocka_unit_test(each_setting_trades_work_for_size),
      cmocka_unit_test(budgets_have_a_floor_and_grow_with_old_data),
      cmocka_unit_test(promoted_bytes_count_only_from_the_next_eden_on),
      cmocka_unit_test(memory_freed_after_the_measurement_does_not_widen_the_budget),
      cmocka_unit_test(a_late_eden_does_not_hide_a_full_that_is_far_behind),
  };
  return RUN_SUITE(tests, argc, argv);
}
