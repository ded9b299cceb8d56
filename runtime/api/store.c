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

/* Word by word, because memmove may tear a slot that the marker is reading. */
static void copy_words(neap_mutator *mutator, char *to, const char *from, size_t words) {
  bool backwards = (uintptr_t)to - (uintptr_t)from < words * 8;
  for (size_t i = 0; i < words; i++) {
    size_t at = (backwards ? words - 1 - i : i) * 8;
    uint64_t word;
    if ((uintptr_t)from % 8 == 0)
      word = neap_load_word(from + at);
    else
      memcpy(&word, from + at, sizeof word);
    if (mutator->heap->annotates)
      np_tsan_release(to + at);
    neap_store_word(mutator, to + at, word);
  }
}

void neap_copy(neap_mutator *mutator, void *to, const void *from, size_t bytes) {
  if (bytes == 0)
    return;
  settle_weak_slots(mutator, from, bytes);
  if (!in_heap(mutator, to) || mutator->heap->no_barriers) {
    memmove(to, from, bytes);
    return;
  }
  /* Bytes outside the whole words are no slots. They are read first, in case the ranges overlap. */
  size_t lead = np_min(-(uintptr_t)to % 8, bytes);
  size_t trail = (bytes - lead) % 8;
  char edges[2][8];
  memcpy(edges[0], from, lead);
  memcpy(edges[1], (const char *)from + bytes - trail, trail);
  copy_words(mutator, (char *)to + lead, (const char *)from + lead, (bytes - lead) / 8);
  memcpy(to, edges[0], lead);
  memcpy((char *)to + bytes - trail, edges[1], trail);
}
