/* The spare memory that the process's heaps have between them.
 *
 * A heap's budgets have floors, so that even one with no live data collects only every few MiB. A
 * thousand heaps cannot each have that. So each gets a *share* of the floors: twice its part of
 * what the process has allocated of late, but no more than all, and no less than 1/32. One heap, or
 * two that are equally busy, have whole shares, and however many there are the shares add up to
 * two, plus the least for each.
 *
 * A busy heap fits itself to its share at its next cycle. An idle one has no next cycle, and keeps
 * what its last share let it take. So once its share has fallen by a third it is *squeezed*: a
 * reduction gives back its garbage and its pool. The heaps of up to 64 MiB thus hold at most three
 * whole floors between them. A larger one is left to its own cycles and its reducer.
 *
 * "Of late" is measured in bytes and not in time: all counts are halved each time the process has
 * allocated 256 MiB. A heap with concurrent=off takes no part, so its collections stay
 * reproducible.
 */
#ifndef NP_COLLECTOR_COMMONS_H
#define NP_COLLECTOR_COMMONS_H

#include "runtime/os/sync.h"

#include <sys/queue.h>

/* A heap's part. Written under the commons' lock. */
typedef struct np_stake {
  /* These are also read without it. */
  _Atomic uint64_t share;  /* in NP_WHOLE_SHARE parts */
  _Atomic uint64_t stride; /* bytes that it may allocate before it reports again */
  _Atomic bool squeezed;   /* the cycle that answers clears it */

  neap_heap *heap;
  uint64_t reported_bytes;         /* charged, as of its last report */
  uint64_t recent_bytes, halvings; /* and how many of the process's have been applied to that */
  uint64_t squeezed_at_bytes;      /* the first of those, when it was last squeezed */
  uint64_t granted; /* its largest share since it was last squeezed, or 0 if that is the least */
  LIST_ENTRY(np_stake) among_granted;
} np_stake;

/* The caller of each of these holds no lock. */
void np_stake_init(np_stake *stake, neap_heap *heap);
/* For a mutator. Counts what the heap has allocated, sets its share, and squeezes others if that is
 * due. */
void np_commons_report(np_stake *stake);
/* For a heap that has gone quiet and been reduced, or is ending. Only a report undoes it. */
void np_commons_withdraw(np_stake *stake);

/* Around a fork, after every heap's locks and before the lanes'. */
void np_commons_lock(void);
void np_commons_unlock(void);

#endif
