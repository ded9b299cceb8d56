/* The memory behind handles. Pages are cut from *slabs*, mappings that last as long as the heap, so
 * a freed handle can always be read and a second free of it is caught. What is known about a page
 * stands in a *record* outside it, so releasing the page loses nothing. */
#ifndef NP_HEAP_HANDLE_PAGES_H
#define NP_HEAP_HANDLE_PAGES_H

#include "runtime/heap/handle_list.h"

enum {
  NP_HANDLE_PAGE_BYTES = 16384,
  NP_PAGE_HANDLES = NP_HANDLE_PAGE_BYTES / sizeof(neap_handle) - 1,
  NP_HANDLE_BATCH = 64 /* the most handles that move while the lock is held */
};

/* A page is in one *bin*, by how many of its handles are *lent*: in use, or in a mutator's cache.
 * Handles are taken from the first bin that has a page. */
enum {
  NP_PARTLY_LENT_BINS = 8,             /* from the fullest pages to the emptiest */
  NP_BIN_UNLENT = NP_PARTLY_LENT_BINS, /* wholly free, but not released */
  NP_BIN_VACANT,                       /* released, or never used */
  NP_BIN_ALL_LENT,
  NP_HANDLE_BINS
};

typedef struct np_handle_record np_handle_record;
typedef struct np_handle_slab np_handle_slab;

/* Aligned to its size, so that a handle finds it by masking. */
typedef struct {
  np_handle_record *record;       /* constant while the page is in use */
  _Atomic uint64_t written_epoch; /* when a strong handle here was last made or set */
  neap_handle handles[NP_PAGE_HANDLES];
} np_handle_page;

typedef struct {
  np_mutex lock; /* guards the rest, and the records */
  np_handle_slab *slabs;
  np_handle_record *bins[NP_HANDLE_BINS];
  /* The list of pages *in use*, which are those that are not vacant. It is also walked without the
   * lock: pages join only at the front, and leave only in np_handle_pages_release. */
  _Atomic(np_handle_record *) newest;
  size_t pages_in_use, lent_handles;
} np_handle_pages;

static inline np_handle_page *np_handle_page_of(const neap_handle *handle) {
  return (np_handle_page *)((uintptr_t)handle & ~(uintptr_t)(NP_HANDLE_PAGE_BYTES - 1));
}

void np_handle_pages_init(np_handle_pages *pages);
void np_handle_pages_free(np_handle_pages *pages);

/* Up to a batch of free handles, all of one page. None if memory is short. */
np_handle_list np_handle_pages_lend(np_handle_pages *pages);
/* Empties a list of free handles into their pages. */
void np_handle_pages_take_back(np_handle_pages *pages, np_handle_list *list);

/* Whether the table is large, and most of it is free. */
bool np_handle_pages_are_sparse(np_handle_pages *pages);
/* Gives the wholly free pages back to the kernel. For whoever runs the cycle. */
void np_handle_pages_release(np_handle_pages *pages);

/* Walks the pages in use, starting from NULL and ending with it. Not beside a release. */
const np_handle_page *np_handle_pages_next(const np_handle_pages *pages,
                                           const np_handle_page *page);

#endif
