/* neap_copy. */
#include "runtime/api/store.h"
#include "runtime/os/sanitizer.h"

#include <string.h>

/* A vector move tears no aligned word, on x86-64 or AArch64. */
typedef uint64_t word_pair __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t card_group __attribute__((may_alias));

enum { PAIRS_IN_STRIDE = 4, STRIDE_WORDS = 2 * PAIRS_IN_STRIDE };
enum { GROUP_BYTES = sizeof(card_group) * NP_CARD_SIZE };

typedef struct {
  neap_mutator *mutator;
  char *to;
  const char *from;
  size_t bytes;
  bool backwards;
} copy;

/* One barrier for the words of one card, before they are overwritten. */
static void cover_card(neap_mutator *mutator, const uint64_t *slots, size_t count) {
  if (!np_needs_barrier(mutator, slots))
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

/* Whether the barrier may have work in the group of cards that starts at this offset. */
static bool group_needs_barrier(const neap_mutator *mutator, size_t offset) {
  const uint64_t ones = UINT64_MAX / 255;
  const card_group *group = (const void *)&mutator->head.cards[offset >> NEAP_CARD_SHIFT];
  uint64_t cards = __atomic_load_n(group, __ATOMIC_RELAXED);
  return (cards - ones * mutator->head.card_bound) & ones << 7; /* a lesser byte borrows */
}

static void cover_range(neap_mutator *mutator, const uint64_t *slots, size_t count) {
  size_t start = (uintptr_t)slots - mutator->head.heap_base;
  for (size_t at = start, end = start + 8 * count, next; at < end; at = next) {
    while (at < end && at % GROUP_BYTES == 0 && !group_needs_barrier(mutator, at))
      at += GROUP_BYTES;
    next = np_min(at + NP_CARD_SIZE - at % NP_CARD_SIZE, end);
    if (at < end)
      cover_card(mutator, slots + (at - start) / 8, (next - at) / 8);
  }
}

static inline uint64_t read_word(const char *from) {
  if ((uintptr_t)from % 8 == 0)
    return neap_load_word(from);
  uint64_t word;
  np_copy_settled(&word, from, sizeof word);
  return word;
}

/* Volatile, or the compiler could make the loop a memmove. The fence pairs with neap_load. */
static inline void copy_stride(uint64_t *to, const char *from) {
  const volatile word_pair *source = (const void *)from;
  volatile word_pair *target = (void *)to;
  word_pair pairs[PAIRS_IN_STRIDE];
#pragma GCC unroll 4
  for (size_t i = 0; i < PAIRS_IN_STRIDE; i++)
    pairs[i] = source[i];
  atomic_thread_fence(memory_order_acq_rel);
#pragma GCC unroll 4
  for (size_t i = 0; i < PAIRS_IN_STRIDE; i++)
    target[i] = pairs[i];
}

/* Not memmove, which may tear a slot that the marker is reading. */
static void copy_words(const copy *whole, uint64_t *to, const char *from, size_t count) {
  bool backwards = whole->backwards;
  cover_range(whole->mutator, to, count);
  size_t done = 0;
  size_t step = backwards ? -(size_t)STRIDE_WORDS : STRIDE_WORDS;
  for (size_t i = backwards ? count - STRIDE_WORDS : 0; count - done >= STRIDE_WORDS;
       i += step, done += STRIDE_WORDS)
    copy_stride(&to[i], from + i * 8);
  for (; done < count; done++) {
    size_t i = backwards ? count - 1 - done : done;
    __atomic_store_n(&to[i], read_word(from + i * 8), __ATOMIC_RELEASE);
  }
}

/* The verifier and TSan must see each store. */
static void copy_observed_words(const copy *whole, uint64_t *to, const char *from, size_t count) {
  for (size_t done = 0; done < count; done++) {
    size_t i = whole->backwards ? count - 1 - done : done;
    np_tsan_release(&to[i]);
    neap_store_word(whole->mutator, &to[i], read_word(from + i * 8));
  }
}

/* Bytes outside the whole words are no slots. They are read first, in case the ranges overlap. */
static void copy_slots(const copy *whole, char *to, const char *from, size_t bytes) {
  size_t lead = np_min(-(uintptr_t)to % 8, bytes);
  size_t trail = (bytes - lead) % 8;
  char edges[2][8];
  np_copy_settled(edges[0], from, lead);
  np_copy_settled(edges[1], from + bytes - trail, trail);
  (whole->mutator->observed ? copy_observed_words : copy_words)(whole, (void *)(to + lead),
                                                                from + lead, (bytes - lead) / 8);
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
  char *to = whole->to + start;
  const char *from = whole->from + start;
  bool may_be_weak = np_settle_weak_slots(mutator, from, bytes);
  bool meets_collector = !mutator->heap->no_barriers || NP_GET(mutator->heap->types.any_weak);
  if (meets_collector && np_in_heap(mutator, to))
    copy_slots(whole, to, from, bytes);
  else if (may_be_weak)
    np_copy_settled(to, from, bytes);
  else
    memmove(to, from, bytes);
}

void neap_copy(neap_mutator *mutator, void *to, const void *from, size_t bytes) {
  bool backwards = (uintptr_t)to - (uintptr_t)from < bytes;
  np_world_long_call(mutator, bytes, copy_piece, &(copy){mutator, to, from, bytes, backwards});
}
