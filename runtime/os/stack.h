/* Native stacks, which grow downwards on every supported platform. */
#ifndef NP_OS_STACK_H
#define NP_OS_STACK_H

#include "runtime/os/capture.h"
#include "runtime/os/memory.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  const char *low, *high; /* the whole stack */
  const char *pointer;    /* the words from here up to high are in use */
  bool grows;             /* the main thread's, which passes `low` if RLIMIT_STACK is raised */
  /* Where sanitizers keep the locals that they move off the stack, or NULL. */
  void *fake_frames;                        /* ASan */
  const char *unsafe_pointer, *unsafe_high; /* SafeStack */
} np_native_stack;

/* Describes the calling thread's own stack, with nothing in use. Returns 0 or an errno value. */
int np_native_stack_find(np_native_stack *stack);

/* Makes `call` and the frames above it the part in use. The caller is running below them. */
void np_native_stack_set_call(np_native_stack *stack, const np_call *call);
/* False if the part in use is on some other stack. */
bool np_native_stack_is_whole(const np_native_stack *stack);

static inline size_t np_native_stack_words(const np_native_stack *stack) {
  return ((uintptr_t)stack->high - (uintptr_t)stack->pointer) / 8;
}

enum { NP_STACK_BATCH = 64 };

/* A deep stack is cold, and the processor does not fetch ahead across pages by itself. */
static inline void np_prefetch_later_batch(const void *batch) {
  enum { BATCH_BYTES = 8 * NP_STACK_BATCH, AHEAD = 4 * BATCH_BYTES };
  np_prefetch_range((const void *)((uintptr_t)batch + AHEAD), BATCH_BYTES);
}

/* Hands over copies of the words in use from the `first` up to `end` or the last, a batch at a
 * time. The owner may be running further down. */
void np_native_stack_scan(const np_native_stack *stack, size_t first, size_t end,
                          void (*visit)(void *context, const uint64_t *words, size_t count),
                          void *context);

#endif
