/* The policy that ends a cycle's rounds, driving a model of a program that writes. */
#include "collector/convergence.h"
#include "tests/support/suite.h"
#include "tsan/support/random.h"

#include <math.h>

typedef struct {
  double pages;
  double page_ns;       /* to scan one again */
  double writes_per_ns; /* to random pages, while the program runs */
  double overhead_ns;   /* of each round, in which it cannot be braked */
} program;

typedef struct {
  size_t rounds;
  double least_share, longest_pause_ns;
} outcome;

static double written_in(const program *load, double running_ns) {
  return load->pages *
         -expm1(-load->writes_per_ns * (running_ns + load->overhead_ns) / load->pages);
}

static outcome run_cycle(const program *load) {
  np_convergence state = {0};
  outcome result = {.least_share = 1};
  double pages = load->pages; /* the first round marks everything */
  np_convergence_plan(&state, 0, (uint64_t)load->pages);
  for (;; result.rounds++) {
    assert_at_most(result.rounds, 200);
    np_braking braking = np_braking_of(&state);
    double share =
        braking.run_ns ? (double)braking.run_ns / (double)(braking.run_ns + braking.pause_ns) : 1;
    double round_ns = pages * load->page_ns;
    result.least_share = fmin(result.least_share, share);
    result.longest_pause_ns = fmax(result.longest_pause_ns, (double)braking.pause_ns);
    pages = written_in(load, round_ns * share);
    if (np_convergence_judge(&state, (uint64_t)round_ns)) {
      double allowed_ns = (double)np_last_round_allowance(&state, 0);
      result.longest_pause_ns =
          fmax(result.longest_pause_ns, fmin(allowed_ns, pages * load->page_ns));
      if (pages * load->page_ns <= allowed_ns)
        return result;
      state.given_up++;
    }
    np_convergence_plan(&state, (uint64_t)pages, (uint64_t)load->pages);
  }
}

static void a_program_that_writes_little_is_left_alone_at_any_size(void **state) {
  (void)state;
  for (size_t pages = 1000; pages <= 100000000; pages *= 10) {
    outcome result = run_cycle(&(program){(double)pages, 4000, 1.0 / 20000, 100000});
    assert_true(result.least_share == 1 && result.longest_pause_ns <= 1e6);
    assert_at_most(result.rounds, 10);
  }
}

static void one_that_writes_as_fast_as_it_can_fault_is_braked_at_once(void **state) {
  (void)state;
  for (size_t pages = 10000; pages <= 10000000; pages *= 10) {
    outcome result = run_cycle(&(program){(double)pages, 5000, 1.0 / 2000, 1000000});
    assert_true(result.least_share < 0.1 && result.longest_pause_ns <= 8e6);
    assert_at_most(result.rounds, 8);
  }
}

static double between(uint64_t *random, double least, double most) {
  return least * pow(most / least, (double)random_below(random, 1000) / 1000);
}

static void every_cycle_ends(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed <= 2000; seed++) {
    uint64_t random = seed;
    program load = {between(&random, 10, 1e8), between(&random, 100, 1e5),
                    between(&random, 1e-6, 0.1), between(&random, 1e4, 1e8)};
    assert_true(run_cycle(&load).least_share > 0);
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_program_that_writes_little_is_left_alone_at_any_size),
      cmocka_unit_test(one_that_writes_as_fast_as_it_can_fault_is_braked_at_once),
      cmocka_unit_test(every_cycle_ends),
  };
  return RUN_SUITE(tests, argc, argv);
}
