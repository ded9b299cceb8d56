#include "runtime/heap/layout.h"

#include <stdlib.h>

/* One past the part's last slot. */
static size_t slot_extent(const np_layout_part *part) {
  size_t extent = part->bit_count;
  while (extent > 0 && !np_bit_test(part->bits, extent - 1))
    extent--;
  return extent;
}

bool np_part_has_slots(const np_layout_part *part) {
  return slot_extent(part) > 0;
}

bool np_part_fits(const np_layout_part *part) {
  return slot_extent(part) <= part->size / 8;
}

/* `count` bits of the part, starting again every `period`, and a spare word for read_64. */
static uint64_t *unroll(const np_layout_part *part, size_t period, size_t count) {
  uint64_t *bits = calloc(count / 64 + 2, sizeof *bits);
  for (size_t i = 0; bits && i < count; i++)
    if (i % period < part->bit_count && np_bit_test(part->bits, i % period))
      bits[i / 64] |= np_bit(i);
  return bits;
}

bool np_layout_build(np_layout *layout, const np_layout_part *fixed,
                     const np_layout_part *element) {
  *layout = (np_layout){
      .fixed_bits = slot_extent(fixed), .tail_start = fixed->size / 8, .period = element->size / 8};
  if (layout->fixed_bits > 0) {
    layout->fixed = unroll(fixed, layout->fixed_bits, layout->fixed_bits);
    if (!layout->fixed)
      return false;
  }
  if (layout->period == 0 || !np_part_has_slots(element))
    return true;
  layout->tail = unroll(element, layout->period, layout->period + 64);
  return layout->tail != NULL;
}

void np_layout_free(np_layout *layout) {
  free(layout->fixed);
  free(layout->tail);
}

static uint64_t read_64(const uint64_t *bits, size_t first) {
  size_t shift = first % 64;
  bits += first / 64;
  return shift ? bits[0] >> shift | bits[1] << (64 - shift) : bits[0];
}

uint64_t np_layout_mask(const np_layout *layout, size_t word) {
  uint64_t mask = word < layout->fixed_bits ? read_64(layout->fixed, word) : 0;
  if (!layout->tail)
    return mask;
  if (word >= layout->tail_start)
    return layout->period == 1
               ? UINT64_MAX
               : read_64(layout->tail, (word - layout->tail_start) % layout->period);
  size_t lead = layout->tail_start - word;
  return lead < 64 ? mask | layout->tail[0] << lead : mask;
}
