#include "collector/ephemerons.h"

#include "collector/marker.h"
#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"
#include "runtime/heap/probes.h"

#include <stdlib.h>

enum { FIRST_CHAINS = 64, KEYS_PER_CHAIN = 2 };

typedef enum { NEXT_KEY, SAME_KEY } link_kind;

_Static_assert(sizeof(neap_ephemeron) == 32, "40 bits count the cells of the largest heap");

static neap_ephemeron *linked(const np_space *space, const neap_ephemeron *from, link_kind kind) {
  size_t number = (size_t)from->high_links[kind] << 32 | from->low_links[kind];
  return number ? (neap_ephemeron *)(void *)space->base + number : NULL;
}

static void set_link(const np_space *space, neap_ephemeron *from, link_kind kind,
                     const neap_ephemeron *to) {
  size_t number = to ? np_offset_of(space, to) / sizeof *to : 0;
  from->low_links[kind] = (uint32_t)number;
  from->high_links[kind] = (uint8_t)(number >> 32);
}

/* The offset of the cell that a waiter's key points into. */
static size_t key_of(const np_space *space, const neap_ephemeron *waiter) {
  return np_cell_offset(space, np_cell_of(space, np_word_offset(&space->decoder, waiter->key)));
}

/* The first segment has FIRST_CHAINS, and each later one as many as all before it. */
static size_t segment_of(size_t chain) {
  return chain < FIRST_CHAINS ? 0 : np_highest_bit(chain / FIRST_CHAINS) + 1;
}

static neap_ephemeron **chain_at(const np_waiters *waiters, size_t chain) {
  size_t first = chain < FIRST_CHAINS ? 0 : np_bit(np_highest_bit(chain));
  return &waiters->segments[segment_of(chain)][chain - first];
}

static neap_ephemeron **chain_for(const np_waiters *waiters, size_t key) {
  size_t hash = __builtin_bswap64(key * UINT64_C(0x9e3779b97f4a7c15));
  unsigned bits = np_highest_bit(waiters->chain_count);
  size_t chain = hash & np_low_bits(bits + 1);
  return chain_at(waiters, chain < waiters->chain_count ? chain : hash & np_low_bits(bits));
}

static void push_key(const np_space *space, neap_ephemeron **chain, neap_ephemeron *first) {
  set_link(space, first, NEXT_KEY, *chain);
  *chain = first;
}

/* False only if there is no table: one that cannot grow just has longer chains. */
static bool make_room(const np_space *space, np_waiters *waiters) {
  size_t count = waiters->chain_count;
  if (waiters->key_count < KEYS_PER_CHAIN * count)
    return true;
  neap_ephemeron ***segment = &waiters->segments[segment_of(count)];
  if (!*segment)
    *segment = calloc(np_max(count, FIRST_CHAINS), sizeof(neap_ephemeron *));
  if (!*segment)
    return count > 0;
  waiters->chain_count = np_max(count + 1, FIRST_CHAINS);
  if (count == 0)
    return true;
  neap_ephemeron **split = chain_at(waiters, count - np_bit(np_highest_bit(count)));
  neap_ephemeron *first = *split;
  *split = NULL;
  for (neap_ephemeron *next; first; first = next) {
    next = linked(space, first, NEXT_KEY);
    push_key(space, chain_for(waiters, key_of(space, first)), first);
  }
  return true;
}

/* A key's place in the table. */
typedef struct {
  neap_ephemeron **chain;
  neap_ephemeron *before, *first; /* `first` is NULL if none waits for it */
} place;

static place find(const np_space *space, const np_waiters *waiters, size_t key) {
  if (waiters->chain_count == 0)
    return (place){0};
  place found = {.chain = chain_for(waiters, key)};
  for (found.first = *found.chain; found.first && key_of(space, found.first) != key;
       found.first = linked(space, found.first, NEXT_KEY))
    found.before = found.first;
  return found;
}

static void add(const np_space *space, np_waiters *waiters, neap_ephemeron *ephemeron, size_t key) {
  neap_ephemeron *first = find(space, waiters, key).first;
  set_link(space, ephemeron, SAME_KEY, first ? linked(space, first, SAME_KEY) : NULL);
  if (first)
    set_link(space, first, SAME_KEY, ephemeron);
  else
    push_key(space, chain_for(waiters, key), ephemeron);
  waiters->key_count += !first;
  NP_ADD(waiters->additions, 1);
}

/* A rescan can bring the same ephemeron to a marker again, even to the other scope's. */
static bool is_waiting(const np_mark_queue *queue, const neap_ephemeron *ephemeron) {
  uint32_t tag = NP_GET(ephemeron->waiting_tag);
  return tag == np_waiting_tag(queue->epoch) || tag == np_waiting_tag(queue->oldest_epoch);
}

/* False if the key has been marked meanwhile, or memory is short. */
static bool wait_for_key(np_mark_queue *queue, neap_ephemeron *ephemeron, np_cell key) {
  np_waiters *waiters = &queue->waiters;
  const np_space *space = &queue->heap->space;
  np_step(NP_STEP_EPHEMERON_WAIT);
  np_lock(&waiters->lock);
  bool waits = is_waiting(queue, ephemeron);
  atomic_store(&space->blocks[key.block].has_waiters[queue->scope], true);
  if (!waits && np_is_white(space, queue->scope, ephemeron->key) && make_room(space, waiters)) {
    add(space, waiters, ephemeron, np_cell_offset(space, key));
    NP_SET(ephemeron->waiting_tag, np_waiting_tag(queue->epoch));
    waits = true;
  }
  np_unlock(&waiters->lock);
  return waits;
}

void np_ephemeron_scan(np_marker *marker, neap_ephemeron *ephemeron) {
  np_mark_queue *queue = marker->queue;
  uint32_t tag = NP_GET(ephemeron->waiting_tag);
  if (tag != 0 && queue->scope == NP_FULL && tag != np_waiting_tag(queue->epoch))
    atomic_compare_exchange_strong(&ephemeron->waiting_tag, &tag, 0);
  np_cell key;
  if (np_find_white(&queue->heap->space, queue->scope, ephemeron->key, &key)) {
    if (wait_for_key(queue, ephemeron, key))
      return;
    np_visit_word(&marker->visitor, ephemeron->key); /* with no table, it is strong this once */
  }
  np_visit_word(&marker->visitor, np_slot_read(&ephemeron->value));
}

/* Takes out one of those that wait for the key, the first of them last. */
static neap_ephemeron *take(const np_space *space, np_waiters *waiters, place *key) {
  neap_ephemeron *first = key->first;
  neap_ephemeron *second = linked(space, first, SAME_KEY);
  if (second) {
    set_link(space, first, SAME_KEY, linked(space, second, SAME_KEY));
    return second;
  }
  if (key->before)
    set_link(space, key->before, NEXT_KEY, linked(space, first, NEXT_KEY));
  else
    *key->chain = linked(space, first, NEXT_KEY);
  waiters->key_count--;
  key->first = NULL;
  return first;
}

size_t np_ephemerons_wake(np_marker *marker, size_t key) {
  np_waiters *waiters = &marker->queue->waiters;
  const np_space *space = &marker->queue->heap->space;
  bool reviving = np_heap_phase(marker->queue->heap, marker->queue->scope) == NP_PHASE_REVIVE;
  size_t count = 0;
  np_lock(&waiters->lock);
  place waiting = find(space, waiters, key);
  for (; waiting.first && count < NP_MOST_WOKEN; count++) {
    neap_ephemeron *ephemeron = take(space, waiters, &waiting);
    if (!reviving) /* else readers must keep off until all that it reaches is marked */
      NP_SET(ephemeron->waiting_tag, 0);
    np_visit_word(&marker->visitor, np_slot_read(&ephemeron->value));
  }
  np_unlock(&waiters->lock);
  return count;
}

void np_ephemerons_visit_waiting(np_mark_queue *queue, size_t key, neap_visitor *visitor) {
  const np_space *space = &queue->heap->space;
  np_lock(&queue->waiters.lock);
  const neap_ephemeron *waiter = find(space, &queue->waiters, key).first;
  /* Waiters leave only once their key is marked, and then all that they lead to will be. */
  for (size_t count = 1; waiter && np_is_white(space, queue->scope, waiter->key); count++) {
    np_visit_word(visitor, np_slot_read(&waiter->value));
    waiter = linked(space, waiter, SAME_KEY);
    if (count % NP_MOST_WOKEN == 0) {
      np_unlock(&queue->waiters.lock);
      np_share_processor(queue->heap);
      np_lock(&queue->waiters.lock);
    }
  }
  np_unlock(&queue->waiters.lock);
}

void np_ephemerons_clear(np_mark_queue *queue) {
  np_waiters *waiters = &queue->waiters;
  const np_space *space = &queue->heap->space;
  for (size_t chain = 0; chain < waiters->chain_count; chain++) {
    if (chain % FIRST_CHAINS == 0)
      np_share_processor(queue->heap);
    for (neap_ephemeron *first = *chain_at(waiters, chain); first;
         first = linked(space, first, NEXT_KEY))
      for (neap_ephemeron *dead = first; dead; dead = linked(space, dead, SAME_KEY)) {
        __atomic_store_n(&dead->key, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&dead->value, 0, __ATOMIC_RELAXED);
      }
  }
  for (size_t segment = 0; waiters->segments[segment]; segment++) {
    free(waiters->segments[segment]);
    waiters->segments[segment] = NULL;
  }
  waiters->chain_count = waiters->key_count = 0;
  NP_SET(waiters->additions, 0);
}
