/* Hooks for the stress driver, which defines NEAP_PROBES and supplies the two functions. In any
 * other build they compile to nothing. */
#ifndef NP_HEAP_PROBES_H
#define NP_HEAP_PROBES_H

#include <stdbool.h>

/* Mistakes that the checks must be seen to catch. */
typedef enum {
  NP_FAULT_NO_GRACE_PERIOD,
  NP_FAULT_RELEASE_IN_PAUSE,
  NP_FAULT_PLAIN_COUNTER,
  NP_FAULT_RETIRE_CURRENT_BLOCK,
  NP_FAULT_PUBLISH_BEFORE_CLEAR,
  NP_FAULT_NO_SNAPSHOT_BARRIER,
  NP_FAULT_NO_REMEMBERED_SLOT,
  NP_FAULT_UNLOGGED_LONG_COPY,
  NP_FAULT_RELEASE_WITH_DESTRUCTORS,
  NP_FAULT_UNSETTLED_WEAK_SLOT,
  NP_FAULT_RUN_BEFORE_ROOTS,
  NP_FAULT_HASTY_LATE_READ,
  NP_FAULT_UNNOTED_WEAK_MOVE,
  NP_FAULT_UNLOGGED_RESIZE,
  NP_FAULT_SKIPPED_PAGE,
  NP_FAULT_LATE_PROTECTION
} np_planted_fault;

/* Points in the protocols at which another thread's progress matters. */
typedef enum {
  NP_STEP_POLL,
  NP_STEP_BLOCK,
  NP_STEP_UNBLOCK,
  NP_STEP_RESUMED,
  NP_STEP_DUTY,
  NP_STEP_ACQUIRE_BLOCK,
  NP_STEP_LOG_FLUSH,
  NP_STEP_CONDEMN,
  NP_STEP_SCAN_CARDS,
  NP_STEP_MARK_SLICE,
  NP_STEP_END_MARKING,
  NP_STEP_WEAK_READ,
  NP_STEP_CLEAR_WEAK,
  NP_STEP_CLEAR_SLOT,
  NP_STEP_REVIVE,
  NP_STEP_EPHEMERON_WAIT,
  NP_STEP_SWEEP,
  NP_STEP_DESTRUCTORS,
  NP_STEP_UNLINK,
  NP_STEP_UNPUBLISH,
  NP_STEP_GRACE_PERIOD,
  NP_STEP_POOL,
  NP_STEP_RELEASE,
  NP_STEP_INSPECT,
  NP_STEP_SWITCH_STACK,
  NP_STEP_EXTEND,
  NP_STEP_JOB,
  NP_STEP_PROTECT
} np_protocol_step;

#ifdef NEAP_PROBES
bool np_fault(np_planted_fault fault);
void np_step(np_protocol_step step);
#else
static inline bool np_fault(np_planted_fault fault) {
  (void)fault;
  return false;
}
static inline void np_step(np_protocol_step step) {
  (void)step;
}
#endif

#endif
