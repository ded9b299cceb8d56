#include "tsan/support/probes.h"

#include "runtime/os/clock.h"
#include "tsan/support/expect.h"
#include "tsan/support/random.h"

#include <sched.h>
#include <string.h>

enum { STEP_KINDS = 64, LONGEST_NAP_US = 400, REST_PER_DELAY = 20 };

static uint64_t planted_faults;
static uint64_t delay_seed;

bool np_fault(np_planted_fault fault) {
  return planted_faults >> fault & 1;
}

bool plant_fault(const char *name) {
  static const char *const names[] = {
      [NP_FAULT_NO_GRACE_PERIOD] = "no-grace-period",
      [NP_FAULT_RELEASE_IN_PAUSE] = "release-in-pause",
      [NP_FAULT_PLAIN_COUNTER] = "plain-counter",
      [NP_FAULT_RETIRE_CURRENT_BLOCK] = "retire-current-block",
      [NP_FAULT_PUBLISH_BEFORE_CLEAR] = "publish-before-clear",
      [NP_FAULT_NO_SNAPSHOT_BARRIER] = "no-snapshot-barrier",
      [NP_FAULT_NO_REMEMBERED_SLOT] = "no-remembered-slot",
      [NP_FAULT_UNLOGGED_LONG_COPY] = "unlogged-long-copy",
      [NP_FAULT_RELEASE_WITH_DESTRUCTORS] = "release-with-destructors",
      [NP_FAULT_UNSETTLED_WEAK_SLOT] = "unsettled-weak-slot",
      [NP_FAULT_RUN_BEFORE_ROOTS] = "run-before-roots",
      [NP_FAULT_HASTY_LATE_READ] = "hasty-late-read",
      [NP_FAULT_UNNOTED_WEAK_MOVE] = "unnoted-weak-move",
      [NP_FAULT_UNLOGGED_RESIZE] = "unlogged-resize",
      [NP_FAULT_SKIPPED_PAGE] = "skipped-page",
      [NP_FAULT_LATE_PROTECTION] = "late-protection",
  };
  for (size_t fault = 0; fault < sizeof names / sizeof *names; fault++)
    if (strcmp(name, names[fault]) == 0) {
      planted_faults |= UINT64_C(1) << fault;
      return true;
    }
  return false;
}

/* After a delay, that step rests for a multiple of it. So rare steps are delayed nearly every other
 * time, and frequent ones do not bring the run to a halt. */
void np_step(np_protocol_step step) {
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

void seed_delays(uint64_t seed) {
  delay_seed = seed;
}
