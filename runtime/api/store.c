/* The writes of one slot that are not inline. */
#include "runtime/api/store.h"

#include "audit/verifier/verifier.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"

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
  np_settle_weak_slots(mutator, slot, sizeof *expected);
  bool barrier = np_needs_barrier(mutator, slot);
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
