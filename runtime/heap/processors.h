/* Sharing processors between the program's threads and the library's.
 *
 * The kernel lets a thread that has a processor keep it for some milliseconds, and the library sets
 * no priorities. So each side offers its processor when the other may be queued for it: the
 * library's threads after each short slice, and mutators once after one of those has been woken.
 *
 * That is not enough for long work. If more threads stay runnable than there are processors, the
 * kernel sooner or later puts two together that do not offer. So the collector also *steps aside*.
 *
 * All of this is hints. A wake-up that is missed costs a few milliseconds, and nothing else. */
#ifndef NP_HEAP_PROCESSORS_H
#define NP_HEAP_PROCESSORS_H

#include "runtime/heap/mutator.h"

typedef enum {
  NP_SPARE,    /* the mutators leave a processor to the library */
  NP_ONE_EACH, /* they have them all */
  NP_CROWDED,  /* they take turns */
  NP_CONTENDED /* other threads have been taking what was offered, so nobody offers */
} np_crowding;

typedef struct {
  _Atomic size_t mutators;        /* that were running at the last count */
  _Atomic size_t stalled;         /* threads that cannot go on until the library's have */
  _Atomic uint64_t wakings;       /* of the library's threads, with no processor for them */
  _Atomic uint64_t wary_until_ns; /* each offer that a stranger takes moves it on */
  _Atomic bool prefaulting;       /* the releaser is, which it cannot do in short slices */
  np_mutex lock;
  np_condition recalled;
  _Atomic bool aside; /* the collector is. Written under the lock */
} np_processors;

/* Also in a forked child. */
void np_processors_init(np_processors *processors);

np_crowding np_crowding_of(const neap_heap *heap);

/* Waits a little while `*value` is `seen`, for a caller that will then sleep. A mutator waits
 * longer, since the kernel may wake it on another mutator's processor. */
void np_linger(neap_heap *heap, const _Atomic uint64_t *value, uint64_t seen);

/* ---- For the library's threads. On any other they do nothing ---- */

/* Whether its slice is over, and it would do any good. */
bool np_should_give_way(const neap_heap *heap);
/* For any loop that can be long, with no lock held. */
void np_share_processor(neap_heap *heap);
/* The same, even if the slice is not over. */
void np_give_way(neap_heap *heap);

/* ---- For the collector ---- */

bool np_collector_has_processor(const neap_heap *heap);
/* Sleeps until the deadline, or less long. Returns whether it was recalled. */
bool np_step_aside(neap_heap *heap, uint64_t deadline_ns);

/* ---- For any thread that holds no lock ---- */

void np_recall_collector(neap_heap *heap);
void np_note_prefaulting(neap_heap *heap, bool prefaulting);
/* Around a wait that only the library's threads can end. They give way to nobody meanwhile. */
void np_begin_stall(neap_heap *heap);
void np_end_stall(neap_heap *heap);
/* Just after waking one of the library's threads. */
void np_note_waking(neap_heap *heap);
/* For a mutator that is waiting. False, having done nothing, if it should sleep instead. */
bool np_wait_awake(neap_heap *heap);
/* For a mutator, now and then. */
void np_offer_processor(neap_mutator *mutator);

#endif
