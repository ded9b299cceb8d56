#include "collector/ephemerons.h"

#include "collector/marker.h"
#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"
#include "runtime/heap/probes.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64, WAITERS_PER_CHAIN = 2 };

/* The offset of the cell that a waiter's key points into. */
static size_t key_of(const np_space *space, const neap_ephemeron *waiter) {
  return np_cell_offset(space, np_cell_of(space, np_word_offset(&space->decoder, waiter->key)));
}

static neap_ephemeron **chain_for(const np_waiters *waiters, size_t key) {
  size_t hash = key * UINT64_C(0x9e3779b97f4a7c15);
  return &waiters->chains[hash >> (64 - np_lowest_bit(waiters->capacity))];
}

static void push(neap_ephemeron **chain, neap_ephemeron *waiter) {
  waiter->next_waiting = *chain;
  *chain = waiter;
}

/* False only if there is no table: one that cannot grow just has longer chains. */
static bool make_room(const np_space *space, np_waiters *waiters) {
  size_t old_capacity = waiters->capacity;
  if (waiters->count < WAITERS_PER_CHAIN * old_capacity)
    return true;
  size_t capacity = np_max(FIRST_CAPACITY, 2 * old_capacity);
  neap_ephemeron **old = waiters->chains;
  neap_ephemeron **chains = calloc(capacity, sizeof(neap_ephemeron *));
  if (!chains)
    return old != NULL;
  waiters->chains = chains;
  waiters->capacity = capacity;
  for (size_t i = 0; i < old_capacity; i++)
    for (neap_ephemeron *waiter = old[i], *next; waiter; waiter = next) {
      next = waiter->next_waiting;
      push(chain_for(waiters, key_of(space, waiter)), waiter);
    }
  free(old);
  return true;
}

/* False if the key has been marked meanwhile, or memory is short. */
static bool wait_for_key(np_mark_queue *queue, neap_ephemeron *ephemeron, np_cell key) {
  np_waiters *waiters = &queue->waiters;
  const np_space *space = &queue->heap->space;
  np_step(NP_STEP_EPHEMERON_WAIT);
  np_lock(&waiters->lock);
  /* A rescan can bring the same ephemeron here again, even from the other scope. */
  bool waits = NP_GET(ephemeron->waited_epoch) >= queue->oldest_epoch;
  atomic_store(&space->blocks[key.block].has_waiters[queue->scope], true);
  if (!waits && np_is_white(space, queue->scope, ephemeron->key) && make_room(space, waiters)) {
    push(chain_for(waiters, np_cell_offset(space, key)), ephemeron);
    waiters->count++;
    NP_SET(ephemeron->waited_epoch, queue->epoch);
    waits = true;
  }
  np_unlock(&waiters->lock);
  return waits;
}

void np_ephemeron_scan(np_marker *marker, neap_ephemeron *ephemeron) {
  np_mark_queue *queue = marker->queue;
  np_cell key;
  if (np_find_white(&queue->heap->space, queue->scope, ephemeron->key, &key)) {
    if (wait_for_key(queue, ephemeron, key))
      return;
    np_visit_word(&marker->visitor, ephemeron->key); /* with no table, it is strong this once */
  }
  np_visit_word(&marker->visitor, ephemeron->value);
}

size_t np_ephemerons_wake(np_marker *marker, size_t key) {
  np_waiters *waiters = &marker->queue->waiters;
  bool reviving = np_heap_phase(marker->queue->heap, marker->queue->scope) == NP_PHASE_REVIVE;
  size_t count = 0;
  np_lock(&waiters->lock);
  for (neap_ephemeron **link = waiters->chains ? chain_for(waiters, key) : NULL; link && *link;) {
    neap_ephemeron *ephemeron = *link;
    if (key_of(&marker->queue->heap->space, ephemeron) != key) {
      link = &ephemeron->next_waiting;
      continue;
    }
    *link = ephemeron->next_waiting;
    count++;
    if (!reviving) /* else readers must keep off until all that it reaches is marked */
      NP_SET(ephemeron->waited_epoch, 0);
    np_visit_word(&marker->visitor, ephemeron->value);
  }
  waiters->count -= count;
  np_unlock(&waiters->lock);
  return count;
}

void np_ephemerons_clear(np_waiters *waiters) {
  for (size_t i = 0; i < waiters->capacity; i++)
    for (neap_ephemeron *dead = waiters->chains[i]; dead; dead = dead->next_waiting) {
      __atomic_store_n(&dead->key, 0, __ATOMIC_RELAXED);
      __atomic_store_n(&dead->value, 0, __ATOMIC_RELAXED);
    }
  free(waiters->chains);
  waiters->chains = NULL;
  waiters->capacity = waiters->count = 0;
}
