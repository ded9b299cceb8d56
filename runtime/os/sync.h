/* Locks, waiting and threads. All blocking goes through pthreads, which an embedder's TSan sees
 * even when this library is not instrumented. */
#ifndef NP_OS_SYNC_H
#define NP_OS_SYNC_H

#include "runtime/os/locking.h"

#include <neap/neap.h>
#include <pthread.h>
#include <stdatomic.h>

#define NP_CACHE_LINE 64

/* Counters and hints, where only the value matters and not its order among other accesses. */
#define NP_GET(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define NP_SET(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
#define NP_ADD(variable, value) atomic_fetch_add_explicit(&(variable), value, memory_order_relaxed)
#define NP_SUB(variable, value) atomic_fetch_sub_explicit(&(variable), value, memory_order_relaxed)

/* Around code that holds a lock or a turn and may reach a cancellation point. */
static inline int np_cancellation_off(void) {
  int previous;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous);
  return previous;
}
static inline void np_cancellation_restore(int previous) {
  pthread_setcancelstate(previous, &previous);
}

typedef struct NP_CAPABILITY {
  pthread_mutex_t native;
} np_mutex;
typedef pthread_cond_t np_condition;

/* The mutex spins briefly before it sleeps: every critical section is shorter than a wake-up. */
void np_mutex_init(np_mutex *mutex);
static inline void np_lock(np_mutex *mutex) NP_LOCKS(mutex) NP_LOCKING_UNCHECKED {
  pthread_mutex_lock(&mutex->native);
}
static inline void np_unlock(np_mutex *mutex) NP_UNLOCKS(mutex) NP_LOCKING_UNCHECKED {
  pthread_mutex_unlock(&mutex->native);
}

/* Also right for a condition that had waiters when the process forked. */
void np_condition_init(np_condition *condition);
/* False once `deadline` (np_now's clock, or NP_NEVER) has passed. Not a cancellation point. */
bool np_wait(np_condition *condition, np_mutex *mutex, uint64_t deadline);
static inline void np_wake_all(np_condition *condition) {
  pthread_cond_broadcast(condition);
}

static inline void np_wake_one(np_condition *condition) {
  pthread_cond_signal(condition);
}

/* Spins for at most `ns` while the value stays `seen`. Gives no ordering: take a lock afterwards.
 */
void np_spin_while(const _Atomic uint64_t *value, uint64_t seen, uint64_t ns);
void np_yield(void);

/* The library's threads work in short slices: see runtime/heap/processors.h. Each begins its first
 * itself, and np_wait begins another. For any other thread no slice is ever over. */
void np_begin_slice(void);
bool np_works_in_slices(void);
bool np_slice_is_over(void);

typedef struct {
  pthread_t id;
  bool started;
} np_thread;

/* The thread runs with every signal blocked. `name` has at most 15 characters. */
bool np_thread_start(np_thread *thread, const char *name, void *(*run)(void *), void *arg,
                     neap_error *error);
/* Does nothing unless the thread was started. */
void np_thread_join(np_thread *thread);
/* The kernel's id of the calling thread. */
int32_t np_thread_id(void);
void np_thread_name(pthread_t thread, char name[static 16]);
/* Whether a thread of this process has a processor or is waiting for one. False without /proc. */
bool np_thread_is_runnable(int32_t thread_id);

#endif
