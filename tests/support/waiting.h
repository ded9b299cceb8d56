/* Waiting for conditions. The clock only turns a hang into an abort that names the condition. */
#ifndef TESTS_SUPPORT_WAITING_H
#define TESTS_SUPPORT_WAITING_H

#include "tests/support/fixture.h"

#include <pthread.h>

/* A loop: repeats the block after it until the condition holds. Any thread. */
#define UNTIL(condition)                                                                           \
  for (uint64_t give_up = hang_deadline(); !(condition);                                           \
       check_for_hang(give_up, #condition, __FILE__, __LINE__))
uint64_t hang_deadline(void);
void check_for_hang(uint64_t deadline, const char *condition, const char *file, int line);

/* Lets other threads run: inside neap_blocking, unless the mutator is NULL. */
void relax(neap_mutator *mutator);
#define AWAIT(mutator, condition) UNTIL(condition) relax(mutator)

/* Stays inside one neap_blocking until a field of neap_stats is in the range. */
#define AWAIT_STAT(f, field, least, most) await_stat(f, offsetof(neap_stats, field), least, most)
void await_stat(fixture *f, size_t offset, uint64_t least, uint64_t most);

/* Holds threads, with no safepoint, for as long as it is shut. A zeroed one is open. */
typedef struct {
  _Atomic bool shut;
  _Atomic size_t held; /* threads that have found it shut */
} gate;

void gate_pass(gate *door);

/* A thread that is attached to the fixture's heap while `run` does. */
typedef struct worker {
  fixture *f;
  bool (*run)(struct worker *self); /* false fails the test, at the join */
  void *data;
  size_t index;
  neap_mutator *mutator;
  _Atomic bool stop; /* set by the join, for workers that go on until told */
  _Atomic bool done;
  bool succeeded;
  pthread_t thread;
} worker;

void workers_start(fixture *f, worker *workers, size_t count, bool (*run)(worker *), void *data);
void workers_join(worker *workers, size_t count);

/* Threads that are not attached. The join is inside neap_blocking, unless the mutator is NULL. */
pthread_t thread_start(void *(*run)(void *), void *arg);
void *thread_join(neap_mutator *mutator, pthread_t thread);

#endif
