#include "runtime/heap/visitor.h"

#include "runtime/os/report.h"

#include <string.h>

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

void neap_visit(neap_visitor *visitor, const void *slots, size_t count) {
  const np_decoder decoder = decoder_of(visitor);
  visitor->words += count;
  for (size_t i = 0; i < count;) {
    size_t offsets[NP_STACK_BATCH];
    size_t found = 0;
    for (size_t end = np_min(i + NP_STACK_BATCH, count); i < end; i++) {
      uint64_t word;
      memcpy(&word, (const char *)slots + i * sizeof word, sizeof word);
      offsets[found] = np_word_offset(&decoder, word);
      found += offsets[found] < decoder.extent;
    }
    report(visitor, offsets, found);
  }
}

/* A compiler may advance a loop's pointer before the last element is used, which leaves only the
 * address of the array's end. So a word also keeps the granule before it, in blocks where an array
 * can fill a cell. Unless the word is at a cell's end, that is the same cell again. */
static void visit_batch(void *context, const uint64_t *words, size_t count) {
  neap_visitor *visitor = context;
  const np_decoder decoder = decoder_of(visitor);
  size_t offsets[2 * NP_STACK_BATCH];
  size_t found = 0;
  for (size_t i = 0; i < count; i++) {
    size_t offset = np_word_offset(&decoder, words[i]);
    if (offset > decoder.extent)
      continue;
    if (offset < decoder.extent)
      offsets[found++] = offset;
    if (offset > 0 && offset % NP_GRANULE == 0 &&
        NP_GET(decoder.kept_by_end[np_block_of(offset - NP_GRANULE)]))
      offsets[found++] = offset - NP_GRANULE;
  }
  visitor->words += count;
  report(visitor, offsets, found);
}

void np_visit_native_stack(neap_visitor *visitor, const np_native_stack *stack, size_t first,
                           size_t end) {
  NP_REQUIRE(np_native_stack_is_whole(stack),
             "a thread reached a safepoint on a stack that the heap does not know: switch stacks "
             "with neap_coroutine_switch");
  np_native_stack_scan(stack, first, end, visit_batch, visitor);
}
