/* Boehm sends a program with one thread no signal, and such programs do not expect EINTR. */
#include "tests/boehm/support/client.h"

#include <signal.h>
#include <time.h>

static void sleep_through_collections(void) {
  for (GC_word end = GC_get_gc_no() + 3; GC_get_gc_no() < end;) {
    for (int i = 0; i < 16; i++)
      make_garbage();
    CHECK(nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL) == 0);
  }
}

static void no_sleep_is_interrupted(void) {
  sleep_through_collections();
}

static void *allocate(void *unused) {
  churn(1);
  return unused;
}

static void nor_once_the_other_threads_have_ended(void) {
  join_thread(start_thread(allocate, NULL));
  sleep_through_collections();
}

static void every_signal_may_be_blocked(void) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  CHECK(sigprocmask(SIG_BLOCK, &all, &before) == 0); // NOLINT(concurrency-mt-unsafe): one thread
  churn(2);
  CHECK(sigpending(&all) == 0 && sigisemptyset(&all));
  CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
}

int main(void) {
  GC_INIT();
  keep_ballast();
  RUN(no_sleep_is_interrupted);
  RUN(every_signal_may_be_blocked);
  RUN(nor_once_the_other_threads_have_ended);
}
