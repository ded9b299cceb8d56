#include "sweeper/readers.h"

#include "runtime/os/rcu.h"
#include "runtime/os/sanitizer.h"
#include "sweeper/reclaimer.h"

/* In a block's word of pins, above their count. */
#define AWAITED (UINT32_C(1) << 31)

static _Thread_local size_t own_pins;

unsigned np_lookup_begin(neap_heap *heap) {
  np_readers *readers = &heap->reclaimer->readers;
  /* A thread's first section takes a lock that the host's own fork hooks may hold, and with those
   * in charge np_grace_period goes by the count alone. */
  if (heap->options.rcu_fork_hooks)
    np_rcu_read_begin();
  unsigned phase = NP_GET(readers->phase);
  /* Pairs with has_lookups: that sees this lookup, or this sees the blocks hidden before it. */
  atomic_fetch_add_explicit(&readers->lookups[phase], 1, memory_order_acquire);
  return phase;
}

void np_lookup_end(neap_heap *heap, unsigned phase) {
  np_readers *readers = &heap->reclaimer->readers;
  np_tsan_release(readers);
  /* Pairs with has_lookups, whose caller must see the pin and may then reset the descriptor. */
  atomic_fetch_sub_explicit(&readers->lookups[phase], 1, memory_order_release);
  if (heap->options.rcu_fork_hooks)
    np_rcu_read_end();
}

void np_block_pin(neap_heap *heap, np_block_index index) {
  own_pins++;
  NP_ADD(heap->space.pins[index], 1);
}

void np_block_unpin(neap_heap *heap, np_block_index index) {
  own_pins--;
  np_tsan_release(&heap->reclaimer->readers);
  /* Pairs with np_block_is_pinned, whose caller may release what this thread has been reading. */
  if (atomic_fetch_sub_explicit(&heap->space.pins[index], 1, memory_order_release) == AWAITED + 1)
    np_worker_poke(&heap->reclaimer->releaser);
}

bool np_pins_will_go(const neap_heap *heap) {
  return own_pins == 0 && !heap->reclaimer->readers.has_orphaned_pins;
}

/* Asking takes a lock of liburcu's the first time, which the host's own fork hooks may hold. */
bool np_note_read_section(const neap_heap *heap) {
  return heap->options.rcu_fork_hooks && np_rcu_note_caller();
}

/* A read-modify-write, so that it is ordered with the readers' either way round. */
static bool has_lookups(np_readers *readers, unsigned phase) {
  return atomic_fetch_add_explicit(&readers->lookups[phase], 0, memory_order_acq_rel) > 0;
}

static void await_counted_lookups(np_readers *readers) {
  for (int round = 0; round < 2; round++) {
    unsigned draining = NP_GET(readers->phase);
    NP_SET(readers->phase, !draining);
    while (has_lookups(readers, draining))
      np_yield();
  }
}

bool np_has_lookups(neap_heap *heap) {
  np_readers *readers = &heap->reclaimer->readers;
  bool any = has_lookups(readers, 0) || has_lookups(readers, 1);
  np_tsan_acquire(readers);
  return any;
}

void np_grace_period(neap_heap *heap) {
  np_readers *readers = &heap->reclaimer->readers;
  if (np_has_lookups(heap)) {
    np_note_read_section(heap);
    if (np_rcu_may_wait_for_us() || !heap->options.rcu_fork_hooks) {
      await_counted_lookups(readers);
    } else {
      NP_SET(readers->awaiting_liburcu, true);
      np_rcu_grace_period();
      NP_SET(readers->awaiting_liburcu, false);
    }
  }
  np_tsan_acquire(readers);
}

bool np_block_is_pinned(neap_heap *heap, np_block_index index) {
  bool pinned = atomic_load_explicit(&heap->space.pins[index], memory_order_acquire) & ~AWAITED;
  np_tsan_acquire(&heap->reclaimer->readers);
  return pinned;
}

bool np_await_unpinning(neap_heap *heap, np_block_index index) {
  _Atomic uint32_t *pins = &heap->space.pins[index];
  if (np_block_is_pinned(heap, index)) {
    atomic_fetch_or(pins, AWAITED);
    if (np_block_is_pinned(heap, index))
      return true;
  }
  if (NP_GET(*pins) != 0)
    NP_SET(*pins, 0);
  return false;
}

void np_readers_forget_others(neap_heap *heap) {
  np_readers *readers = &heap->reclaimer->readers;
  NP_SET(readers->lookups[0], 0);
  NP_SET(readers->lookups[1], 0);
  readers->has_orphaned_pins = own_pins > 0;
  for (np_block_index index = 1; own_pins == 0 && index < NP_GET(heap->high_water); index++)
    if (NP_GET(heap->space.pins[index]))
      NP_SET(heap->space.pins[index], 0);
}
