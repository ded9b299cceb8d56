/* Keeps the heap's one account: turns its counters into the load that the pacer judges. */
#ifndef NP_COLLECTOR_LEDGER_H
#define NP_COLLECTOR_LEDGER_H

#include "collector/cycle.h"
#include "collector/pacer.h"

/* How much external memory a cycle has left is known only once the destructors and finalizers that
 * it queued have run. Until then a survey is open, and the memory in doubt counts as backlog. */
typedef struct {
  bool open;
  uint64_t added_bytes;        /* external_added_bytes, at the cycle's snapshot */
  uint64_t doomed, finalizers; /* how many of each must have been dealt with */
  uint64_t result_bytes;       /* of the last survey to close */
} np_survey;

/* Under the collector's lock. */
typedef struct {
  np_pacer pacer;
  np_survey any_cycle, full_cycle;
  uint64_t external_at_snapshot; /* external_added_bytes */
  uint64_t queued_at_full;       /* bytes in the finalizer queue, at the last full snapshot */
  uint64_t fulls_begun, fulls_ended;
  bool eden_open, full_open; /* the pacer has heard of such a cycle's snapshot, but not its end */
  /* Holes between objects are waste only if nothing fills them. So waste is the least that was
   * unused at any time since the last full collection but one; these are for that and the last. */
  uint64_t least_unused[2];
  /* It is also at most the holes beside which new pages were taken. Others may be unused just
   * because the budget was cut, and then each cut would justify the next. */
  uint64_t passed_over;
  uint64_t pages;             /* bytes, as last seen */
  uint64_t retained_bytes;    /* of the directories' empty blocks: those that unlinking has left */
  uint64_t stranded_bytes;    /* the pool's, at the last full collection. They are waste too */
  uint64_t queue_visits;      /* calls of neap_finalizer_next that have been noticed */
  uint64_t patience_ends_ns;  /* unless there is another; NP_NEVER if no thread has had to stop */
  bool has_several_parties;   /* a thread other than the queue's last visitor has allocated */
  unsigned tight_collections; /* in a row at the limit, that made almost no room */
} np_ledger;

void np_ledger_init(np_ledger *ledger, const neap_heap *heap);

/* After a change to the limit or to the pacer's settings. */
void np_ledger_settings_changed(neap_heap *heap) NP_HOLDS(np_collector_lock);
/* Whether a cycle is due. */
np_verdict np_ledger_judge(neap_heap *heap) NP_HOLDS(np_collector_lock);
/* The same for a mutator that wants `bytes` more, and what it must pay. It `reuses` if it will take
 * them from a directory, and not from the pool. `creditor` says what is furthest behind, as the
 * detail of a stall. */
np_verdict np_ledger_judge_for(const neap_mutator *mutator, uint64_t bytes, bool reuses,
                               const char **creditor) NP_HOLDS(np_collector_lock);
/* Whether the finalizer queue has entries that another thread is taking. */
bool np_ledger_awaits_finalizers(const neap_mutator *mutator) NP_HOLDS(np_collector_lock);

/* After the snapshot. */
void np_ledger_begin(const np_cycle *cycle);
/* Once a cycle has unlinked all the empty blocks that it is going to. */
void np_ledger_note_unlinking(neap_heap *heap);
/* After the sweep, outside any pause. Returns how many bytes the pool should keep. */
uint64_t np_ledger_end(const np_cycle *cycle);

#endif
