/* The collector's state. */
#ifndef NP_COLLECTOR_COLLECTOR_H
#define NP_COLLECTOR_COLLECTOR_H

#include "collector/changes.h"
#include "collector/commons.h"
#include "collector/crew.h"
#include "collector/cycle.h"
#include "collector/delegation.h"
#include "collector/finalizers.h"
#include "collector/guest.h"
#include "collector/ledger.h"
#include "collector/mark_queue.h"
#include "collector/ranges.h"
#include "collector/reducer.h"
#include "collector/tracking.h"
#include "collector/weak.h"

#define NP_FIRST_LOOK (64 * NP_KIB) /* less than any eden */

/* Who runs the cycles. */
typedef enum {
  NP_UNSTAFFED, /* none has been needed yet */
  NP_THREADED,  /* the collectors' lane */
  NP_DORMANT,   /* a fork has left that behind. The next allocation or request calls it again */
  NP_THREADLESS /* the program's threads: concurrent is off, or the system refused a thread */
} np_staffing;

typedef struct np_collector {
  np_mark_queue queues[NP_SCOPES];
  np_chunks chunks;
  np_finalizers finalizers;
  np_changes changes;
  np_delegation delegation;
  np_stake stake;
  np_worker worker;
  const np_guest *guest;  /* or NULL. Set before any thread attaches */
  np_mutex handover_lock; /* guards what mutators add to a cycle after its snapshot */
  _Alignas(NP_CACHE_LINE) np_weak_state weak;

  /* Hints for mutators, who read them without the lock. */
  _Atomic uint64_t look_at; /* the pacer has nothing to say until this much is charged */
  _Atomic uint64_t cycles_ended;
  _Atomic unsigned assistants, waiters; /* mutators that are paying in each way */
  _Atomic bool eden_may_be_wanted;      /* for a full collection, between its slices */
  _Atomic bool fork_is_waiting;         /* likewise */
  _Atomic bool automatic;               /* see neap_set_automatic. Written under the lock */
  _Atomic bool watches_clock;           /* see np_watch_the_clock. Likewise */
  _Atomic bool forbidden;               /* see np_forbid_collection. Likewise */
  _Atomic bool owes_pause;              /* the cycle's latest pause found that, and did nothing */

  /* Guards everything below but the last group. It may be taken in a pause, so nobody takes the
   * world's lock while holding it. */
  _Alignas(NP_CACHE_LINE) np_mutex lock;
  np_condition progress; /* a cycle or a turn has ended */
  np_staffing staffing NP_GUARDED_BY(np_collector_lock);
  bool stopping NP_GUARDED_BY(np_collector_lock);

  np_plan wanted[NP_SCOPES + 1]; /* the requests for each scope, and for none */
  /* Tickets: of the latest cycle to be accepted, and to have finished covering such a plan. */
  uint64_t started, finished[NP_SCOPES + 1][NP_GIVE_BACK_LEVELS];
  np_give_back last_give_back NP_GUARDED_BY(np_collector_lock); /* of the latest with a scope */
  /* A fair lock: a cycle, a fork and a snapshot exclude one another. */
  uint64_t next_turn NP_GUARDED_BY(np_collector_lock);
  uint64_t turn NP_GUARDED_BY(np_collector_lock);
  /* The worker's place in that line. It holds no thread while it waits there. */
  bool in_line NP_GUARDED_BY(np_collector_lock);
  uint64_t place NP_GUARDED_BY(np_collector_lock);
  np_reducer_decision survey NP_GUARDED_BY(np_collector_lock); /* that it wants the turn for */
  /* `cycle` has given up the turn in the middle of its marking: for a fork, while it is forbidden
   * or, if `awaits_step`, until the next neap_step. */
  bool suspended NP_GUARDED_BY(np_collector_lock);
  bool awaits_step NP_GUARDED_BY(np_collector_lock);
  /* When collection was last forbidden, and for how long in all before that. */
  uint64_t ban_began_ns NP_GUARDED_BY(np_collector_lock);
  uint64_t past_bans_ns NP_GUARDED_BY(np_collector_lock);
  uint64_t step_ticket NP_GUARDED_BY(np_collector_lock); /* that neap_step is working for, or 0 */

  np_ledger ledger NP_GUARDED_BY(np_collector_lock);
  /* The one mutator that may take blocks while it collects at the limit, or NULL. Also read without
   * the lock: a thread that misses it has taken its block before that collection can start. */
  _Atomic(const neap_mutator *) admitted;
  np_reducer reducer NP_GUARDED_BY(np_collector_lock);
  uint64_t reducer_due_ns NP_GUARDED_BY(np_collector_lock);

  /* For whoever has the turn. */
  np_cycle cycle;
  uint64_t pool_bytes, last_full_epoch, snapshots;
  np_crew crew;
  np_tracking tracking;
  np_root_ranges ranges;

  uint64_t mutator_cpu_ns, cpu_looks; /* under the world's lock */
} np_collector;

static inline void np_lock_collector(np_collector *collector)
    NP_LOCKS(np_collector_lock) NP_LOCKING_UNCHECKED {
  np_lock(&collector->lock);
}
static inline void np_unlock_collector(np_collector *collector)
    NP_UNLOCKS(np_collector_lock) NP_LOCKING_UNCHECKED {
  np_unlock(&collector->lock);
}

/* Nobody has the turn or is in line for it. */
static inline bool np_turn_is_free(const np_collector *collector) NP_HOLDS(np_collector_lock) {
  return collector->turn == collector->next_turn;
}

/* On failure, stopping and freeing are still due. */
bool np_collector_create(neap_heap *heap, neap_error *error);
/* With no mutator left: ends its jobs, and dooms every object that has a destructor. */
void np_collector_stop(neap_heap *heap);
void np_collector_free(neap_heap *heap);

/* Around a fork, with the turn held. */
void np_collector_lock_for_fork(neap_heap *heap);
void np_collector_unlock_after_fork(neap_heap *heap, bool in_child);

#endif
