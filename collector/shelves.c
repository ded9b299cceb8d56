#include "collector/shelves.h"

#include <string.h>

void np_shelves_init(np_shelves *shelves) {
  for (size_t i = 0; i < NP_SHELVES; i++)
    np_mutex_init(&shelves->all[i].lock);
}

void np_shelves_vacate(np_shelves *shelves) {
  for (size_t i = 0; i <= shelves->owned; i++)
    NP_SET(shelves->all[i].cost, 0);
  shelves->owned = 0;
}

size_t np_shelf_claim(np_shelves *shelves) {
  for (size_t i = 1; i <= shelves->owned; i++)
    if (pthread_equal(shelves->all[i].owner, pthread_self()))
      return i;
  if (shelves->owned == NP_SHELVES - 1)
    return NP_COMMON_SHELF;
  shelves->all[++shelves->owned].owner = pthread_self();
  return shelves->owned;
}

/* Each of many threads and logs may yield only an entry or two, so those join a chunk with room. */
np_shelving np_shelves_put(np_shelves *shelves, size_t own, np_chunk *chunk) {
  np_shelf *shelf = &shelves->all[own];
  np_lock(&shelf->lock);
  np_chunk *top = NP_GET(shelf->top);
  bool fits = top && top->count + chunk->count <= NP_CHUNK_ENTRIES;
  if (fits) {
    memcpy(top->entries + top->count, chunk->entries, chunk->count * sizeof(np_entry));
    top->count += chunk->count;
  } else {
    chunk->next = top;
    NP_SET(shelf->top, chunk);
  }
  /* Under the lock, or a thread that merged into this chunk could go on before it is counted. */
  bool is_first = !fits && NP_ADD(shelves->chunks, 1) == 0;
  np_unlock(&shelf->lock);
  NP_ADD(shelves->lockings, 1);
  return fits ? NP_MERGED : is_first ? NP_SHELVED_FIRST : NP_SHELVED;
}

static bool reserve(np_shelves *shelves) {
  size_t chunks = NP_GET(shelves->chunks);
  while (chunks > 0 && !atomic_compare_exchange_weak(&shelves->chunks, &chunks, chunks - 1))
    continue;
  return chunks > 0;
}

np_chunk *np_shelves_take(np_shelves *shelves, size_t own) {
  if (!reserve(shelves))
    return NULL;
  np_chunk *chunk = NULL;
  for (size_t i = own; !chunk; i++) {
    np_shelf *shelf = &shelves->all[i % NP_SHELVES];
    if (!NP_GET(shelf->top))
      continue;
    NP_ADD(shelves->lockings, 1);
    np_lock(&shelf->lock);
    chunk = NP_GET(shelf->top);
    if (chunk)
      NP_SET(shelf->top, chunk->next);
    np_unlock(&shelf->lock);
  }
  return chunk;
}
