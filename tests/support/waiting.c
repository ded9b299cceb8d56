#include "tests/support/waiting.h"

#include "runtime/os/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

uint64_t hang_deadline(void) {
  return np_now() + 120 * NP_SECOND;
}

void check_for_hang(uint64_t deadline, const char *condition, const char *file, int line) {
  if (np_now() < deadline)
    return;
  fprintf(stderr, "%s:%d: hung while waiting until %s\n", file, line, condition);
  abort();
}

static void *run_blocked(neap_mutator *mutator, void *(*call)(void *), void *arg) {
  return mutator ? neap_blocking(mutator, call, arg) : call(arg);
}

static void *nap(void *unused) {
  nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
  return unused;
}

void relax(neap_mutator *mutator) {
  run_blocked(mutator, nap, NULL);
}

typedef struct {
  const fixture *f;
  size_t offset;
  uint64_t least, most;
} stat_range;

static bool stat_is_in(const stat_range *range) {
  neap_stats stats = stats_of(range->f);
  uint64_t value;
  memcpy(&value, (const char *)&stats + range->offset, sizeof value);
  return value >= range->least && value <= range->most;
}

static void *wait_for_stat(void *range) {
  AWAIT(NULL, stat_is_in(range));
  return NULL;
}

void await_stat(fixture *f, size_t offset, uint64_t least, uint64_t most) {
  run_blocked(f->mutator, wait_for_stat, &(stat_range){f, offset, least, most});
}

void gate_pass(gate *door) {
  if (!door->shut)
    return;
  door->held++;
  AWAIT(NULL, !door->shut);
}

static void *run_attached(void *arg) {
  worker *self = arg;
  self->mutator = neap_attach(self->f->heap);
  if (self->mutator) {
    self->succeeded = self->run(self);
    neap_detach(self->mutator);
  }
  self->done = true;
  return NULL;
}

void workers_start(fixture *f, worker *workers, size_t count, bool (*run)(worker *), void *data) {
  for (size_t i = 0; i < count; i++) {
    workers[i] = (worker){.f = f, .run = run, .data = data, .index = i};
    workers[i].thread = thread_start(run_attached, &workers[i]);
  }
}

void workers_join(worker *workers, size_t count) {
  for (size_t i = 0; i < count; i++)
    workers[i].stop = true;
  for (size_t i = 0; i < count; i++)
    thread_join(workers[i].f->mutator, workers[i].thread);
  for (size_t i = 0; i < count; i++)
    assert_true(workers[i].succeeded);
}

pthread_t thread_start(void *(*run)(void *), void *arg) {
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, run, arg), 0);
  return thread;
}

static void *join(void *thread) {
  void *result = NULL;
  pthread_join(*(pthread_t *)thread, &result);
  return result;
}

void *thread_join(neap_mutator *mutator, pthread_t thread) {
  return run_blocked(mutator, join, &thread);
}
