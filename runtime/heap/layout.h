/* Which words of an object are slots: a fixed part, then elements that repeat. */
#ifndef NP_HEAP_LAYOUT_H
#define NP_HEAP_LAYOUT_H

#include "runtime/heap/bits.h"

/* The fixed part or one element, as the embedder describes it. */
typedef struct {
  size_t size;          /* bytes */
  const uint64_t *bits; /* one for each word */
  size_t bit_count;
} np_layout_part;

typedef struct {
  uint64_t *fixed; /* NULL if the fixed part has no slots */
  size_t fixed_bits;
  uint64_t *tail;            /* likewise; the element's bits, then 64 more of their repetition */
  size_t tail_start, period; /* words */
} np_layout;

bool np_part_has_slots(const np_layout_part *part);
/* Whether every slot lies wholly inside the part. */
bool np_part_fits(const np_layout_part *part);

/* False if memory is short. Either way, finish with np_layout_free. */
bool np_layout_build(np_layout *layout, const np_layout_part *fixed, const np_layout_part *element);
void np_layout_free(np_layout *layout);

static inline bool np_layout_has_slots(const np_layout *layout) {
  return layout->fixed || layout->tail;
}

/* Bit i is set if word + i is a slot. The caller cuts it off at the end of the cell. */
uint64_t np_layout_mask(const np_layout *layout, size_t word);

/* Calls `visit` for each slot among an object's words from `first` up to `end`. */
static inline void np_layout_each(const np_layout *layout, uint64_t *object, size_t first,
                                  size_t end, void (*visit)(void *context, uint64_t *slot),
                                  void *context) {
  if (!layout->tail)
    end = np_min(end, layout->fixed_bits);
  for (size_t word = first; word < end; word += 64)
    for (uint64_t mask = np_layout_mask(layout, word) & np_low_bits(end - word); mask;
         mask &= mask - 1)
      visit(context, object + word + np_lowest_bit(mask));
}

/* How the collector reads a slot that a mutator may be writing. */
static inline uint64_t np_slot_read(const uint64_t *slot) {
  return __atomic_load_n(slot, __ATOMIC_RELAXED);
}

#endif
