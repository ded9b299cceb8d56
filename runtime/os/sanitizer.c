#include "runtime/os/sanitizer.h"

#include <stdint.h>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_DEFINED(start, bytes) ((void)(start), (bytes))
#endif

/* Weak references to the runtimes' functions, under names that are ours to declare. */
#define RUNTIME(symbol) __asm__(symbol) __attribute__((weak, visibility("default")))
extern void asan_poison(const volatile void *, size_t) RUNTIME("__asan_poison_memory_region");
extern void asan_unpoison(const volatile void *, size_t) RUNTIME("__asan_unpoison_memory_region");
extern void *asan_fake_stack(void) RUNTIME("__asan_get_current_fake_stack");
extern void *asan_fake_frame(void *, void *, void **, void **)
    RUNTIME("__asan_addr_is_in_fake_stack");
extern void lsan_add_root(const void *, size_t) RUNTIME("__lsan_register_root_region");
extern void lsan_remove_root(const void *, size_t) RUNTIME("__lsan_unregister_root_region");
extern void *unsafe_stack_pointer(void) RUNTIME("__get_unsafe_stack_ptr");
extern void *unsafe_stack_top(void) RUNTIME("__get_unsafe_stack_top");
extern void tsan_release(void *) RUNTIME("__tsan_release");
extern void tsan_acquire(void *) RUNTIME("__tsan_acquire");
extern void tsan_write_range(void *, size_t) RUNTIME("__tsan_write_range");

bool np_asan_present(void) {
  return asan_poison != NULL;
}

void np_asan_poison(const void *start, size_t bytes) {
  if (asan_poison)
    asan_poison(start, bytes);
}

void np_asan_unpoison(const void *start, size_t bytes) {
  if (asan_unpoison)
    asan_unpoison(start, bytes);
}

void *np_asan_fake_stack(void) {
  return asan_fake_stack ? asan_fake_stack() : NULL;
}

bool np_asan_fake_frame(void *fake_stack, void *address, void **low, void **high) {
  return asan_fake_frame(fake_stack, address, low, high) != NULL;
}

void np_lsan_add_root(const void *start, size_t bytes) {
  if (lsan_add_root)
    lsan_add_root(start, bytes);
}

void np_lsan_remove_root(const void *start, size_t bytes) {
  if (lsan_remove_root)
    lsan_remove_root(start, bytes);
}

bool np_safe_stack_present(void) {
  return unsafe_stack_pointer != NULL;
}

void np_unsafe_stack(const char **pointer, const char **high) {
  if (!unsafe_stack_pointer)
    return;
  *high = unsafe_stack_top();
  const char *byte = unsafe_stack_pointer();
  *pointer = byte ? byte + -(uintptr_t)byte % 8 : NULL; /* alloca may leave it unaligned */
}

void np_valgrind_define(const void *start, size_t bytes) {
  (void)VALGRIND_MAKE_MEM_DEFINED(start, bytes);
}

bool np_tsan_present(void) {
  return tsan_release != NULL;
}

void np_tsan_release(void *token) {
  if (tsan_release)
    tsan_release(token);
}

void np_tsan_acquire(void *token) {
  if (tsan_acquire)
    tsan_acquire(token);
}

void np_tsan_write_range(void *start, size_t bytes) {
  if (tsan_write_range)
    tsan_write_range(start, bytes);
}
