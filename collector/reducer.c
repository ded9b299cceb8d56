#include "collector/reducer.h"

#include "runtime/heap/bits.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"

#include <string.h>

#define WINDOW NP_SECOND
#define QUIET_CPU (300 * NP_MILLISECOND)
/* Allocation is quiet if collecting it would take under this share of the time. The bounds on the
 * rate, in bytes a second, are for heaps whose speed says little: tiny ones, or one huge array. */
#define QUIET_SHARE 0.01
#define LEAST_QUIET_RATE (8 * NP_MIB)
#define MOST_QUIET_RATE (32 * NP_MIB)
/* A program that allocates more than this many bytes a second is at work, however quietly. */
#define TIMER_RATE NP_MIB
#define LEAST_BURST (4 * NP_MIB)
#define LEAST_FIND NP_MIB
#define LEAST_LONGEST_WAIT (60 * NP_SECOND)

enum { LIVE_PER_BURST = 16, LIVE_PER_FIND = 64, LONGEST_WAIT_PER_COST = 1000, MOST_DOUBLINGS = 7 };

np_reducer np_reducer_new(uint64_t now_ns, bool memory_saver) {
  return (np_reducer){.memory_saver = memory_saver,
                      .clean_ns = now_ns,
                      .reduction.end_ns = now_ns,
                      .surveyed_ns = now_ns};
}

static uint64_t watchdog_period(const np_reducer *reducer) {
  return reducer->memory_saver ? np_max(2 * NP_SECOND, 10 * reducer->cost_ns)
                               : np_max(5 * NP_SECOND, 30 * reducer->cost_ns);
}

/* The time that full collections have taken for each byte. 0 before the first. */
static double seconds_per_byte(const np_reducer *reducer) {
  return reducer->recent_ns / (double)NP_SECOND / (reducer->recent_bytes + 1);
}

static double quiet_rate(const np_reducer *reducer) {
  double cost = seconds_per_byte(reducer);
  if (cost * (double)MOST_QUIET_RATE <= QUIET_SHARE)
    return (double)MOST_QUIET_RATE;
  return (double)np_max(LEAST_QUIET_RATE, (uint64_t)(QUIET_SHARE / cost));
}

static double seconds(uint64_t ns) {
  return (double)ns / (double)NP_SECOND;
}

static np_reducer_decision measure(const np_reducer *reducer, np_reducer_sample to) {
  np_reducer_sample from = reducer->window;
  double length = seconds(np_max(to.now_ns - from.now_ns, 1));
  double rate = (double)(to.charged - from.charged) / length;
  return (np_reducer_decision){.next_look_ns = to.now_ns + NP_REDUCER_TICK_NS,
                               .bytes_per_second = rate,
                               .cpu_share =
                                   seconds(to.mutator_cpu_ns - from.mutator_cpu_ns) / length,
                               .utilisation = 1 / (1 + rate * seconds_per_byte(reducer))};
}

/* A window that ends a little late is allowed more, or a steady rate would be busy and quiet by
 * turns. One that was slept through is not, or a short burst would vanish in it. */
static bool is_busy(const np_reducer *reducer, np_reducer_sample sample) {
  np_reducer_sample start = reducer->window;
  uint64_t length_ns = np_min(np_max(sample.now_ns - start.now_ns, WINDOW), WINDOW * 3 / 2);
  return (double)(sample.charged - start.charged) > quiet_rate(reducer) * seconds(length_ns) ||
         sample.mutator_cpu_ns - start.mutator_cpu_ns > QUIET_CPU;
}

static void forget_backoff(np_reducer *reducer) {
  memset(reducer->doublings, 0, sizeof reducer->doublings);
}

/* An ordinary collection leaves a busy program the memory that it is about to use. */
static void decide_when_busy(np_reducer *reducer, uint64_t now_ns, np_reducer_decision *decision) {
  reducer->was_busy = true;
  decision->reason = "busy";
  if (now_ns >= reducer->clean_ns + watchdog_period(reducer)) {
    decision->action = NP_CHECK_WITH_FULL;
    decision->reason = "watchdog";
  }
}

static void decide_when_quiet(np_reducer *reducer, np_reducer_sample sample,
                              np_reducer_decision *decision) {
  const np_reducer_full *last = &reducer->reduction;
  uint64_t allocated = np_excess(sample.charged, last->charged);
  bool after_burst =
      reducer->was_busy && allocated >= np_max(LEAST_BURST, last->live_bytes / LIVE_PER_BURST);
  bool at_work =
      (double)allocated > (double)TIMER_RATE * seconds(np_excess(sample.now_ns, last->end_ns));
  if (after_burst || at_work)
    forget_backoff(reducer);
  uint64_t survey_ns = reducer->surveyed_ns + watchdog_period(reducer);
  reducer->is_prompt = reducer->has_just_woken && !at_work;
  reducer->has_just_woken = false;
  if (after_burst) {
    decision->action = NP_REDUCE_NOW;
    decision->reason = "idle";
  } else if (reducer->is_prompt || sample.now_ns >= survey_ns) {
    decision->action = NP_SURVEY;
  } else {
    decision->reason = "quiet, with little to gain";
    decision->next_look_ns = survey_ns;
  }
}

np_reducer_decision np_reducer_look(np_reducer *reducer, np_reducer_sample sample) {
  if (!sample.stirred) {
    reducer->awake = false;
    return (np_reducer_decision){
        .reason = "no mutator has run", .next_look_ns = NP_NEVER, .utilisation = 1};
  }
  if (!reducer->awake) { /* a new window, which still counts what was allocated on waking */
    reducer->awake = reducer->has_just_woken = true;
    reducer->window.now_ns = reducer->clean_ns = sample.now_ns;
  }
  np_reducer_decision decision = measure(reducer, sample);
  if (is_busy(reducer, sample)) {
    decide_when_busy(reducer, sample.now_ns, &decision);
  } else if (sample.now_ns - reducer->window.now_ns >= WINDOW) {
    decide_when_quiet(reducer, sample, &decision);
  } else {
    /* A program's timer may wake it every second, and each look wakes two threads. */
    if (reducer->has_just_woken && !reducer->was_busy)
      decision.next_look_ns = reducer->window.now_ns + WINDOW;
    return decision;
  }
  reducer->window = sample;
  return decision;
}

/* How long after a reduction these changes justify the next: as long as the least patient says. */
static uint64_t wait_for(const np_reducer *reducer, np_change_set changes) {
  uint64_t wait_ns = np_max(LEAST_LONGEST_WAIT, LONGEST_WAIT_PER_COST * reducer->cost_ns);
  for (np_change_kind kind = 0; kind < NP_CHANGE_KINDS; kind++)
    if (changes & np_change(kind))
      wait_ns = reducer->is_prompt && reducer->doublings[kind] == 0
                    ? 0
                    : np_min(wait_ns, watchdog_period(reducer) << reducer->doublings[kind]);
  return wait_ns;
}

np_reducer_decision np_reducer_surveyed(np_reducer *reducer, np_reducer_decision decision,
                                        np_change_set changes) {
  uint64_t now_ns = reducer->surveyed_ns = reducer->window.now_ns;
  decision.action = NP_LEAVE_ALONE;
  if (!changes) {
    reducer->clean_ns = now_ns;
    decision.reason = "nothing can have died";
  } else if (now_ns < reducer->reduction.end_ns + wait_for(reducer, changes)) {
    decision.reason = "such changes freed little before";
    decision.next_look_ns = now_ns + watchdog_period(reducer);
  } else {
    reducer->suspects = changes;
    decision.action = NP_REDUCE_NOW;
    decision.reason = "watchdog";
  }
  return decision;
}

/* Young garbage is no find, since an eden would have had it. What ordinary collections have freed
 * since the last reduction is one, since its memory goes back only now. */
static void learn_from_reduction(np_reducer *reducer, np_reducer_full full) {
  uint64_t before = np_max(full.old_bytes, reducer->reduction.live_bytes);
  if (np_excess(before, full.live_bytes) >= np_max(LEAST_FIND, before / LIVE_PER_FIND)) {
    forget_backoff(reducer);
    return;
  }
  for (np_change_kind kind = 0; kind < NP_CHANGE_KINDS; kind++)
    if (reducer->suspects & np_change(kind) && reducer->doublings[kind] < MOST_DOUBLINGS)
      reducer->doublings[kind]++;
}

void np_reducer_collected(np_reducer *reducer, np_reducer_full full) {
  reducer->cost_ns = full.cost_ns;
  reducer->recent_bytes = reducer->recent_bytes / 2 + (double)(full.old_bytes + full.young_bytes);
  reducer->recent_ns = reducer->recent_ns / 2 + (double)full.cost_ns;
  reducer->clean_ns = full.end_ns;
  if (!full.reduced)
    return;
  learn_from_reduction(reducer, full);
  reducer->reduction = full;
  reducer->surveyed_ns = full.end_ns;
  reducer->suspects = 0;
  reducer->was_busy = false;
  reducer->has_just_woken = true;
}
