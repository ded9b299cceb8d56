#include "runtime/heap/handles.h"

#include "runtime/heap/heap.h"

#include <stdlib.h>
#include <string.h>

enum { PAGE_BYTES = 16384, PAGE_HANDLES = PAGE_BYTES / sizeof(neap_handle) - 1, BATCH = 64 };

/* Aligned to its size, so that a handle finds it by masking. */
struct np_handle_page {
  np_handle_page *next;
  _Atomic uint64_t written_epoch;
  neap_handle handles[PAGE_HANDLES];
};

_Static_assert(sizeof(np_handle_page) == PAGE_BYTES, "a page is as large as its alignment");

void np_handles_init(np_handles *handles) {
  np_mutex_init(&handles->lock);
}

void np_handles_free(np_handles *handles) {
  for (np_handle_page *page = NP_GET(handles->pages), *next; page; page = next) {
    next = page->next;
    free(page);
  }
}

void np_handle_splice(np_handle_list *to, np_handle_list *from) {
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

void np_handle_append(np_handle_list *list, neap_handle *handle, np_handle_kind kind) {
  NP_SET(handle->link, kind);
  np_handle_splice(list, &(np_handle_list){handle, handle, 1});
}

neap_handle *np_handle_pop(np_handle_list *list) {
  neap_handle *handle = list->first;
  if (handle) {
    list->first = (neap_handle *)(NP_GET(handle->link) & ~(uintptr_t)3);
    if (--list->count == 0)
      list->last = NULL;
  }
  return handle;
}

static void add_page(np_handles *handles) {
  np_handle_page *page = aligned_alloc(PAGE_BYTES, PAGE_BYTES);
  if (!page)
    return;
  memset(page, 0, sizeof *page);
  for (size_t i = 0; i < PAGE_HANDLES; i++)
    np_handle_append(&handles->free, &page->handles[i], NP_HANDLE_FREE);
  page->next = NP_GET(handles->pages);
  /* Pairs with the acquire in np_handles_visit, which would otherwise read uninitialised words. */
  atomic_store_explicit(&handles->pages, page, memory_order_release);
}

static void note_write(const neap_heap *heap, const neap_handle *handle) {
  np_handle_page *page = (np_handle_page *)((uintptr_t)handle & ~(uintptr_t)(PAGE_BYTES - 1));
  NP_SET(page->written_epoch, heap->epoch);
}

neap_handle *np_handle_take(neap_mutator *mutator, uint64_t word, np_handle_kind kind) {
  np_handle_list *spare = &mutator->spare_handles;
  if (spare->count == 0) {
    np_handles *handles = &mutator->heap->handles;
    np_lock(&handles->lock);
    if (handles->free.count == 0)
      add_page(handles);
    while (handles->free.count > 0 && spare->count < BATCH)
      np_handle_append(spare, np_handle_pop(&handles->free), NP_HANDLE_FREE);
    np_unlock(&handles->lock);
  }
  neap_handle *handle = np_handle_pop(spare);
  if (!handle)
    return NULL;
  NP_SET(handle->link, kind);
  if (kind == NP_HANDLE_STRONG)
    note_write(mutator->heap, handle);
  NP_SET(handle->word, word);
  return handle;
}

uint64_t np_handle_exchange(const neap_heap *heap, neap_handle *handle, uint64_t word) {
  note_write(heap, handle);
  /* Pairs with neap_handle_get, whose caller could otherwise see the object uninitialised. */
  return atomic_exchange_explicit(&handle->word, word, memory_order_release);
}

void np_handles_flush(neap_mutator *mutator) {
  np_handles *handles = &mutator->heap->handles;
  np_lock(&handles->lock);
  np_handle_splice(&handles->free, &mutator->spare_handles);
  np_unlock(&handles->lock);
}

void np_handle_give(neap_mutator *mutator, neap_handle *handle) {
  if (mutator->spare_handles.count >= (size_t)2 * BATCH)
    np_handles_flush(mutator);
  NP_SET(handle->word, 0);
  np_handle_append(&mutator->spare_handles, handle, NP_HANDLE_FREE);
}

void np_handles_visit(const np_handles *handles, uint64_t epoch, neap_visitor *visitor) {
  for (const np_handle_page *page = atomic_load_explicit(&handles->pages, memory_order_acquire);
       page; page = page->next) {
    if (NP_GET(page->written_epoch) < epoch)
      continue;
    for (size_t i = 0; i < PAGE_HANDLES; i++)
      if (np_handle_kind_of(&page->handles[i]) == NP_HANDLE_STRONG)
        np_visit_word(visitor, NP_GET(page->handles[i].word));
  }
}
