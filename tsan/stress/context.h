/* swapcontext, with the annotations that tell TSan and ASan of the switch. */
#ifndef TSAN_STRESS_CONTEXT_H
#define TSAN_STRESS_CONTEXT_H

#include <stddef.h>
#include <ucontext.h>

typedef struct {
  void (*body)(void *arg);
  void *arg;
  void *stack;
  size_t stack_bytes;
  ucontext_t inside, outside;
  void *tsan_inside, *tsan_outside;
  const void *outside_stack;
  size_t outside_bytes;
} native_context;

/* The first four fields must be set. `body` starts at the first entry. */
void context_prepare(native_context *context);
/* Entering returns when the body yields or exits. Both take a native_context. */
void context_enter(void *context);
void context_yield(void *context);
/* The body must end with this. */
void context_exit(native_context *context);
/* Once the body has exited. */
void context_discard(native_context *context);

#endif
