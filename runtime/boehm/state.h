/* What the whole layer shares: one heap, one lock, and a record for each thread. */
#ifndef NP_BOEHM_STATE_H
#define NP_BOEHM_STATE_H

#include "runtime/boehm/interface.h"
#include "runtime/heap/heap.h"

enum { NB_FREED_LARGE = 8 };

/* Cells that GC_free has given to a thread. To the heap they are still allocated, and each pause
 * forgets them, so that a collection can have them. */
typedef struct {
  void **lists; /* for each of the mutator's runs; linked through the cells' first words */
  size_t list_count;
  void *large[NB_FREED_LARGE];
  size_t next_large;
  bool has_any;
} nb_freed;

typedef struct {
  neap_mutator *mutator;
  /* Calls of the layer that the thread is inside. Only it writes this. */
  _Atomic unsigned depth;
  _Atomic bool owes_poll; /* it has declined to halt */
  nb_freed freed;

  /* See signals.c. */
  _Atomic uint32_t halting;
  bool halts_for_fork;
  const char *halted_at; /* the top of its stack */

  char **stack_bottom; /* GC_stackbottom for the first thread, and else the next field */
  char *own_bottom;
  const char *finalizing_at; /* the frame that is running finalizers unasked, or NULL */
  nb_word last_descriptor;
  const neap_type *last_type; /* for that, or NULL */
} nb_thread;

typedef struct {
  _Atomic(neap_heap *) heap; /* NULL until GC_init */
  _Atomic size_t padding;    /* 1 if a pointer just past an object is to keep it */

  /* Boehm's allocation lock, which here guards the layer's tables. A thread holds it only inside
   * the layer and across no safepoint, so it is free in every pause. */
  np_mutex lock;
  _Atomic unsigned lock_waiters;

  _Atomic size_t threads; /* that are registered */
  _Atomic bool has_news;  /* for chores.h */
  _Atomic uint64_t collections_begun;
  _Atomic uint64_t bytes_at_collection; /* that had been allocated when the last ended marking */

  _Atomic(nb_callback *) on_start, on_finalizers;
  _Atomic(nb_out_of_memory *) on_out_of_memory;
  _Atomic(nb_warning *) on_warning;
} nb_shared;

extern nb_shared nb;
/* NULL unless the thread is registered. The model makes it safe to read in a signal handler. */
extern _Thread_local nb_thread *nb_self __attribute__((tls_model("initial-exec")));

static inline neap_heap *nb_heap(void) {
  return atomic_load_explicit(&nb.heap, memory_order_acquire);
}

/* What GC_push_other_roots is at first. */
void nb_push_nothing(void);

void nb_lock(void) NP_LOCKS(nb.lock);
void nb_unlock(void) NP_UNLOCKS(nb.lock);
/* For the collector, in a long loop: lets the program's threads go first. */
void nb_share_lock(void) NP_HOLDS(nb.lock);

#endif
