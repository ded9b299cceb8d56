/* When to collect, and what allocation costs while collection is behind. Pure policy: it is told
 * numbers and knows no heap. Everything is in bytes unless it says otherwise.
 *
 * There is one account. *Held* is all the memory that cannot be used for a new object: live data,
 * and garbage at every stage on its way back. The *goal* is the live data plus a *budget* of
 * `heap-growth` of it, 15 MiB, and a little for each thread that allocates. The *ceiling* is the
 * goal for the most live data of late. The bound on memory has three steps:
 *
 *  1. No thread takes a block while that would put held above the ceiling. That is so for any
 *     number of threads, and whoever is descheduled.
 *  2. The ceiling rises only on evidence: bytes that a full collection has marked, or an object
 *     that is being allocated. Marking finds only what was reachable at one instant, the snapshot.
 *     So the ceiling never passes the goal for the peak live data.
 *  3. At the ceiling, the budget is taken up by young objects, old ones, a backlog or the finalizer
 *     queue. A cycle is then due for the first two, and the others drain without any allocation. So
 *     every wait ends.
 *
 * The rest only keeps programs away from the ceiling. Cycles start early enough to end below the
 * goal, and past a *line*, which is at least a *band* under that, allocation has a price in time.
 * It rises with the *debt*: the bytes by which the line is passed. During a full collection the
 * line climbs with the marking, which spreads the cost over the whole cycle. */
#ifndef NP_COLLECTOR_PACER_H
#define NP_COLLECTOR_PACER_H

#include <stdbool.h>
#include <stdint.h>

enum { NP_WHOLE_SHARE = 1024 };

typedef struct {
  uint64_t growth_percent; /* the budget's share of live data; 0 for the default */
  bool generational, memory_saver;
  bool in_rounds;    /* a cycle also frees, or else marks, what is allocated during it */
  uint64_t min_heap; /* the budgets are those for at least this much live data */
  bool manual;       /* nothing is ever due, and nothing has a price */
  uint64_t share;    /* of the floors under the budgets, in NP_WHOLE_SHARE parts; 0 for all */
} np_pacer_settings;

/* The heap as it is now. External memory includes the stacks of coroutines. */
typedef struct {
  uint64_t limit;
  uint64_t charged; /* ever allocated, external memory included */
  uint64_t held;
  /* Parts of `held`. What is in none of the first three is young. */
  uint64_t old;           /* cells that have survived a cycle */
  uint64_t old_external;  /* external memory that has */
  uint64_t backlog;       /* dead, but waiting for destructors or for retirement */
  uint64_t queued;        /* of `old`: kept only by the finalizer queue */
  uint64_t live_external; /* of `old_external`: what the last full collection left */
  uint64_t estimated;     /* of `live_external`: charged on a guess, so it earns no budget */
  bool drained;           /* some thread is emptying the queue; if not, that counts as live */

  uint64_t waste;  /* not in `held`: pages that the heap holds but has no use for */
  uint64_t marked; /* by the full collection that is under way, less what was queued */
  bool in_eden, in_full;
  bool has_spare_processor;
} np_pacer_load;

typedef struct {
  np_pacer_settings settings;
  uint64_t live;    /* cells, as the last full collection found them */
  uint64_t largest; /* the largest object since the last full collection began */
  uint64_t recent_peak, recent_largest; /* of those two; each falls a little at a full collection */
  uint64_t threads;                     /* that have been allocating */
  /* A large eden leaves the cache, so it allows only for those that have done so twice running. */
  uint64_t eden_threads, last_threads;
  bool has_had_threads; /* several at once */
  /* Every cycle reads roots, so budgets grow with them, which keeps the total time linear. */
  uint64_t outside_roots; /* all that are in no cell: stacks, handles and what callbacks visit */
  uint64_t eden_roots;    /* all that an eden reads */

  uint64_t just_promoted; /* by the last eden: known to be live, until the next one ends */
  uint64_t promotion;     /* a moving average, for each eden */
  uint64_t runway;        /* how far the heap grew while the last full collection marked */
  uint64_t staleness;    /* a full is due anyway once the heap has been allocated this many times */
  unsigned futile_edens; /* in a row, in which nearly everything survived */
  uint64_t fulls_before_try; /* until an eden is tried again */
  bool growing; /* the last full collection found nearly all of the growth still live */
  uint64_t snapshot_charged, full_snapshot_charged;
  uint64_t eden_young;          /* what the eden under way condemned */
  uint64_t full_old, full_held; /* at the last full collection's snapshot */
} np_pacer;

typedef enum { NP_NOTHING_DUE, NP_EDEN_DUE, NP_FULL_DUE } np_due;

/* Each is worse than those before it. */
typedef enum {
  NP_SOLVENT,
  NP_BEHIND,     /* pay by marking, if there is marking to do */
  NP_LATE,       /* or else by waiting; either takes at most a share of the thread's time */
  NP_OVERDUE,    /* pay in full */
  NP_AT_CEILING, /* take nothing */
} np_standing;

typedef struct {
  np_due due; /* once the cycle under way allows: only an eden can start during a full collection */
  const char *cause;
  uint64_t headroom; /* may be charged before it is worth asking again */
  np_standing standing;
  uint64_t price_ns;     /* for each 32 KiB that is allocated */
  uint64_t paid_percent; /* the most to pay, unless overdue, as a share of the time that it runs */
  bool full_lags;        /* so its marking is the one to help with, rather than an eden's */
} np_verdict;

np_pacer np_pacer_new(np_pacer_settings settings);
uint64_t np_pacer_budget(const np_pacer *pacer, const np_pacer_load *load);
uint64_t np_pacer_goal(const np_pacer *pacer, const np_pacer_load *load);
uint64_t np_pacer_ceiling(const np_pacer *pacer, const np_pacer_load *load);
uint64_t np_pacer_eden_budget(const np_pacer *pacer, const np_pacer_load *load);
/* False while nearly everything survives them, which would only be marked twice. */
bool np_pacer_uses_edens(const np_pacer *pacer);

/* For a thread that wants `bytes` more than are held, or 0 if that is under a block. */
np_verdict np_pacer_judge(const np_pacer *pacer, const np_pacer_load *load, uint64_t bytes);
/* An object of that size is live. With `beside_the_rest`, it was so when the last full collection
 * began, and therefore adds to what that one found. */
void np_pacer_note_object(np_pacer *pacer, uint64_t bytes, bool beside_the_rest);

/* After a change of settings. What is held may be far above the new goal, and is worked off like
 * the remains of a peak, so that no thread has to stop for a whole collection. */
void np_pacer_forgive(np_pacer *pacer, const np_pacer_load *load);
/* Raises the terms to those for a thread that marks in the collector's place. */
void np_pacer_delegate(np_verdict *verdict);

/* A cycle has read that many bytes of roots, of which `outside` were in no cell. */
void np_pacer_note_roots(np_pacer *pacer, bool full, uint64_t read, uint64_t outside);

/* At a cycle's snapshot, when `threads` had allocated since the last. */
void np_pacer_begin(np_pacer *pacer, bool full, uint64_t threads, const np_pacer_load *load);
/* Once it is swept. `survived` is of the cells that it condemned; for a full collection, without
 * those that only the finalizer queue keeps. */
void np_pacer_end(np_pacer *pacer, bool full, uint64_t survived, const np_pacer_load *load);

/* How much free memory the program will surely need before the next full collection ends. */
uint64_t np_pacer_pool_size(const np_pacer *pacer, const np_pacer_load *load);

#endif
