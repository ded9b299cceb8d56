#include "collector/ephemerons.h"

#include "collector/marker.h"
#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"
#include "runtime/heap/probes.h"

#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

/* Open addressing. A key stays after it has been woken, with an empty list. */
struct np_waiter_list {
  size_t key; /* the cell's offset, which is never 0 */
  neap_ephemeron *first;
};

static np_waiter_list *find(np_waiter_list *lists, size_t capacity, size_t key) {
  size_t at = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - np_lowest_bit(capacity));
  while (lists[at].key != 0 && lists[at].key != key)
    at = (at + 1) & (capacity - 1);
  return &lists[at];
}

static bool make_room(np_waiters *waiters) {
  if (2 * waiters->keys < waiters->capacity)
    return true;
  size_t capacity = np_max(FIRST_CAPACITY, 2 * waiters->capacity);
  np_waiter_list *lists = calloc(capacity, sizeof *lists);
  if (!lists)
    return false;
  waiters->keys = 0;
  for (size_t i = 0; i < waiters->capacity; i++)
    if (waiters->lists[i].first) {
      *find(lists, capacity, waiters->lists[i].key) = waiters->lists[i];
      waiters->keys++;
    }
  free(waiters->lists);
  waiters->lists = lists;
  waiters->capacity = capacity;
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
  if (!waits && np_is_white(space, queue->scope, ephemeron->key) && make_room(waiters)) {
    np_waiter_list *list = find(waiters->lists, waiters->capacity, np_cell_offset(space, key));
    waiters->keys += list->key == 0;
    ephemeron->next_waiting = list->first;
    *list = (np_waiter_list){np_cell_offset(space, key), ephemeron};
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
  np_waiter_list *list = waiters->lists ? find(waiters->lists, waiters->capacity, key) : NULL;
  for (; list && list->first; count++) {
    neap_ephemeron *ephemeron = list->first;
    list->first = ephemeron->next_waiting;
    if (!reviving) /* else readers must keep off until all that it reaches is marked */
      NP_SET(ephemeron->waited_epoch, 0);
    np_visit_word(&marker->visitor, ephemeron->value);
  }
  np_unlock(&waiters->lock);
  return count;
}

void np_ephemerons_clear(np_waiters *waiters) {
  for (size_t i = 0; i < waiters->capacity; i++)
    for (neap_ephemeron *dead = waiters->lists[i].first; dead; dead = dead->next_waiting) {
      __atomic_store_n(&dead->key, 0, __ATOMIC_RELAXED);
      __atomic_store_n(&dead->value, 0, __ATOMIC_RELAXED);
    }
  free(waiters->lists);
  waiters->lists = NULL;
  waiters->capacity = waiters->keys = 0;
}
