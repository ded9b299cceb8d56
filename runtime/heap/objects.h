/* The layouts of the library's own collected objects. */
#ifndef NP_HEAP_OBJECTS_H
#define NP_HEAP_OBJECTS_H

#include "runtime/heap/visitor.h"

struct neap_weak {
  uint64_t target; /* a weak slot */
};

/* Key and value are set once, before any safepoint, so an ephemeron is never older than they are
 * and needs no barrier. After that only the collector writes them, to clear them. */
struct neap_ephemeron {
  uint64_t key, value;
  neap_ephemeron *next_waiting;  /* in the same chain. Under the queue's lock for waiters */
  _Atomic uint64_t waited_epoch; /* of the cycle that reached it while its key was white */
};

/* A coroutine's native stack or a value stack. Its words are written without barriers, but only
 * while it is resumed, and then it is a root and the marker leaves it alone. */
typedef struct np_stack_object {
  neap_stack values;      /* zeros for a coroutine */
  np_native_stack native; /* zeros for a value stack, and once the coroutine is finished */
  uint64_t object;        /* an ordinary slot */
  void (*release)(void *stack, size_t bytes);
  size_t charged_bytes;                 /* for a native stack that has `release` */
  struct np_stack_object *next_resumed; /* among its mutator's value stacks */

  _Atomic bool locked; /* guards the rest and, while it is suspended, the words and their bounds */
  bool resumed;
  uint64_t scanned_epoch[NP_SCOPES]; /* its words have been given to the cycle of that epoch */
} np_stack_object;

struct neap_coroutine {
  np_stack_object stack;
};

void np_stack_lock(np_stack_object *stack);
void np_stack_unlock(np_stack_object *stack);
/* Visits the words in use, of a stack that is locked and suspended or whose thread is stopped. A
 * resumed coroutine has none: its thread's stack stands for it. */
void np_stack_visit(const np_stack_object *stack, neap_visitor *visitor);
size_t np_stack_words(const np_stack_object *stack);

#endif
