#include "runtime/heap/handles.h"

#include "runtime/heap/heap.h"

enum { MOST_SPARE = 2 * NP_HANDLE_BATCH };

void np_handles_init(np_handles *handles) {
  np_handle_pages_init(&handles->pages);
}

void np_handles_free(np_handles *handles) {
  np_handle_pages_free(&handles->pages);
}

/* A strong handle that is on no list keeps the epoch of its last write in place of a link. */
enum { HAS_EPOCH = 4, EPOCH_SHIFT = 3 };

static bool is_older_than(const neap_handle *handle, uint64_t epoch) {
  uintptr_t link = NP_GET(handle->link);
  return link & HAS_EPOCH && link >> EPOCH_SHIFT < epoch;
}

static void note_write(const neap_heap *heap, neap_handle *handle) {
  NP_SET(handle->link, heap->epoch << EPOCH_SHIFT | HAS_EPOCH | NP_HANDLE_STRONG);
  NP_SET(np_handle_page_of(handle)->written_epoch, heap->epoch);
}

neap_handle *np_handle_take(neap_mutator *mutator, uint64_t word, np_handle_kind kind) {
  np_handle_cache *cache = &mutator->handle_cache;
  if (cache->spare.count == 0)
    cache->spare = np_handle_pages_lend(&mutator->heap->handles.pages);
  neap_handle *handle = np_handle_pop(&cache->spare);
  if (!handle)
    return NULL;
  cache->home = np_handle_page_of(handle);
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

void np_handle_give(neap_mutator *mutator, neap_handle *handle) {
  np_handle_cache *cache = &mutator->handle_cache;
  bool stays = np_handle_page_of(handle) == cache->home && cache->spare.count < MOST_SPARE;
  NP_SET(handle->word, 0);
  np_handle_append(stays ? &cache->spare : &cache->leaving, handle, NP_HANDLE_FREE);
  if (cache->leaving.count == NP_HANDLE_BATCH)
    np_handle_pages_take_back(&mutator->heap->handles.pages, &cache->leaving);
}

void np_handles_flush(neap_mutator *mutator) {
  np_handle_cache *cache = &mutator->handle_cache;
  np_handle_splice(&cache->leaving, &cache->spare);
  cache->home = NULL;
  np_handle_pages_take_back(&mutator->heap->handles.pages, &cache->leaving);
}

void np_handles_shrink(np_handles *handles, bool always) {
  if (always || np_handle_pages_are_sparse(&handles->pages))
    np_handle_pages_release(&handles->pages);
}

void np_handles_visit(neap_heap *heap, uint64_t epoch, neap_visitor *visitor) {
  const np_handles *handles = &heap->handles;
  for (const np_handle_page *page = NULL; (page = np_handle_pages_next(&handles->pages, page));) {
    if (NP_GET(page->written_epoch) < epoch)
      continue;
    np_share_processor(heap);
    visitor->words += sizeof *page / 8;
    for (size_t i = 0; i < NP_PAGE_HANDLES; i++)
      if (np_handle_kind_of(&page->handles[i]) == NP_HANDLE_STRONG &&
          !is_older_than(&page->handles[i], epoch))
        np_visit_word(visitor, NP_GET(page->handles[i].word));
  }
}
