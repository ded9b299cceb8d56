/* When a program has gone quiet enough to shrink the heap. Pure policy over numbers and a clock.
 *
 * It watches windows of a second. What it measures is an amount, of young, old and external bytes
 * alike, and not a smoothed rate: zero needs no special case, and nothing has to decay. It is not
 * told of ordinary collections, so they cannot postpone a reduction. */
#ifndef NP_COLLECTOR_REDUCER_H
#define NP_COLLECTOR_REDUCER_H

#include <stdbool.h>
#include <stdint.h>

#define NP_REDUCER_TICK_NS UINT64_C(250000000)

typedef struct {
  uint64_t now_ns;
  uint64_t charged;          /* bytes ever allocated */
  uint64_t mutator_cpu_ns;   /* ever used by mutators outside neap_blocking */
  uint64_t full_collections; /* ever */
  bool stirred;              /* a mutator has run since the last reduction */
} np_reducer_sample;

typedef struct {
  np_reducer_sample window;  /* at its start */
  np_reducer_sample checked; /* when a busy program's heap was last known to have had a full mark */
  uint64_t reduced_ns, reduced_charged, reduced_live;
  uint64_t cost_ns; /* of the last full collection; the caller may set it after ordinary ones */
  bool was_busy;    /* in some window since then */
  bool awake;
} np_reducer;

typedef enum { NP_LEAVE_ALONE, NP_CHECK_WITH_FULL, NP_REDUCE_NOW } np_reducer_action;

typedef struct {
  np_reducer_action action;
  const char *reason;    /* NULL if the window is still open, and nothing was decided */
  uint64_t next_look_ns; /* NP_NEVER: not until a mutator stirs */
  double bytes_per_second, cpu_share;
  double utilisation; /* the share of time that collecting at this rate would leave the program */
} np_reducer_decision;

np_reducer np_reducer_new(uint64_t now_ns);
/* Call it at next_look_ns, and within a tick of any collection. Calling more often does no harm. */
np_reducer_decision np_reducer_look(np_reducer *reducer, np_reducer_sample sample);
/* After any reducing collection. `charged` is as of its snapshot. */
void np_reducer_reduced(np_reducer *reducer, uint64_t now_ns, uint64_t charged, uint64_t live,
                        uint64_t cost_ns);

#endif
