#include "runtime/heap/handle_pages.h"

#include "runtime/heap/bits.h"
#include "runtime/os/memory.h"
#include "runtime/os/sanitizer.h"

#include <stdlib.h>

enum {
  FIRST_SLAB_PAGES = 4, /* each slab is twice the one before, up to the next figure */
  MOST_SLAB_PAGES = 256,
  LARGE_TABLE_PAGES = 64
};

/* A run of pages that is released at once ends at a multiple of this. That bounds the time under
 * the lock, and never divides one of the kernel's pages, which may be larger than ours. */
#define RUN_BOUNDARY NP_MIB

_Static_assert(sizeof(np_handle_page) == NP_HANDLE_PAGE_BYTES, "a page fills its alignment");

struct np_handle_record {
  np_handle_page *page;
  np_handle_record *next, *previous; /* in its bin */
  np_handle_record *older, *newer;   /* among the pages in use */
  np_handle_list returned;           /* free handles, below `carved` */
  uint16_t carved;                   /* the handles from here on are free, and on no list */
  uint8_t bin;
};

struct np_handle_slab {
  np_handle_slab *older; /* all but the records are constant */
  void *mapping;
  size_t page_count;
  np_handle_record records[];
};

/* With one page more, to align the others. */
static size_t mapping_bytes(size_t page_count) {
  return (page_count + 1) * NP_HANDLE_PAGE_BYTES;
}

void np_handle_pages_init(np_handle_pages *pages) {
  np_mutex_init(&pages->lock);
}

void np_handle_pages_free(np_handle_pages *pages) {
  for (np_handle_slab *slab = pages->slabs, *older; slab; slab = older) {
    older = slab->older;
    np_lsan_remove_root(slab->mapping, mapping_bytes(slab->page_count));
    np_unmap(slab->mapping, mapping_bytes(slab->page_count));
    free(slab);
  }
}

static void enter_bin(np_handle_pages *pages, np_handle_record *record, uint8_t bin) {
  record->bin = bin;
  record->previous = NULL;
  record->next = pages->bins[bin];
  if (record->next)
    record->next->previous = record;
  pages->bins[bin] = record;
}

static void leave_bin(np_handle_pages *pages, const np_handle_record *record) {
  *(record->previous ? &record->previous->next : &pages->bins[record->bin]) = record->next;
  if (record->next)
    record->next->previous = record->previous;
}

/* Moves a page that is in use to the bin where it now belongs. */
static void sort(np_handle_pages *pages, np_handle_record *record) {
  size_t unlent = NP_PAGE_HANDLES - record->carved + record->returned.count;
  /* This gives NP_BIN_UNLENT only if they all are. */
  uint8_t bin =
      unlent ? (uint8_t)(unlent * NP_PARTLY_LENT_BINS / NP_PAGE_HANDLES) : NP_BIN_ALL_LENT;
  if (bin == record->bin)
    return;
  leave_bin(pages, record);
  enter_bin(pages, record, bin);
}

static bool add_slab(np_handle_pages *pages) {
  size_t count =
      pages->slabs ? np_min(2 * pages->slabs->page_count, MOST_SLAB_PAGES) : FIRST_SLAB_PAGES;
  np_handle_slab *slab = calloc(1, sizeof *slab + count * sizeof *slab->records);
  void *mapping = slab ? np_map(mapping_bytes(count)) : NULL;
  if (!mapping) {
    free(slab);
    return false;
  }
  np_lsan_add_root(mapping, mapping_bytes(count)); /* a handle may hold a pointer from malloc */
  slab->older = pages->slabs;
  slab->mapping = mapping;
  slab->page_count = count;
  pages->slabs = slab;
  np_handle_page *first = (void *)np_round_up((uintptr_t)mapping, NP_HANDLE_PAGE_BYTES);
  for (size_t i = count; i-- > 0;) {
    slab->records[i].page = first + i;
    enter_bin(pages, &slab->records[i], NP_BIN_VACANT);
  }
  return true;
}

static void start_using(np_handle_pages *pages, np_handle_record *record) {
  record->page->record = record;
  record->newer = NULL;
  record->older = NP_GET(pages->newest);
  if (record->older)
    record->older->newer = record;
  pages->pages_in_use++;
  /* Pairs with the acquire in np_handle_pages_next, which could otherwise follow stale links. */
  atomic_store_explicit(&pages->newest, record, memory_order_release);
}

static void stop_using(np_handle_pages *pages, np_handle_record *record) {
  if (record->older)
    record->older->newer = record->newer;
  if (record->newer)
    record->newer->older = record->older;
  else /* a release for the same reason as in start_using */
    atomic_store_explicit(&pages->newest, record->older, memory_order_release);
  pages->pages_in_use--;
  record->returned = (np_handle_list){0};
  record->carved = 0;
}

/* NULL if memory is short. */
static np_handle_record *fullest_with_room(np_handle_pages *pages) {
  for (size_t bin = 0; bin < NP_BIN_VACANT; bin++)
    if (pages->bins[bin])
      return pages->bins[bin];
  if (!pages->bins[NP_BIN_VACANT] && !add_slab(pages))
    return NULL;
  np_handle_record *record = pages->bins[NP_BIN_VACANT];
  start_using(pages, record);
  return record;
}

np_handle_list np_handle_pages_lend(np_handle_pages *pages) {
  np_handle_list lent = {0};
  np_lock(&pages->lock);
  np_handle_record *record = fullest_with_room(pages);
  if (record) {
    while (lent.count < NP_HANDLE_BATCH && record->returned.first)
      np_handle_append(&lent, np_handle_pop(&record->returned), NP_HANDLE_FREE);
    while (lent.count < NP_HANDLE_BATCH && record->carved < NP_PAGE_HANDLES)
      np_handle_append(&lent, &record->page->handles[record->carved++], NP_HANDLE_FREE);
    pages->lent_handles += lent.count;
    sort(pages, record);
  }
  np_unlock(&pages->lock);
  return lent;
}

void np_handle_pages_take_back(np_handle_pages *pages, np_handle_list *list) {
  while (list->count > 0) {
    np_lock(&pages->lock);
    for (size_t i = 0; i < NP_HANDLE_BATCH && list->count > 0; i++) {
      neap_handle *handle = np_handle_pop(list);
      np_handle_record *record = np_handle_page_of(handle)->record;
      np_handle_append(&record->returned, handle, NP_HANDLE_FREE);
      pages->lent_handles--;
      sort(pages, record);
    }
    np_unlock(&pages->lock);
  }
}

bool np_handle_pages_are_sparse(np_handle_pages *pages) {
  np_lock(&pages->lock);
  bool sparse = pages->pages_in_use >= LARGE_TABLE_PAGES &&
                pages->lent_handles < pages->pages_in_use * NP_PAGE_HANDLES / 2;
  np_unlock(&pages->lock);
  return sparse;
}

/* Releases the wholly free pages from `first` on, and returns how many there were. Vacant ones are
 * included, since they may share a page of the kernel's with the others. */
static size_t release_run(np_handle_pages *pages, np_handle_record *first, size_t most) {
  most = np_min(most, (RUN_BOUNDARY - (uintptr_t)first->page % RUN_BOUNDARY) / sizeof *first->page);
  size_t count = 0;
  bool any_used = false;
  np_lock(&pages->lock);
  for (; count < most; count++) {
    np_handle_record *record = first + count;
    if (record->bin != NP_BIN_UNLENT && record->bin != NP_BIN_VACANT)
      break;
    leave_bin(pages, record); /* in no bin, nobody can take it */
    if (record->bin == NP_BIN_UNLENT) {
      stop_using(pages, record);
      any_used = true;
    }
  }
  if (any_used) {
    np_unlock(&pages->lock);
    /* The handles are free whether or not they are zeroed, so a refusal costs only memory. */
    (void)np_release_pages(first->page, count * sizeof *first->page);
    np_lock(&pages->lock);
  }
  for (size_t i = count; i-- > 0;)
    enter_bin(pages, first + i, NP_BIN_VACANT);
  np_unlock(&pages->lock);
  return count;
}

void np_handle_pages_release(np_handle_pages *pages) {
  np_lock(&pages->lock);
  np_handle_slab *slab = pages->bins[NP_BIN_UNLENT] ? pages->slabs : NULL;
  np_unlock(&pages->lock);
  for (; slab; slab = slab->older)
    for (size_t i = 0; i < slab->page_count;)
      i += np_max(release_run(pages, &slab->records[i], slab->page_count - i), 1);
}

const np_handle_page *np_handle_pages_next(const np_handle_pages *pages,
                                           const np_handle_page *page) {
  const np_handle_record *record =
      page ? page->record->older : atomic_load_explicit(&pages->newest, memory_order_acquire);
  return record ? record->page : NULL;
}
