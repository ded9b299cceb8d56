#include "tsan/support/probes.h"

#include "runtime/os/clock.h"
#include "tsan/support/expect.h"
#include "tsan/support/random.h"

#include <sched.h>

enum { STEP_KINDS = 64, LONGEST_NAP_US = 400, REST_PER_DELAY = 20 };

static uint64_t planted_faults;
static void (*step_hook)(np_protocol_step step);
static uint64_t delay_seed;

bool np_fault(np_planted_fault fault) {
  return planted_faults >> fault & 1;
}

void np_step(np_protocol_step step) {
  if (step_hook)
    step_hook(step);
}

void plant_fault(np_planted_fault fault) {
  planted_faults |= UINT64_C(1) << fault;
}

void hook_steps(void (*hook)(np_protocol_step step)) {
  step_hook = hook;
}

/* After a delay, that step rests for a multiple of it. So rare steps are delayed nearly every other
 * time, and frequent ones do not bring the run to a halt. */
static void delay(np_protocol_step step) {
  static _Atomic uint64_t threads_seen;
  static _Thread_local uint64_t random;
  static _Thread_local uint64_t rest_until_ns[STEP_KINDS];
  if (!random)
    random = scramble(delay_seed + BUMP(threads_seen, 1));
  if (!one_in(&random, 3))
    return;
  uint64_t start_ns = np_now();
  if (start_ns < rest_until_ns[step])
    return;
  if (one_in(&random, 2))
    sched_yield();
  else
    nap(random_below(&random, LONGEST_NAP_US));
  rest_until_ns[step] = start_ns + (np_now() - start_ns) * REST_PER_DELAY;
}

void delay_steps(uint64_t seed) {
  delay_seed = seed;
  hook_steps(delay);
}
