#include "runtime/os/sync.h"

#include "runtime/os/clock.h"
#include "runtime/os/report.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SLICE (150 * NP_MICROSECOND)

/* 0 unless the thread takes turns. */
static _Thread_local uint64_t slice_end_ns;

void np_mutex_init(np_mutex *mutex) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
  pthread_mutex_init(&mutex->native, &attributes);
  pthread_mutexattr_destroy(&attributes);
}

void np_condition_init(np_condition *condition) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(condition, &attributes);
  pthread_condattr_destroy(&attributes);
}

bool np_wait(np_condition *condition, np_mutex *mutex, uint64_t deadline) {
  struct timespec until = {(time_t)(deadline / NP_SECOND), (long)(deadline % NP_SECOND)};
  int cancellation = np_cancellation_off();
  int result = deadline == NP_NEVER ? pthread_cond_wait(condition, &mutex->native)
                                    : pthread_cond_timedwait(condition, &mutex->native, &until);
  np_cancellation_restore(cancellation);
  if (slice_end_ns)
    np_begin_slice();
  return result == 0;
}

void np_spin_while(const _Atomic uint64_t *value, uint64_t seen, uint64_t ns) {
  uint64_t deadline = np_now() + ns;
  while (NP_GET(*value) == seen && np_now() < deadline)
    continue;
}

void np_yield(void) {
  sched_yield();
}

void np_begin_slice(void) {
  slice_end_ns = np_now() + SLICE;
}

bool np_works_in_slices(void) {
  return slice_end_ns != 0;
}

bool np_slice_is_over(void) {
  return slice_end_ns && np_now() >= slice_end_ns;
}

bool np_thread_start(np_thread *thread, const char *name, void *(*run)(void *), void *arg,
                     neap_error *error) {
  /* The thread inherits the mask, so no signal can reach it even before it first runs. */
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  int result = pthread_create(&thread->id, NULL, run, arg);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (result != 0)
    return np_fail_system(error, result, "cannot start a thread");
  thread->started = true;
  pthread_setname_np(thread->id, name);
  return true;
}

void np_thread_join(np_thread *thread) {
  int cancellation = np_cancellation_off();
  if (thread->started)
    pthread_join(thread->id, NULL);
  np_cancellation_restore(cancellation);
  thread->started = false;
}

int32_t np_thread_id(void) {
  return gettid();
}

void np_thread_name(pthread_t thread, char name[static 16]) {
  if (pthread_getname_np(thread, name, 16) != 0)
    name[0] = '\0';
}

bool np_thread_is_runnable(int32_t thread_id) {
  char text[64];
  (void)snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread_id);
  int cancellation = np_cancellation_off();
  int file = open(text, O_RDONLY | O_CLOEXEC);
  ssize_t length = file < 0 ? 0 : read(file, text, sizeof text - 1);
  if (file >= 0)
    close(file);
  np_cancellation_restore(cancellation);
  /* The state follows the name, which is in brackets and may contain one. */
  const char *name_end = length > 0 ? memrchr(text, ')', (size_t)length) : NULL;
  return name_end && name_end + 2 < text + length && name_end[2] == 'R';
}
