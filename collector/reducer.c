#include "collector/reducer.h"

#include "runtime/heap/bits.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"

#define WINDOW NP_SECOND
/* Collection is taken to keep up with 1 GiB/s, so a quiet window has a utilisation of over 0.977.
 */
#define COLLECTED_PER_SECOND ((double)NP_GIB)
#define QUIET_BYTES (24 * NP_MIB)
#define QUIET_CPU (300 * NP_MILLISECOND)
#define LEAST_BURST (4 * NP_MIB)
#define LEAST_WATCHDOG (5 * NP_SECOND)

enum { WATCHDOG_PER_COST = 100, LIVE_PER_BURST = 16 };

np_reducer np_reducer_new(uint64_t now_ns) {
  return (np_reducer){.reduced_ns = now_ns, .checked.now_ns = now_ns};
}

static uint64_t watchdog_period(const np_reducer *reducer) {
  return np_max(LEAST_WATCHDOG, WATCHDOG_PER_COST * reducer->cost_ns);
}

static np_reducer_decision measure(np_reducer_sample from, np_reducer_sample to) {
  double ns = (double)np_max(to.now_ns - from.now_ns, 1);
  double rate = (double)(to.charged - from.charged) * (double)NP_SECOND / ns;
  return (np_reducer_decision){.next_look_ns = to.now_ns + NP_REDUCER_TICK_NS,
                               .bytes_per_second = rate,
                               .cpu_share = (double)(to.mutator_cpu_ns - from.mutator_cpu_ns) / ns,
                               .utilisation = COLLECTED_PER_SECOND / (COLLECTED_PER_SECOND + rate)};
}

/* A program that computes without allocating can drop data too. It gets an ordinary collection,
 * which leaves it the memory that it is about to use. */
static void decide_when_busy(np_reducer *reducer, np_reducer_sample sample, bool allocating,
                             np_reducer_decision *decision) {
  decision->reason = "busy";
  if (allocating || !reducer->was_busy ||
      sample.full_collections != reducer->checked.full_collections) {
    reducer->checked = sample;
  } else if (sample.now_ns - reducer->checked.now_ns >= watchdog_period(reducer)) {
    reducer->checked = sample;
    decision->action = NP_CHECK_WITH_FULL;
    decision->reason = "watchdog";
  }
  reducer->was_busy = true;
}

static void decide_when_quiet(np_reducer *reducer, np_reducer_sample sample,
                              np_reducer_decision *decision) {
  uint64_t watchdog_ns = reducer->reduced_ns + watchdog_period(reducer);
  bool after_burst =
      reducer->was_busy && np_excess(sample.charged, reducer->reduced_charged) >=
                               np_max(LEAST_BURST, reducer->reduced_live / LIVE_PER_BURST);
  if (after_burst || sample.now_ns >= watchdog_ns) {
    decision->action = NP_REDUCE_NOW;
    decision->reason = after_burst ? "idle" : "watchdog";
  } else {
    decision->reason = "quiet, with little to gain";
    decision->next_look_ns = watchdog_ns;
  }
}

np_reducer_decision np_reducer_look(np_reducer *reducer, np_reducer_sample sample) {
  if (!sample.stirred) {
    reducer->awake = false;
    return (np_reducer_decision){
        .reason = "no mutator has run", .next_look_ns = NP_NEVER, .utilisation = 1};
  }
  if (!reducer->awake) { /* a new window, which still counts what was allocated on waking */
    reducer->awake = true;
    reducer->window.now_ns = sample.now_ns;
  }
  np_reducer_sample start = reducer->window;
  np_reducer_decision decision = measure(start, sample);
  bool allocating = sample.charged - start.charged > QUIET_BYTES;
  if (allocating || sample.mutator_cpu_ns - start.mutator_cpu_ns > QUIET_CPU)
    decide_when_busy(reducer, sample, allocating, &decision);
  else if (sample.now_ns - start.now_ns >= WINDOW)
    decide_when_quiet(reducer, sample, &decision);
  if (decision.reason)
    reducer->window = sample;
  return decision;
}

void np_reducer_reduced(np_reducer *reducer, uint64_t now_ns, uint64_t charged, uint64_t live,
                        uint64_t cost_ns) {
  reducer->reduced_ns = now_ns;
  reducer->reduced_charged = charged;
  reducer->reduced_live = live;
  reducer->cost_ns = cost_ns;
  reducer->was_busy = false;
}
