/* The writes that are not inline. */
#include "audit/verifier/verifier.h"
#include "collector/barrier.h"
#include "collector/weak.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

#include <string.h>

static bool in_heap(const neap_mutator *mutator, const void *address) {
  return (uintptr_t)address - mutator->head.heap_base < mutator->head.heap_size;
}

static bool needs_barrier(const neap_mutator *mutator, const void *slot) {
  size_t card = ((uintptr_t)slot - mutator->head.heap_base) >> NEAP_CARD_SHIFT;
  return in_heap(mutator, slot) &&
         __atomic_load_n(&mutator->head.cards[card], __ATOMIC_RELAXED) < mutator->head.card_bound;
}

/* Before taking words as they stand from memory that may have weak slots. */
static void settle_weak_slots(neap_mutator *mutator, const void *start, size_t bytes) {
  if (NP_GET(mutator->heap->types.any_weak) && in_heap(mutator, start))
    np_weak_settle(mutator, start, bytes);
}

static inline void write_slot(neap_mutator *mutator, uint64_t *slot, uint64_t word) {
  uint64_t old = mutator->logs ? np_slot_read(slot) : 0;
  /* Pairs with neap_load, whose caller could otherwise see an object uninitialised. */
  __atomic_store_n(slot, word, __ATOMIC_RELEASE);
  np_barrier(mutator, slot, old);
}

__attribute__((noinline)) static void store_observed(neap_mutator *mutator, uint64_t *slot,
                                                     uint64_t word) {
  neap_heap *heap = mutator->heap;
  np_require_running(mutator, "neap_store");
  np_tsan_release(slot); /* an embedder's TSan does not see this library's atomics */
  np_verifier_begin_write(heap);
  write_slot(mutator, slot, word);
  np_verifier_end_write(heap, slot);
}

void neap_store_slow(neap_mutator *mutator, void *slot, uint64_t word) {
  if (__builtin_expect(mutator->observed, 0)) {
    store_observed(mutator, slot, word);
    return;
  }
  write_slot(mutator, slot, word);
}

bool neap_compare_exchange(neap_mutator *mutator, void *slot, void **expected, void *desired) {
  settle_weak_slots(mutator, slot, sizeof *expected);
  bool barrier = needs_barrier(mutator, slot);
  np_tsan_release(slot);
  if (barrier)
    np_verifier_begin_write(mutator->heap);
  bool exchanged = atomic_compare_exchange_strong((_Atomic(void *) *)slot, expected, desired);
  if (barrier && exchanged)
    np_barrier(mutator, slot, (uintptr_t)*expected);
  if (barrier)
    np_verifier_end_write(mutator->heap, exchanged ? slot : NULL);
  np_tsan_acquire(slot);
  return exchanged;
}

typedef struct {
  neap_mutator *mutator;
  char *to;
  const char *from;
  size_t bytes;
  bool backwards;
} copy;

/* One barrier for the words of one card, before they are overwritten. */
static void cover_card(neap_mutator *mutator, const uint64_t *slots, size_t count) {
  if (!needs_barrier(mutator, slots))
    return;
  np_remember(mutator, slots);
  if (!mutator->logs || np_fault(NP_FAULT_NO_SNAPSHOT_BARRIER))
    return;
  if (np_fault(NP_FAULT_UNLOGGED_LONG_COPY) && NP_GET(mutator->restraint) == NP_IN_LONG_CALL)
    return;
  uint64_t logged = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t old = np_slot_read(&slots[i]);
    if (old != logged && old != 0)
      np_log_word(mutator, logged = old);
  }
}

static inline uint64_t read_word(const char *from) {
  if ((uintptr_t)from % 8 == 0)
    return neap_load_word(from);
  uint64_t word;
  memcpy(&word, from, sizeof word);
  return word;
}

/* Word by word, because memmove may tear a slot that the marker is reading. */
static void copy_words(const copy *whole, uint64_t *to, const char *from, size_t count) {
  neap_mutator *mutator = whole->mutator;
  size_t first = whole->backwards ? count - 1 : 0;
  size_t step = whole->backwards ? SIZE_MAX : 1;
  if (mutator->observed) {
    for (size_t i = first; i < count; i += step) {
      np_tsan_release(&to[i]);
      neap_store_word(mutator, &to[i], read_word(from + i * 8));
    }
    return;
  }
  for (size_t i = 0, in_card; i < count; i += in_card) {
    in_card = np_min((NP_CARD_SIZE - (uintptr_t)&to[i] % NP_CARD_SIZE) / 8, count - i);
    cover_card(mutator, &to[i], in_card);
  }
  for (size_t i = first; i < count; i += step) /* pairs with neap_load, as in write_slot */
    __atomic_store_n(&to[i], read_word(from + i * 8), __ATOMIC_RELEASE);
}

/* Bytes outside the whole words are no slots. They are read first, in case the ranges overlap. */
static void copy_slots(const copy *whole, char *to, const char *from, size_t bytes) {
  size_t lead = np_min(-(uintptr_t)to % 8, bytes);
  size_t trail = (bytes - lead) % 8;
  char edges[2][8];
  memcpy(edges[0], from, lead);
  memcpy(edges[1], from + bytes - trail, trail);
  copy_words(whole, (void *)(to + lead), from + lead, (bytes - lead) / 8);
  memcpy(to, edges[0], lead);
  memcpy(to + bytes - trail, edges[1], trail);
}

/* Where the copy has got to after `done` bytes, moved up so that no piece ends inside a slot. */
static size_t boundary(const copy *whole, size_t done) {
  size_t at = whole->backwards ? whole->bytes - done : done;
  return at == 0 ? 0 : np_min(at + -((uintptr_t)whole->to + at) % 8, whole->bytes);
}

static void copy_piece(void *context, size_t done_before, size_t done_after) {
  const copy *whole = context;
  neap_mutator *mutator = whole->mutator;
  size_t start = boundary(whole, whole->backwards ? done_after : done_before);
  size_t bytes = boundary(whole, whole->backwards ? done_before : done_after) - start;
  if (bytes == 0)
    return;
  settle_weak_slots(mutator, whole->from + start, bytes);
  if (!in_heap(mutator, whole->to) || mutator->heap->no_barriers)
    memmove(whole->to + start, whole->from + start, bytes);
  else
    copy_slots(whole, whole->to + start, whole->from + start, bytes);
}

void neap_copy(neap_mutator *mutator, void *to, const void *from, size_t bytes) {
  bool backwards = (uintptr_t)to - (uintptr_t)from < bytes;
  np_world_long_call(mutator, bytes, copy_piece, &(copy){mutator, to, from, bytes, backwards});
}
