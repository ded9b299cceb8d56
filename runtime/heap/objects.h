/* The layouts of the library's own collected objects. */
#ifndef NP_HEAP_OBJECTS_H
#define NP_HEAP_OBJECTS_H

#include "runtime/heap/type.h"
#include "runtime/heap/visitor.h"

struct neap_weak {
  uint64_t target; /* a weak slot */
};

/* The key is set once, before any safepoint, so an ephemeron is never older than it. The value is
 * replaced through the barrier. The collector writes both only to clear them. */
struct neap_ephemeron {
  uint64_t key, value;
  /* Two links of 40 bits, for the table of collector/ephemerons.h and under its lock. */
  uint32_t low_links[2];
  uint8_t high_links[2];
  /* The np_waiting_tag of the cycle that reached it while its key was white, or 0. */
  _Atomic uint32_t waiting_tag;
};

/* A coroutine's native stack or a value stack. Its words are written without barriers only
 * while it is resumed, and then it is a root and the marker leaves it alone. */
typedef struct np_stack_object {
  neap_stack values;      /* a coroutine uses only `resumed` */
  np_native_stack native; /* zeros for a value stack, and once the coroutine is finished */
  uint64_t object;        /* an ordinary slot: a coroutine's object, or a bound top's address */
  void (*release)(void *stack, size_t bytes);
  size_t charged_bytes; /* for a native stack that has `release` */
  /* Guards `values.resumed`, the rest and, while it is suspended, the words' bounds. Only the
   * inline switch does without it: see switch_bound in np_mutator_set_barrier. */
  _Atomic bool locked;
  /* That many of its words have been given to the cycle of that epoch; SIZE_MAX if it needs no
   * more. */
  uint64_t scanned_epoch[NP_SCOPES];
  size_t scanned_words[NP_SCOPES];
} np_stack_object;

struct neap_coroutine {
  np_stack_object stack;
};

static inline np_stack_object *np_stack_of(neap_stack *values) {
  return (np_stack_object *)values;
}

static inline uint64_t *np_stack_top(const neap_stack *values) {
  return values->resumed ? *values->top_at : values->top;
}

/* A mutator's resumed value stacks. */
#define NP_EACH_RESUMED(mutator, each)                                                             \
  for (np_stack_object * (each) = np_stack_of((mutator)->head.resumed); (each);                    \
       (each) = np_stack_of((each)->values.next_resumed))

void np_stack_lock(np_stack_object *stack);
void np_stack_unlock(np_stack_object *stack);
/* Visits the words in use from the `first` up to `end` or the last, of a stack that no thread can
 * be changing. A resumed coroutine has none: its thread's stack stands for it. */
void np_stack_visit(const np_stack_object *stack, size_t first, size_t end, neap_visitor *visitor);
/* With the lock held: how many words the cycle with that scope and epoch has been given. */
size_t *np_stack_progress(np_stack_object *stack, np_scope scope, uint64_t epoch);
size_t np_stack_words(const np_stack_object *stack);

/* Visits what the layout leaves out of a stack, or of an object with a trace callback. */
void np_visit_opaque(const neap_type *type, void *object, neap_visitor *visitor);

#endif
