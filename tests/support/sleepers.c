#include "tests/support/sleepers.h"

#include <stdlib.h>

struct sleepers {
  size_t count;
  pthread_barrier_t all;
  node ***slots;
  worker workers[];
};

static void *meet(void *all) {
  pthread_barrier_wait(&((sleepers *)all)->all);
  return NULL;
}

static void *meet_twice(void *all) {
  meet(all);
  return meet(all);
}

static bool sleep_with_mortal(worker *self) {
  sleepers *all = self->data;
  node *frame[SLEEPER_BYTES / sizeof(node *)] = {
      node_new(self->mutator, self->f->mortal_type, self->index)};
  all->slots[self->index] = frame;
  neap_blocking(self->mutator, meet_twice, all);
  all->slots[self->index] = NULL;
  return node_is(frame[0], self->index);
}

sleepers *sleepers_start(fixture *f, size_t count) {
  sleepers *all = calloc(1, sizeof *all + count * sizeof(worker));
  assert_non_null(all);
  all->count = count;
  all->slots = calloc(count, sizeof *all->slots);
  assert_non_null(all->slots);
  pthread_barrier_init(&all->all, NULL, (unsigned)count + 1);
  workers_start(f, all->workers, count, sleep_with_mortal, all);
  neap_blocking(f->mutator, meet, all);
  return all;
}

node **sleeper_slot(const sleepers *all, size_t index) {
  return all->slots[index];
}

void sleepers_wake(sleepers *all) {
  neap_blocking(all->workers[0].f->mutator, meet, all);
  workers_join(all->workers, all->count);
  pthread_barrier_destroy(&all->all);
  free(all->slots);
  free(all);
}
