/* Tells a sanitizer what it cannot see. Each call does nothing unless the sanitizer's runtime is in
 * the process, so an ordinary build of the library serves an embedder's ASan or TSan build too. */
#ifndef NP_OS_SANITIZER_H
#define NP_OS_SANITIZER_H

#include <stdbool.h>
#include <stddef.h>

bool np_asan_present(void);
void np_asan_poison(const void *start, size_t bytes);
void np_asan_unpoison(const void *start, size_t bytes);
/* ASan moves locals to frames off the stack: the calling thread's store of them, or NULL. */
void *np_asan_fake_stack(void);
bool np_asan_fake_frame(void *fake_stack, void *address, void **low, void **high);

/* LeakSanitizer takes the range as a root, so what objects own is not reported. */
void np_lsan_add_root(const void *start, size_t bytes);
void np_lsan_remove_root(const void *start, size_t bytes);

/* SafeStack moves arrays, and locals whose address is taken, to a second stack. This gives the part
 * of the calling thread's that is in use, or leaves both as they are. */
bool np_safe_stack_present(void);
void np_unsafe_stack(const char **pointer, const char **high);

/* Lets the caller branch on words that the program never wrote. It needs valgrind's header when the
 * library is built. */
void np_valgrind_define(const void *start, size_t bytes);

bool np_tsan_present(void);
void np_tsan_release(void *token);
void np_tsan_acquire(void *token);
void np_tsan_write_range(void *start, size_t bytes);

#endif
