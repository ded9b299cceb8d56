/* A handle, and lists of them that are linked through the handles themselves. */
#ifndef NP_HEAP_HANDLE_LIST_H
#define NP_HEAP_HANDLE_LIST_H

#include "runtime/os/sync.h"

typedef enum {
  NP_HANDLE_FREE,   /* zero, so that a handle in a released page is still seen to be free */
  NP_HANDLE_STRONG, /* a root */
  NP_HANDLE_WATCHED /* no root: a finalizer's registration, or its entry in the index */
} np_handle_kind;

struct neap_handle {
  _Atomic uint64_t word;
  _Atomic uintptr_t link; /* the next on the holder's list, with the kind in the low bits */
};

typedef struct {
  neap_handle *first, *last;
  size_t count;
} np_handle_list;

static inline np_handle_kind np_handle_kind_of(const neap_handle *handle) {
  return (np_handle_kind)(NP_GET(handle->link) & 3);
}

static inline neap_handle *np_handle_next(const neap_handle *handle) {
  return (neap_handle *)(NP_GET(handle->link) & ~(uintptr_t)3);
}

/* Moves all of `from` to the end of `to`, in constant time. */
static inline void np_handle_splice(np_handle_list *to, np_handle_list *from) {
  if (!from->first)
    return;
  if (to->last)
    NP_SET(to->last->link, (uintptr_t)from->first | np_handle_kind_of(to->last));
  else
    to->first = from->first;
  to->last = from->last;
  to->count += from->count;
  *from = (np_handle_list){0};
}

static inline void np_handle_append(np_handle_list *list, neap_handle *handle,
                                    np_handle_kind kind) {
  NP_SET(handle->link, kind);
  np_handle_splice(list, &(np_handle_list){handle, handle, 1});
}

/* NULL if the list is empty. The handle keeps its kind. */
static inline neap_handle *np_handle_pop(np_handle_list *list) {
  neap_handle *handle = list->first;
  if (handle) {
    list->first = np_handle_next(handle);
    if (--list->count == 0)
      list->last = NULL;
  }
  return handle;
}

#endif
