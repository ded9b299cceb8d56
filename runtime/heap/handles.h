/* Handles: roots in a table that is scanned off the pause. A finalizer's registration is an entry
 * in the same table that is not a root until it is queued.
 *
 * A handle cannot move, so the table shrinks only by pages that have become wholly free. New
 * handles come from the fullest pages, which lets the others drain. */
#ifndef NP_HEAP_HANDLES_H
#define NP_HEAP_HANDLES_H

#include "runtime/heap/handle_pages.h"

/* Free handles that a mutator holds, so that it seldom takes the table's lock. */
typedef struct {
  const np_handle_page *home; /* where it last got some. Only compared, as it may be released */
  np_handle_list spare;       /* of that page, to be used next */
  np_handle_list leaving;     /* to go back: reusing them would keep sparse pages from draining */
} np_handle_cache;

typedef struct {
  np_handle_pages pages;
} np_handles;

void np_handles_init(np_handles *handles);
void np_handles_free(np_handles *handles);

/* NULL if memory is short. */
neap_handle *np_handle_take(neap_mutator *mutator, uint64_t word, np_handle_kind kind);
/* For a strong handle. The caller logs the word that this returns. */
uint64_t np_handle_exchange(const neap_heap *heap, neap_handle *handle, uint64_t word);
/* The caller has logged the word, as for any deleted reference. */
void np_handle_give(neap_mutator *mutator, neap_handle *handle);
/* Empties the mutator's cache into the table. */
void np_handles_flush(neap_mutator *mutator);

/* For whoever runs the cycle, outside a pause. Releases the wholly free pages, either `always` or
 * if most of a large table is free. */
void np_handles_shrink(np_handles *handles, bool always);

/* Visits the strong handles, skipping those last set before `epoch`. Mutators may
 * be running, but np_handles_shrink may not. */
void np_handles_visit(neap_heap *heap, uint64_t epoch, neap_visitor *visitor);

#endif
