/* One collection, as a machine that goes through the phases of runtime/heap/phase.h. It does not
 * decide when to run: see schedule.h. */
#ifndef NP_COLLECTOR_CYCLE_H
#define NP_COLLECTOR_CYCLE_H

#include "collector/convergence.h"
#include "collector/forecast.h"
#include "collector/plan.h"
#include "sweeper/unlink.h"

extern np_role np_collector_lock;

/* See rounds.h. */
typedef struct {
  bool are_taken; /* the cycle marks in rounds */
  bool is_last;   /* the round under way is, unless it gives up */
  unsigned count;
  np_convergence convergence;
  uint64_t began_ns, resumed_ns; /* after the round's first pause, and after its latest */
} np_rounds;

/* It belongs to whoever has the turn, and to the conductor during that thread's pauses. */
typedef struct np_cycle {
  /* Given. Start the rest zeroed. */
  neap_heap *heap;
  np_plan plan;
  uint64_t ticket;                 /* see np_request */
  const np_stopped_world *stopped; /* if all up to NP_PHASE_RETIRE is one pause */

  np_block_list young;    /* the blocks that mutators took before the snapshot */
  np_handle_list watched; /* the finalizers of the objects that it condemns */
  np_handle_list chosen;  /* those of them that it will queue */
  bool awaits_handover;   /* some mutators may still owe it their roots: see handover.h */
  bool has_c_stacks;      /* the pause has read those */
  np_rounds rounds;
  np_forecast forecast;
  np_unlinking unlinking;
  uint64_t charged_bytes, external_added_bytes; /* the counters at the snapshot */
  uint64_t old_bytes, young_bytes;              /* cells allocated then */
  uint64_t queued_bytes;                        /* kept by the finalizer queue then */
  uint64_t allocating_threads;                  /* that had taken a block since the last snapshot */
  uint64_t revived_bytes;
  uint64_t survived_bytes; /* of the cells condemned */
  uint64_t mark_start_ns;
  uint64_t cpu_ns;           /* spent on a full collection by whoever ran it */
  uint64_t interruptible_ns; /* from when on its marking stops for an eden that may be wanted */
  uint64_t suspendable_ns, suspended_ns; /* the same for a fork, and when it last did stop */
  uint64_t slice_end_ns;                 /* the same for other heaps, or 0 */
  uint64_t deadline_ns;                  /* the same for the end of a neap_step, or 0 */
  neap_event event;
} np_cycle;

static inline np_phase np_cycle_phase(const np_cycle *cycle) {
  return np_heap_phase(cycle->heap, cycle->plan.scope);
}

/* Does the work of the cycle's phase, and as a rule moves on to the next. It stays in NP_PHASE_MARK
 * or NP_PHASE_UNLINK while there is more to do. The first step leaves NP_PHASE_IDLE, and the last
 * returns there; those two must not be taken inside a pause. */
void np_cycle_step(np_cycle *cycle);

/* Between two steps: whether it should give up the turn, for a fork, at its deadline or while
 * collection is forbidden; and whether it should give up its thread to another heap. */
bool np_cycle_should_suspend(const np_cycle *cycle);
bool np_cycle_should_make_way(const np_cycle *cycle);

/* Counts a pause of that many ns as the cycle's. */
static inline void np_cycle_count_pause(np_cycle *cycle, uint64_t ns) {
  cycle->event.pause_count++;
  cycle->event.pause_total_ns += ns;
  cycle->event.pause_max_ns = np_max(cycle->event.pause_max_ns, ns);
}

#endif
