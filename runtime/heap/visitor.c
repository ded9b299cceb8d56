#include "runtime/heap/visitor.h"

#include "runtime/os/report.h"

#include <string.h>

void neap_visit(neap_visitor *visitor, const void *slots, size_t count) {
  for (size_t i = 0; i < count; i++) {
    uint64_t word;
    memcpy(&word, (const char *)slots + i * sizeof word, sizeof word);
    np_visit_word(visitor, word);
  }
}

/* A compiler may advance a loop's pointer before the last element is used, which leaves only the
 * address of the array's end. So a word also keeps the granule before it, in blocks where an array
 * can fill a cell. Unless the word is at a cell's end, that is the same cell again. */
static void visit_native_word(neap_visitor *visitor, uint64_t word) {
  const np_decoder *decoder = visitor->decoder;
  size_t offset;
  if (np_decode(decoder, word, &offset))
    visitor->found(visitor, offset);
  size_t before = offset - NP_GRANULE; /* in range for the end of the heap, but not its start */
  if (before < np_extent(decoder) && before % NP_GRANULE == 0 &&
      NP_GET(decoder->kept_by_end[np_block_of(before)]))
    visitor->found(visitor, before);
}

static void visit_batch(void *visitor, const uint64_t *words, size_t count) {
  for (size_t i = 0; i < count; i++)
    visit_native_word(visitor, words[i]);
}

void np_visit_native_stack(neap_visitor *visitor, const np_native_stack *stack) {
  NP_REQUIRE(np_native_stack_is_whole(stack),
             "a thread reached a safepoint on a stack that the heap does not know: switch stacks "
             "with neap_coroutine_switch");
  np_native_stack_scan(stack, visit_batch, visitor);
}
