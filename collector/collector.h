/* The collector's state. */
#ifndef NP_COLLECTOR_COLLECTOR_H
#define NP_COLLECTOR_COLLECTOR_H

#include "collector/changes.h"
#include "collector/crew.h"
#include "collector/cycle.h"
#include "collector/delegation.h"
#include "collector/finalizers.h"
#include "collector/ledger.h"
#include "collector/mark_queue.h"
#include "collector/reducer.h"
#include "collector/weak.h"

typedef struct np_collector {
  np_mark_queue queues[NP_SCOPES];
  np_chunks chunks;
  np_finalizers finalizers;
  np_changes changes;
  np_delegation delegation;
  np_mutex handover_lock; /* guards what mutators add to a cycle after its snapshot */
  _Alignas(NP_CACHE_LINE) np_weak_state weak;

  /* Hints for mutators, who read them without the lock. */
  _Atomic uint64_t look_at; /* the pacer has nothing to say until this much is charged */
  _Atomic uint64_t cycles_ended;
  _Atomic unsigned assistants, waiters; /* mutators that are paying in each way */
  _Atomic bool eden_may_be_wanted;      /* for a full collection, between its slices */
  _Atomic bool fork_is_waiting;         /* likewise */

  /* Guards everything below but the last group. It may be taken in a pause, so nobody takes the
   * world's lock while holding it. */
  _Alignas(NP_CACHE_LINE) np_mutex lock;
  np_condition summons;  /* for the thread */
  np_condition progress; /* a cycle or a turn has ended */
  np_thread thread;
  bool stopping NP_GUARDED_BY(np_collector_lock);
  /* A fork has left the thread behind. The next summons starts another. */
  bool dormant NP_GUARDED_BY(np_collector_lock);
  np_plan wanted[NP_SCOPES + 1]; /* the requests for each scope, and for none */
  /* Tickets: of the latest cycle to be accepted, and to have finished covering such a plan. */
  uint64_t started, finished[NP_SCOPES + 1][NP_GIVE_BACK_LEVELS];
  np_give_back last_give_back NP_GUARDED_BY(np_collector_lock); /* of the latest with a scope */
  /* A fair lock: a cycle, a fork and a snapshot exclude one another. */
  uint64_t next_turn NP_GUARDED_BY(np_collector_lock);
  uint64_t turn NP_GUARDED_BY(np_collector_lock);
  /* `cycle` has given up the turn for a fork, in the middle of its marking. */
  bool suspended NP_GUARDED_BY(np_collector_lock);
  np_ledger ledger NP_GUARDED_BY(np_collector_lock);
  /* The one mutator that may take blocks while it collects at the limit, or NULL. Also read without
   * the lock: a thread that misses it has taken its block before that collection can start. */
  _Atomic(const neap_mutator *) admitted;
  np_reducer reducer NP_GUARDED_BY(np_collector_lock);
  uint64_t reducer_due_ns NP_GUARDED_BY(np_collector_lock);

  /* For whoever has the turn. */
  np_cycle cycle;
  uint64_t pool_bytes, last_full_epoch;
  np_crew crew;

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

/* Starts the thread, unless concurrent=off. On failure, stopping and freeing are still due. */
bool np_collector_create(neap_heap *heap, neap_error *error);
/* With no mutator left: ends its threads, and dooms every object that has a destructor. */
void np_collector_stop(neap_heap *heap);
void np_collector_free(neap_heap *heap);

/* Around a fork, with the turn held. */
void np_collector_lock_for_fork(neap_heap *heap);
void np_collector_unlock_after_fork(neap_heap *heap, bool in_child);

#endif
