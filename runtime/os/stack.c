#include "runtime/os/stack.h"

#include "runtime/os/sanitizer.h"

#include <pthread.h>

enum { BATCH_WORDS = 64 };

int np_native_stack_find(np_native_stack *stack) {
  /* For the main thread glibc parses /proc/self/maps, which is too slow for every attach. */
  static _Thread_local np_native_stack found;
  if (!found.high) {
    pthread_attr_t attributes;
    int result = pthread_getattr_np(pthread_self(), &attributes);
    if (result != 0)
      return result;
    void *low = NULL;
    size_t size = 0;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    found.low = low;
    found.high = found.pointer = found.low + size;
  }
  *stack = found;
  return 0;
}

__attribute__((noinline)) static const char *address_below_caller(void) {
  const char *frame = __builtin_frame_address(0);
  __asm__ volatile("" : "+r"(frame)); /* hides from the compiler that the frame is about to die */
  return frame;
}

__attribute__((noinline)) void *np_native_stack_capture(np_native_stack *stack,
                                                        void *(*call)(void *), void *arg) {
  __builtin_unwind_init(); /* setjmp would hide the frame pointer's register */
  stack->pointer = address_below_caller();
  stack->fake_frames = np_asan_fake_stack();
  void *result = call(arg);
  __asm__ volatile("" : "+r"(result) : : "memory"); /* a tail call would pop the registers */
  return result;
}

/* A stack has ASan's red zones in it, and a blocked thread may be writing to its buffers. */
__attribute__((noinline, no_sanitize("address", "thread"))) static void
copy_words(uint64_t *to, const volatile uint64_t *from, size_t count) {
  for (size_t i = 0; i < count; i++)
    to[i] = from[i];
}

static size_t copy_batch(uint64_t *batch, const char *from, const char *high) {
  size_t count = (size_t)(high - from) / sizeof *batch;
  if (count > BATCH_WORDS)
    count = BATCH_WORDS;
  copy_words(batch, (const void *)from, count);
  return count;
}

static void scan_fake_frame(void *fake_frames, uint64_t word,
                            void (*visit)(void *, const uint64_t *, size_t), void *context) {
  void *low;
  void *high;
  if (!np_asan_fake_frame(fake_frames, (void *)(uintptr_t)word, &low, &high))
    return;
  uint64_t batch[BATCH_WORDS];
  size_t count;
  for (const char *at = low; (count = copy_batch(batch, at, high)) > 0; at += count * 8)
    visit(context, batch, count);
}

void np_native_stack_scan(const np_native_stack *stack,
                          void (*visit)(void *context, const uint64_t *words, size_t count),
                          void *context) {
  uint64_t batch[BATCH_WORDS];
  size_t count;
  for (const char *at = stack->pointer; (count = copy_batch(batch, at, stack->high)) > 0;
       at += count * 8) {
    visit(context, batch, count);
    for (size_t i = 0; stack->fake_frames && i < count; i++)
      scan_fake_frame(stack->fake_frames, batch[i], visit, context);
  }
}
