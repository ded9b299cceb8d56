#include "runtime/os/stack.h"

#include "runtime/os/limits.h"
#include "runtime/os/memory.h"
#include "runtime/os/sanitizer.h"

#include <pthread.h>
#include <unistd.h>

/* The kernel puts no other mapping this close to the top of the main stack. */
#define MAIN_STACK_GAP (128 * NP_MIB)

extern void *main_stack_end __asm__("__libc_stack_end");

/* pthread_getattr_np would parse /proc/self/maps, which takes longer than making a heap. */
static bool find_main_stack(np_native_stack *stack) {
  uintptr_t high = ((uintptr_t)main_stack_end | (np_page_size() - 1)) + 1;
  uint64_t limit = np_stack_limit();
  uintptr_t room = limit < MAIN_STACK_GAP ? limit : MAIN_STACK_GAP;
  if (high - (uintptr_t)__builtin_frame_address(0) > room)
    return false;
  *stack = (np_native_stack){.low = (const char *)(high - room),
                             .high = (const char *)high,
                             .pointer = (const char *)high,
                             .grows = true};
  return true;
}

int np_native_stack_find(np_native_stack *stack) {
  bool is_main = gettid() == getpid();
  if (is_main && find_main_stack(stack))
    return 0;
  pthread_attr_t attributes;
  int result = pthread_getattr_np(pthread_self(), &attributes);
  if (result != 0)
    return result;
  void *low = NULL;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  const char *high = (const char *)low + size;
  *stack = (np_native_stack){.low = low, .high = high, .pointer = high, .grows = is_main};
  return 0;
}

void np_native_stack_set_call(np_native_stack *stack, const np_call *call) {
  stack->pointer = (const char *)call;
  stack->fake_frames = np_asan_fake_stack();
  np_unsafe_stack(&stack->unsafe_pointer, &stack->unsafe_high);
}

bool np_native_stack_is_whole(const np_native_stack *stack) {
  if (stack->pointer >= stack->low)
    return stack->pointer <= stack->high;
  /* The kernel keeps a gap below the main stack, so nothing else is mapped all the way up to it. */
  return stack->grows && np_is_mapped(stack->pointer, (size_t)(stack->high - stack->pointer));
}

/* A stack has ASan's red zones in it, and a blocked thread may be writing to its buffers. */
__attribute__((noinline, no_sanitize("address", "thread"))) static void
copy_words(uint64_t *to, const volatile uint64_t *from, size_t count) {
#pragma GCC unroll 8
  for (size_t i = 0; i < count; i++)
    to[i] = from[i];
}

typedef struct {
  void (*visit)(void *context, const uint64_t *words, size_t count);
  void *context;
} scan;

static size_t visit_batch(const scan *job, uint64_t *batch, const char *from, const char *high) {
  size_t count = (size_t)(high - from) / sizeof *batch;
  if (count > NP_STACK_BATCH)
    count = NP_STACK_BATCH;
  np_prefetch_later_batch(from);
  copy_words(batch, (const void *)from, count);
  np_valgrind_define(batch, count * sizeof *batch);
  job->visit(job->context, batch, count);
  return count;
}

static void scan_range(const scan *job, const char *low, const char *high) {
  uint64_t batch[NP_STACK_BATCH];
  for (const char *at = low; high - at >= 8;)
    at += 8 * visit_batch(job, batch, at, high);
}

void np_native_stack_scan(const np_native_stack *stack, size_t first, size_t end,
                          void (*visit)(void *context, const uint64_t *words, size_t count),
                          void *context) {
  const scan job = {visit, context};
  uint64_t batch[NP_STACK_BATCH];
  bool to_the_last = end >= np_native_stack_words(stack);
  end = to_the_last ? np_native_stack_words(stack) : end;
  while (first < end) {
    size_t count = visit_batch(&job, batch, stack->pointer + 8 * first, stack->pointer + 8 * end);
    first += count;
    void *low;
    void *high;
    for (size_t i = 0; stack->fake_frames && i < count; i++)
      if (np_asan_fake_frame(stack->fake_frames, (void *)(uintptr_t)batch[i], &low, &high))
        scan_range(&job, low, high);
  }
  if (stack->unsafe_pointer && to_the_last)
    scan_range(&job, stack->unsafe_pointer, stack->unsafe_high);
}
