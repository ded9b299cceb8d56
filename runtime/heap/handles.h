/* Handles: roots in a table that is scanned off the pause. A finalizer's registration is an entry
 * in the same table that is not a root until it is queued. */
#ifndef NP_HEAP_HANDLES_H
#define NP_HEAP_HANDLES_H

#include "runtime/os/sync.h"

typedef enum { NP_HANDLE_FREE, NP_HANDLE_STRONG, NP_HANDLE_WATCHED } np_handle_kind;

struct neap_handle {
  _Atomic uint64_t word;
  _Atomic uintptr_t link; /* the next on the holder's list, with the kind in the low bits */
};

typedef struct {
  neap_handle *first, *last;
  size_t count;
} np_handle_list;

typedef struct np_handle_page np_handle_page;

typedef struct {
  np_mutex lock; /* guards `free`, and the adding of pages */
  np_handle_list free;
  _Atomic(np_handle_page *) pages; /* pages are added at the front, and last as long as the heap */
} np_handles;

void np_handles_init(np_handles *handles);
void np_handles_free(np_handles *handles);

static inline np_handle_kind np_handle_kind_of(const neap_handle *handle) {
  return (np_handle_kind)(NP_GET(handle->link) & 3);
}

void np_handle_append(np_handle_list *list, neap_handle *handle, np_handle_kind kind);
/* NULL if the list is empty. The handle keeps its kind. */
neap_handle *np_handle_pop(np_handle_list *list);
void np_handle_splice(np_handle_list *to, np_handle_list *from);

/* NULL if memory is short. */
neap_handle *np_handle_take(neap_mutator *mutator, uint64_t word, np_handle_kind kind);
/* For a strong handle. The caller logs the word that this returns. */
uint64_t np_handle_exchange(const neap_heap *heap, neap_handle *handle, uint64_t word);
/* The caller has logged the word, as for any deleted reference. */
void np_handle_give(neap_mutator *mutator, neap_handle *handle);
/* Returns the mutator's spare handles to the table. */
void np_handles_flush(neap_mutator *mutator);

/* Visits the strong handles, skipping pages where none was made in `epoch` or later. Mutators may
 * be running. */
void np_handles_visit(const np_handles *handles, uint64_t epoch, neap_visitor *visitor);

#endif
