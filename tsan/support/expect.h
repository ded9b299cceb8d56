/* Assertions, threads and naps. */
#ifndef TSAN_SUPPORT_EXPECT_H
#define TSAN_SUPPORT_EXPECT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* Printed after a failure, if not NULL. */
extern const char *repeat_command;

/* Ends the process, from any thread. */
__attribute__((format(printf, 1, 2))) _Noreturn void fail(const char *format, ...);

#define EXPECT(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
#define EXPECT_EQUAL(left, right) expect_equal(left, right, #left, #right)
void expect_equal(uint64_t left, uint64_t right, const char *left_text, const char *right_text);

/* Anything stronger would order threads that the library left unordered, and hide the race. */
#define PEEK(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define POKE(atomic, new_value) atomic_store_explicit(&(atomic), new_value, memory_order_relaxed)
#define BUMP(atomic, amount) atomic_fetch_add_explicit(&(atomic), amount, memory_order_relaxed)

void *zeroed_memory(size_t bytes);
pthread_t start_thread(void *(*body)(void *), void *arg);
void nap(uint64_t microseconds);

#endif
