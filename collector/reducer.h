/* When the clock, and not allocation, calls for a collection. Pure policy over numbers and a clock.
 *
 * It watches the program in *windows* of about a second. A window is *busy* if much was allocated
 * or computed in it, and otherwise *quiet*. What it measures is an amount, of young, old and
 * external bytes alike, and not a smoothed rate: zero needs no special case, and nothing has to
 * decay.
 *
 * The first quiet window after a burst of allocation starts a *reduction*: a full collection that
 * gives all free memory back. Ordinary collections do not postpone it.
 *
 * The *watchdog* finds data that dies at other times. Its period is a multiple of what a full
 * collection costs. A busy program gets an ordinary full collection once a period has passed
 * without one. A quiet program gets a *survey* in each period, which says whether it has done
 * anything since the last reduction that can make garbage (see changes.h). If not, it is left
 * alone. If so it is reduced, but each time that frees next to nothing, the same kinds of change
 * have to wait twice as long. So a timer that allocates soon costs little, and does not hide a
 * handle that is freed.
 *
 * A library is called, drops its data, and returns. So when a program runs again after the heap was
 * known to be clean, its first quiet window gets a *prompt* survey, after which a kind of change
 * that has not been in vain does not wait at all. */
#ifndef NP_COLLECTOR_REDUCER_H
#define NP_COLLECTOR_REDUCER_H

#include "collector/change_kinds.h"

#include <stdbool.h>
#include <stdint.h>

#define NP_REDUCER_TICK_NS UINT64_C(250000000)

typedef struct {
  uint64_t now_ns;
  uint64_t charged;        /* bytes ever allocated */
  uint64_t mutator_cpu_ns; /* ever used by mutators outside neap_blocking */
  bool stirred; /* a mutator has run since the last reduction, or survey that found no change */
} np_reducer_sample;

/* A full collection that has ended. */
typedef struct {
  uint64_t end_ns, cost_ns;
  uint64_t charged;                /* bytes ever allocated, at its snapshot */
  uint64_t old_bytes, young_bytes; /* what it condemned */
  uint64_t live_bytes;             /* what it left of that */
  bool reduced;
} np_reducer_full;

typedef struct {
  bool memory_saver;
  np_reducer_sample window; /* at its start */
  bool awake;               /* the last sample was stirred */

  uint64_t cost_ns;               /* of the last full collection */
  double recent_bytes, recent_ns; /* full collections' sizes and costs, the older weighing less */
  uint64_t clean_ns;              /* when the heap was last known to hold no garbage */

  np_reducer_full reduction; /* the last */
  bool was_busy;             /* in some window since then */
  uint64_t surveyed_ns;      /* the last survey or reduction */
  bool has_just_woken;       /* no window has been quiet since the heap was clean */
  bool is_prompt;            /* the last survey to be asked for */
  np_change_set suspects;    /* the changes for which the watchdog has asked for a reduction */
  uint8_t doublings[NP_CHANGE_KINDS]; /* of the period that each kind has to wait */
} np_reducer;

typedef enum {
  NP_LEAVE_ALONE,
  NP_CHECK_WITH_FULL,
  NP_REDUCE_NOW,
  NP_SURVEY /* and pass the result to np_reducer_surveyed, for the real decision */
} np_reducer_action;

typedef struct {
  np_reducer_action action;
  const char *reason;    /* NULL if nothing was decided yet */
  uint64_t next_look_ns; /* NP_NEVER: not until a mutator stirs */
  double bytes_per_second, cpu_share;
  double utilisation; /* the share of time that collecting at this rate would leave the program */
} np_reducer_decision;

np_reducer np_reducer_new(uint64_t now_ns, bool memory_saver);
/* Call it at next_look_ns, and within a tick of any collection. Calling more often does no harm. */
np_reducer_decision np_reducer_look(np_reducer *reducer, np_reducer_sample sample);
/* Completes a decision of NP_SURVEY. */
np_reducer_decision np_reducer_surveyed(np_reducer *reducer, np_reducer_decision decision,
                                        np_change_set changes);
/* After every full collection, whatever its cause. */
void np_reducer_collected(np_reducer *reducer, np_reducer_full full);

#endif
