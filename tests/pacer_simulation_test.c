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
#define BLOCK (32.0 * KIB)
#define LEAST_STEP (8 * BLOCK)
#define TICK 0.001
#define LONGEST_PAYMENT 0.008 /* for one block */

typedef struct {
  double rate;     /* bytes a second for all threads, when nothing slows them down */
  double survival; /* the share of new bytes that outlives an eden */
  double live;     /* past this much, each survivor replaces older data */
} behaviour;

typedef struct {
  bool running;
  double young, survivors, dead, work_left, began;
} cycle;

typedef struct {
  /* Given. */
  np_pacer pacer;
  double limit, threads;
  double collector_share;      /* of a processor */
  double eden_delay;           /* seconds of each eden that no mutator can help with */
  double destroyed_per_second; /* dead bytes are backlog until then */

  double now, charged, young, young_live, old, live, marked, backlog;
  cycle eden, full;

  /* Results. */
  double peak, work, slowed, stopped, least_share;
  size_t edens, fulls;
} model;

#define assert_below(value, bound)                                                                 \
  ((value) <= (bound) ? (void)0 : report_excess(#value, value, bound, __LINE__))

static void report_excess(const char *what, double value, double bound, int line) {
  print_error("%s is %g, which is over %g\n", what, value, bound);
  _fail(__FILE__, line);
}

static model model_with(np_pacer_settings settings) {
  return (model){.pacer = np_pacer_new(settings),
                 .limit = 1e12,
                 .threads = 1,
                 .collector_share = 1,
                 .destroyed_per_second = INFINITY};
}

static model default_model(void) {
  return model_with((np_pacer_settings){.generational = true});
}

static double held_by(const model *heap) {
  return heap->old + heap->young + heap->eden.young + heap->full.young + heap->backlog;
}

static np_pacer_load load_of(const model *heap) {
  return (np_pacer_load){.limit = (uint64_t)heap->limit,
                         .charged = (uint64_t)heap->charged,
                         .held = (uint64_t)held_by(heap),
                         .old = (uint64_t)heap->old,
                         .backlog = (uint64_t)heap->backlog,
                         .marked = (uint64_t)heap->marked,
                         .in_eden = heap->eden.running,
                         .in_full = heap->full.running,
                         .has_spare_processor = heap->threads == 1};
}

static void begin(model *heap, bool full) {
  np_pacer_load load = load_of(heap);
  np_pacer_begin(&heap->pacer, full, (uint64_t)heap->threads, &load);
  double survivors = full ? heap->live : fmin(heap->young_live, heap->live);
  double dead = (full ? heap->old : 0) + heap->young - survivors;
  *(full ? &heap->full : &heap->eden) =
      (cycle){true, heap->young, survivors, dead, survivors + CYCLE_OVERHEAD, heap->now};
  heap->work += survivors + CYCLE_OVERHEAD;
  heap->young = heap->young_live = 0;
  heap->marked = full ? 0 : heap->marked;
}

static void end(model *heap, bool full) {
  cycle *current = full ? &heap->full : &heap->eden;
  cycle ended = *current;
  *current = (cycle){0};
  heap->old = fmax(heap->old + ended.young - ended.dead, 0);
  heap->backlog += isinf(heap->destroyed_per_second) ? 0 : ended.dead;
  np_pacer_load load = load_of(heap);
  np_pacer_end(&heap->pacer, full, (uint64_t)ended.survivors, &load);
  ++*(full ? &heap->fulls : &heap->edens);
}

/* An eden goes first, even in the middle of a full collection. */
static void mark_for(model *heap, double seconds) {
  for (double budget = seconds * MARKED_PER_SECOND;
       budget > 0 && (heap->eden.running || heap->full.running);) {
    bool full = !heap->eden.running;
    cycle *current = full ? &heap->full : &heap->eden;
    if (!full && heap->now < current->began + heap->eden_delay)
      return;
    double done = fmin(budget, current->work_left);
    budget -= done;
    heap->marked = fmin(heap->marked + (full ? done : 0), heap->full.survivors);
    current->work_left -= done;
    if (current->work_left <= 0)
      end(heap, full);
  }
}

/* Mutators that are paying mark beside the collector. */
static void pass_time(model *heap, double running, double paying) {
  heap->now += running + paying;
  heap->slowed += paying;
  heap->backlog = fmax(heap->backlog - (running + paying) * heap->destroyed_per_second, 0);
  mark_for(heap, (running + paying) * heap->collector_share + paying);
}

/* At worst every thread takes a block on the strength of one verdict. They pay side by side. */
static void step(model *heap, behaviour program) {
  np_pacer_load load = load_of(heap);
  np_verdict verdict = np_pacer_judge(&heap->pacer, &load, 0);
  if (verdict.due == NP_FULL_DUE)
    assert_false(heap->full.running);
  if (verdict.due != NP_NOTHING_DUE && !heap->eden.running)
    begin(heap, verdict.due == NP_FULL_DUE);
  if (verdict.standing == NP_AT_CEILING) {
    assert_true(heap->eden.running || heap->full.running || heap->backlog > 0); /* or it hangs */
    heap->stopped += TICK;
    pass_time(heap, 0, TICK);
    return;
  }

  double bytes = fmax(LEAST_STEP, heap->threads * BLOCK);
  heap->charged += bytes;
  heap->young += bytes;
  heap->young_live += bytes * program.survival;
  heap->live = fmin(heap->live + bytes * program.survival, program.live);
  heap->peak = fmax(heap->peak, held_by(heap));

  double running = bytes / program.rate;
  double paying = (double)verdict.price_ns / 1e9 * bytes / BLOCK / heap->threads;
  if (verdict.standing != NP_OVERDUE)
    paying = fmin(paying, (double)verdict.paid_percent / 100 * running);
  paying = fmin(paying, LONGEST_PAYMENT * bytes / BLOCK / heap->threads);
  heap->least_share = fmin(heap->least_share, running / (running + paying));
  pass_time(heap, running, paying);
}

static void run_for(model *heap, behaviour program, double seconds) {
  for (double until = heap->now + seconds; heap->now < until;)
    step(heap, program);
}

static void forget_results(model *heap) {
  heap->peak = heap->work = heap->slowed = heap->stopped = 0;
  heap->least_share = 1;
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

/* The promise for RSS, less what it leaves for side tables and the rest of the process. */
static double promised_peak(const model *heap, double live) {
  return 1.5 * live + 17 * MB + heap->threads * 160 * KIB;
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
    assert_below(heap.peak, promised_peak(&heap, sizes[i]));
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
    assert_below(heap.peak, promised_peak(&heap, program.live));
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
      assert_below(heap.peak, promised_peak(&heap, steps[j]));
    }
  }
}

static void bursts_that_outrun_the_marker_are_slowed_and_never_stopped(void **state) {
  (void)state;
  behaviour calm = {2 * MB, 0.02, 300 * MB};
  model heap = default_model();
  warm_up(&heap, calm);
  for (size_t minute = 0; minute < 120; minute++) {
    run_for(&heap, (behaviour){4000 * MB, 0.5, calm.live}, 2);
    run_for(&heap, calm, 58);
  }
  assert_below(heap.peak, promised_peak(&heap, calm.live));
  assert_true(heap.slowed > 0);
  assert_below(heap.stopped, 0);
}

static void an_eden_that_nobody_can_help_with_slows_a_thread_and_never_stops_it(void **state) {
  (void)state;
  behaviour program = {4000 * MB, 0.001, 256 * MB};
  model heap = default_model();
  warm_up(&heap, (behaviour){100 * MB, 0.05, program.live});
  heap.eden_delay = 0.2;
  run_for(&heap, program, 60);
  assert_below(heap.peak, promised_peak(&heap, program.live));
  assert_true(heap.slowed > 30);
  assert_below(heap.stopped, 0);
}

static void a_program_that_needs_some_help_keeps_half_of_every_moment(void **state) {
  (void)state;
  behaviour program = {250 * MB, 1, 400 * MB};
  model heap = default_model();
  warm_up(&heap, program);
  run_for(&heap, program, 600);
  assert_true(heap.slowed > 6);
  assert_below(0.5, heap.least_share);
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
    assert_below(heap.peak, promised_peak(&heap, 200 * MB));
    assert_below(heap.work, 2 * (heap.charged - start));
    assert_below(heap.slowed, 0.05 * HOUR);
  }
}

/* Any number of threads, a collector that may get no time at all, and destructors of any speed. */
static void the_bound_holds_and_every_wait_ends_whatever_falls_behind(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 200; seed++) {
    uint64_t random = seed;
    model heap = model_with((np_pacer_settings){.generational = seed % 4 != 0});
    double live = MB * pow(1000, uniform(&random));
    heap.threads = floor(pow(5000, uniform(&random)));
    for (size_t phase = 0; phase < 20; phase++) {
      heap.collector_share = random_below(&random, 2) ? 0 : 1 / heap.threads;
      heap.destroyed_per_second = 20 * MB * pow(1000, uniform(&random));
      behaviour program = {10 * MB * pow(5000, uniform(&random)), pow(uniform(&random), 2), live};
      for (double goal = heap.charged + live + 50 * MB; heap.charged < goal;) {
        step(&heap, program);
        assert_below(heap.now, 10 * HOUR);
      }
    }
    assert_below(heap.peak, promised_peak(&heap, live));
  }
}

static model settled_under(np_pacer_settings settings, double limit) {
  behaviour program = {50 * MB, 0.1, 200 * MB};
  settings.generational = true;
  model heap = model_with(settings);
  heap.limit = limit;
  warm_up(&heap, program);
  run_for(&heap, program, 600);
  return heap;
}

static void each_setting_trades_work_for_size(void **state) {
  (void)state;
  model usual = settled_under((np_pacer_settings){0}, 1e12);
  model loose = settled_under((np_pacer_settings){.growth_percent = 200}, 1e12);
  model saving = settled_under((np_pacer_settings){.memory_saver = true}, 1e12);
  model limited = settled_under((np_pacer_settings){0}, 240 * MB);
  assert_true(loose.peak > usual.peak && loose.work < usual.work);
  assert_true(saving.peak < usual.peak && saving.work > usual.work);
  assert_below(loose.peak, 3.2 * 200 * MB);
  assert_below(limited.peak, 240 * MB);
  np_pacer_load load = load_of(&limited);
  assert_at_most(np_pacer_pool_size(&limited.pacer, &load), 40 * MIB);
}

static model after_full(double live, double threads) {
  model heap = default_model();
  heap.threads = threads;
  heap.charged = heap.young = heap.live = live;
  for (int round = 0; round < 2; round++) {
    begin(&heap, true);
    end(&heap, true);
  }
  return heap;
}

static double eden_budget(const model *heap) {
  np_pacer_load load = load_of(heap);
  return (double)np_pacer_eden_budget(&heap->pacer, &load);
}

static uint64_t goal_after_full(double live, double threads, uint64_t growth_percent) {
  model heap = after_full(live, threads);
  heap.pacer.settings.growth_percent = growth_percent;
  np_pacer_load load = load_of(&heap);
  return np_pacer_goal(&heap.pacer, &load);
}

static void a_small_heap_with_one_thread_stays_small(void **state) {
  (void)state;
  for (uint64_t live = 0; live <= 4 * MIB; live += MIB / 2) {
    assert_int_equal(goal_after_full((double)live, 1, 50), 15 * MIB / 2);
    assert_true(goal_after_full((double)live, 2, 50) > 15 * MIB);
  }
  assert_true(goal_after_full(7 * MIB, 1, 50) > 25 * MIB);
  assert_true(goal_after_full(4 * MIB, 1, 1000) > 43 * MIB);
}

/* Everything that is young survives, and as much that is old dies. */
static unsigned edens_tried_in_64_fulls(double live) {
  model heap = after_full(live, 2);
  for (int i = 0; i < 64; i++) {
    begin(&heap, true);
    if (np_pacer_uses_edens(&heap.pacer)) {
      heap.charged += heap.young = heap.young_live = eden_budget(&heap);
      begin(&heap, false);
      end(&heap, false);
    }
    end(&heap, true);
  }
  return (unsigned)heap.edens;
}

static void futile_edens_are_tried_less_often_where_they_cost_more(void **state) {
  (void)state;
  assert_in_range(edens_tried_in_64_fulls(4 * MIB), 3, 6);
  assert_int_equal(edens_tried_in_64_fulls(400 * MIB), 64);
}

static np_verdict verdict_after(model *heap, double bytes, double survival) {
  heap->charged += bytes;
  heap->young += bytes;
  heap->young_live += bytes * survival;
  heap->live += bytes * survival;
  np_pacer_load load = load_of(heap);
  return np_pacer_judge(&heap->pacer, &load, 0);
}

static void the_eden_grows_with_old_data_and_with_threads(void **state) {
  (void)state;
  model empty = after_full(0, 1);
  model crowded = after_full(0, 500);
  model large = after_full(100e3 * MB, 1);
  assert_below(MB, eden_budget(&empty));
  assert_below(500 * BLOCK, eden_budget(&crowded));
  assert_below(10 * eden_budget(&empty), eden_budget(&large));
  model burst = empty; /* many threads start, allocate once, and sleep */
  burst.threads = 500;
  begin(&burst, false);
  assert_below(eden_budget(&burst), 2 * eden_budget(&empty));

  np_verdict verdict = verdict_after(&large, eden_budget(&large) - 1, 0);
  assert_int_equal(verdict.due, NP_NOTHING_DUE);
  assert_int_equal(verdict.headroom, 1);
  verdict = verdict_after(&large, 1, 0);
  assert_int_equal(verdict.due, NP_EDEN_DUE);
  assert_int_equal(verdict.standing, NP_SOLVENT);
}

static void promoted_bytes_count_only_from_the_next_eden_on(void **state) {
  (void)state;
  model heap = after_full(100 * MB, 1);
  verdict_after(&heap, eden_budget(&heap), 0); /* edens are worth having */
  begin(&heap, false);
  end(&heap, false);
  verdict_after(&heap, 48 * MB, 1);
  begin(&heap, false);
  end(&heap, false);
  assert_int_equal(verdict_after(&heap, eden_budget(&heap), 0).due, NP_EDEN_DUE);
  begin(&heap, false);
  end(&heap, false);
  assert_int_equal(verdict_after(&heap, eden_budget(&heap), 0).due, NP_FULL_DUE);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_steady_load_costs_the_same_at_any_size),
      cmocka_unit_test(data_that_all_gets_old_still_stays_near_the_live_size),
      cmocka_unit_test(keeping_everything_takes_linear_work_and_few_edens),
      cmocka_unit_test(the_heap_follows_steps_in_live_data),
      cmocka_unit_test(bursts_that_outrun_the_marker_are_slowed_and_never_stopped),
      cmocka_unit_test(an_eden_that_nobody_can_help_with_slows_a_thread_and_never_stops_it),
      cmocka_unit_test(a_program_that_needs_some_help_keeps_half_of_every_moment),
      cmocka_unit_test(jitter_neither_bloats_the_heap_nor_wastes_work),
      cmocka_unit_test(the_bound_holds_and_every_wait_ends_whatever_falls_behind),
      cmocka_unit_test(each_setting_trades_work_for_size),
      cmocka_unit_test(a_small_heap_with_one_thread_stays_small),
      cmocka_unit_test(futile_edens_are_tried_less_often_where_they_cost_more),
      cmocka_unit_test(the_eden_grows_with_old_data_and_with_threads),
      cmocka_unit_test(promoted_bytes_count_only_from_the_next_eden_on),
  };
  return RUN_SUITE(tests, argc, argv);
}
