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
  np_root_kind root_kind; /* np_roots_visit keeps it current */
};

static inline void np_visit_word(neap_visitor *visitor, uint64_t word) {
  size_t offset;
  if (np_decode(visitor->decoder, word, &offset))
    visitor->found(visitor, offset);
}

void np_visit_native_stack(neap_visitor *visitor, const np_native_stack *stack);

#endif
