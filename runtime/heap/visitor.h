/* A visitor is shown words that may be references, and hears of those that point into the heap. */
#ifndef NP_HEAP_VISITOR_H
#define NP_HEAP_VISITOR_H

#include "runtime/heap/space.h"
#include "runtime/os/stack.h"

typedef enum {
  NP_ROOT_NATIVE_STACK,
  NP_ROOT_VALUE_STACK, /* a resumed one, or what a library call is holding */
  NP_ROOT_CALLBACK
} np_root_kind;

/* Embed it as the first member of a larger struct. */
struct neap_visitor {
  const np_decoder *decoder;
  /* Gets each word that points into the reservation, whether or not there is an object. */
  void (*found)(neap_visitor *visitor, size_t offset);
  /* Optional. Gets such words of a stack or an array in place of `found`, some at a time. */
  void (*found_several)(neap_visitor *visitor, const size_t *offsets, size_t count);
  /* Optional. Gets a long array that is given to neap_visit_static, and passes on what it wants. */
  void (*found_range)(neap_visitor *visitor, const uint64_t *words, size_t count);
  np_root_kind root_kind; /* roots.h keeps it current */
  uint64_t words;         /* of stacks and arrays, that it has been shown */
};

/* One whose `found` passes each offset on to `found_several`. */
neap_visitor np_batch_visitor(const np_decoder *decoder,
                              void (*found_several)(neap_visitor *, const size_t *, size_t));

static inline void np_visit_word(neap_visitor *visitor, uint64_t word) {
  size_t offset;
  if (np_decode(visitor->decoder, word, &offset))
    visitor->found(visitor, offset);
}

/* Shows it the words in use, from the `first` up to `end` or the last. */
void np_visit_native_stack(neap_visitor *visitor, const np_native_stack *stack, size_t first,
                           size_t end);

#endif
