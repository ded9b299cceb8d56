/* Native stacks, which grow downwards on every supported platform. */
#ifndef NP_OS_STACK_H
#define NP_OS_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  const char *low, *high; /* the whole stack */
  const char *pointer;    /* the words from here up to high are in use */
  void *fake_frames;      /* ASan's, or NULL */
} np_native_stack;

/* Describes the calling thread's own stack, with nothing in use. Returns 0 or an errno value. */
int np_native_stack_find(np_native_stack *stack);

/* Runs `call` with the callers' registers spilled, and `stack` set to cover them and the callers'
 * frames. The caller must be running on that stack. */
void *np_native_stack_capture(np_native_stack *stack, void *(*call)(void *), void *arg);

/* Hands over copies of the words in use, some at a time. The owner may be running further down. */
void np_native_stack_scan(const np_native_stack *stack,
                          void (*visit)(void *context, const uint64_t *words, size_t count),
                          void *context);

#endif
