#include "runtime/heap/visitor.h"

#include "runtime/heap/layout.h"
#include "runtime/os/report.h"

#include <string.h>

enum { SHORTEST_RANGE = 8 * 1024 }; /* words */

static void found_one(neap_visitor *visitor, size_t offset) {
  visitor->found_several(visitor, &offset, 1);
}

neap_visitor np_batch_visitor(const np_decoder *decoder,
                              void (*found_several)(neap_visitor *, const size_t *, size_t)) {
  return (neap_visitor){.decoder = decoder, .found = found_one, .found_several = found_several};
}

/* A copy that the compiler can keep in registers. */
static np_decoder decoder_of(const neap_visitor *visitor) {
  const np_decoder *decoder = visitor->decoder;
  return (np_decoder){decoder->tag_mask, decoder->tag_value, decoder->address_mask,
                      decoder->base,     np_extent(decoder), decoder->kept_by_end};
}

static void report(neap_visitor *visitor, const size_t *offsets, size_t count) {
  if (!visitor->found_several)
    for (size_t i = 0; i < count; i++)
      visitor->found(visitor, offsets[i]);
  else if (count > 0)
    visitor->found_several(visitor, offsets, count);
}

/* Puts the offsets of the words that point into the heap in `offsets`, and returns how many. */
typedef size_t sieve(np_decoder decoder, const void *words, size_t count, size_t *offsets);

static inline size_t sift_slots(np_decoder decoder, const void *slots, size_t count,
                                size_t *offsets) {
  size_t found = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++) {
    offsets[found] = np_word_offset(&decoder, np_slot_read((const uint64_t *)slots + i));
    found += offsets[found] < decoder.extent ? 1 : 0;
  }
  return found;
}

/* A compiler may advance a loop's pointer before the last element is used, which leaves only the
 * address of the array's end. So a word also keeps the granule before it, in blocks where an array
 * can fill a cell. Unless the word is at a cell's end, that is the same cell again. */
static inline size_t sift_frames(np_decoder decoder, const void *words, size_t count,
                                 size_t *offsets) {
  size_t found = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++) {
    size_t offset = np_word_offset(&decoder, ((const uint64_t *)words)[i]);
    if (offset > decoder.extent)
      continue;
    if (offset < decoder.extent)
      offsets[found++] = offset;
    if (offset > 0 && offset % NP_GRANULE == 0 &&
        NP_GET(decoder.kept_by_end[np_block_of(offset - NP_GRANULE)]))
      offsets[found++] = offset - NP_GRANULE;
  }
  return found;
}

/* The first call of the sieve is compiled without the test for a tag, which is half of its work. */
__attribute__((always_inline)) static inline void
visit_batch(neap_visitor *visitor, const void *words, size_t count, sieve *sift) {
  size_t offsets[2 * NP_STACK_BATCH];
  np_decoder tagged = decoder_of(visitor);
  np_decoder plain = tagged;
  plain.address_mask = UINT64_MAX;
  size_t found = tagged.address_mask == UINT64_MAX ? sift(plain, words, count, offsets)
                                                   : sift(tagged, words, count, offsets);
  visitor->words += count;
  report(visitor, offsets, found);
}

void neap_visit(neap_visitor *visitor, const void *slots, size_t count) {
  for (size_t i = 0; i < count; i += NP_STACK_BATCH) {
    const char *batch = (const char *)slots + 8 * i;
    size_t in_batch = np_min(NP_STACK_BATCH, count - i);
    if (count - i > NP_STACK_BATCH)
      np_prefetch_later_batch(batch);
    uint64_t aligned[NP_STACK_BATCH]; /* for the fields of a packed struct */
    visit_batch(visitor, (uintptr_t)batch % 8 ? memcpy(aligned, batch, 8 * in_batch) : batch,
                in_batch, sift_slots);
  }
}

void neap_visit_static(neap_visitor *visitor, const void *slots, size_t count) {
  if (count >= SHORTEST_RANGE && visitor->found_range)
    visitor->found_range(visitor, slots, count);
  else
    neap_visit(visitor, slots, count);
}

static void visit_frames(void *visitor, const uint64_t *words, size_t count) {
  visit_batch(visitor, words, count, sift_frames);
}

void np_visit_native_stack(neap_visitor *visitor, const np_native_stack *stack, size_t first,
                           size_t end) {
  NP_REQUIRE(np_native_stack_is_whole(stack),
             "a thread reached a safepoint on a stack that the heap does not know: switch stacks "
             "with neap_coroutine_switch");
  np_native_stack_scan(stack, first, end, visit_frames, visitor);
}
