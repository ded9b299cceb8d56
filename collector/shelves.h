/* Chunks of marking work that are on offer. Each thread that marks has a *shelf* of its own, and
 * takes from another's only when that is empty. So markers seldom meet at a lock, and as a rule
 * get back the work that is still in their caches.
 *
 * `chunks` rises after a chunk is shelved and falls before one is taken. So whoever has lowered it
 * is sure to find one, and when no thread is in either call it is exact. */
#ifndef NP_COLLECTOR_SHELVES_H
#define NP_COLLECTOR_SHELVES_H

#include "collector/work.h"

/* The first is for threads that only bring work, and for markers beyond that many. */
enum { NP_COMMON_SHELF, NP_SHELVES = 16 };

typedef struct {
  _Alignas(NP_CACHE_LINE) np_mutex lock;
  _Atomic(np_chunk *) top; /* also read without it, as a hint */
  pthread_t owner;
  _Atomic uint64_t cost; /* of the owner's marking in this cycle */
} np_shelf;

typedef struct {
  np_shelf all[NP_SHELVES];
  _Atomic size_t chunks;
  _Atomic uint64_t lockings;
  size_t owned; /* shelves. The caller guards this and the owners */
} np_shelves;

void np_shelves_init(np_shelves *shelves);
/* Between cycles: forgets the owners. */
void np_shelves_vacate(np_shelves *shelves);
/* The calling thread's. */
size_t np_shelf_claim(np_shelves *shelves);

typedef enum {
  NP_MERGED,  /* its entries fitted in another, so the chunk is still the caller's */
  NP_SHELVED, /* beside others */
  NP_SHELVED_FIRST
} np_shelving;

/* The chunk is not empty. */
np_shelving np_shelves_put(np_shelves *shelves, size_t own, np_chunk *chunk);
/* NULL if there is none. */
np_chunk *np_shelves_take(np_shelves *shelves, size_t own);

#endif
