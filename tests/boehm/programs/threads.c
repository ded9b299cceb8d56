/* Threads that never call the collector while another collects, each holding the only reference
 * to an object. */
#include "tests/boehm/support/client.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST_THREADS = 64 };

static atomic_uint holding;
static atomic_bool is_over;
/* Both wake their waiters when it is over. */
static int bell[2];
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static watch *held;
static void (*const *pastimes)(void);
static size_t pastime_count;

static void *hold(void *number) {
  uintptr_t id = (uintptr_t)number;
  item *mine = watched(held, new_item(id));
  holding++;
  do {
    pastimes[id % pastime_count]();
    CHECK(is_item(mine, id));
  } while (!is_over);
  return NULL;
}

static void collect_beside(size_t thread_count, void (*const *what)(void), size_t count) {
  pthread_t threads[MOST_THREADS];
  held = new_watch();
  holding = 0;
  is_over = false;
  pastimes = what;
  pastime_count = count;
  CHECK(pipe(bell) == 0 && pthread_mutex_lock(&gate) == 0);
  for (unsigned i = 0; i < thread_count; i++) {
    threads[i] = start_thread(hold, (void *)(uintptr_t)i);
    await_count(&holding, i + 1);
  }
  churn(2);
  CHECK(all_live(held));
  is_over = true;
  CHECK(close(bell[1]) == 0 && pthread_mutex_unlock(&gate) == 0);
  for (size_t i = 0; i < thread_count; i++)
    join_thread(threads[i]);
  CHECK(close(bell[0]) == 0);
}

static void spin(void) {}

/* Each item is in a register, and nowhere else, on its way from one place to the other. */
static void move_items(void) {
  enum { ITEMS = 512 };
  item *volatile on_stack[ITEMS];
  item *volatile *in_heap = GC_MALLOC(sizeof on_stack);
  for (size_t i = 0; i < ITEMS; i++) {
    on_stack[i] = new_item(i);
    in_heap[i] = new_item(i);
  }
  for (size_t i = 0; !is_over; i = (i + 1) % ITEMS) {
    item *taken = in_heap[i];
    in_heap[i] = on_stack[i];
    on_stack[i] = NULL;
    CHECK(is_item(taken, i));
    on_stack[i] = taken;
  }
}

static void spinning_threads(void) {
  static void (*const what[])(void) = {spin, move_items};
  collect_beside(COUNT(what), what, COUNT(what));
}

/* The signal's handler restarts the calls that can be restarted. */
static void sleep_in_read(void) {
  char byte;
  CHECK(read(bell[0], &byte, 1) == 0);
}

static void sleep_in_poll(void) {
  CHECK(poll(&(struct pollfd){.fd = bell[0], .events = POLLIN}, 1, -1) == 1 || errno == EINTR);
}

static void sleep_on_lock(void) {
  CHECK(pthread_mutex_lock(&gate) == 0 && pthread_mutex_unlock(&gate) == 0);
}

/* The collector's version of the call leaves its own signal alone. */
static void sleep_with_signals_blocked(void) {
  sigset_t all;
  sigfillset(&all);
  CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
  sleep_in_read();
}

static void many_sleeping_threads(void) {
  static void (*const what[])(void) = {sleep_in_read, sleep_in_poll, sleep_on_lock,
                                       sleep_with_signals_blocked};
  collect_beside(MOST_THREADS, what, COUNT(what));
}

/* Too large for the thread's cache, so that it takes the arena's lock. */
static void use_malloc(void) {
  void *volatile block = malloc(8 * KIB);
  CHECK(block);
  free(block);
}

static void use_stdio(void) {
  FILE *file = fopen("/dev/null", "w");
  CHECK(file && fprintf(file, "%f", 1.5) > 0 && fflush(NULL) == 0 && fclose(file) == 0);
}

static void threads_that_hold_the_c_librarys_locks(void) {
  static void (*const what[])(void) = {use_malloc, use_stdio};
  collect_beside(COUNT(what), what, COUNT(what));
}

int main(void) {
  /* So that the collector's own calls of malloc need the same lock. */
  CHECK(mallopt(M_ARENA_MAX, 1)); // NOLINT(concurrency-mt-unsafe): there is one thread yet
  GC_INIT();
  keep_ballast();
  RUN(spinning_threads);
  RUN(many_sleeping_threads);
  RUN(threads_that_hold_the_c_librarys_locks);
}
