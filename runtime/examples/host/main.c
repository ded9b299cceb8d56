/* A host that owns the threads. They call into many instances, in rounds, and at each round every
 * instance passes to the next thread. */
#include "account.h"

#include <err.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { CALLS_PER_ROUND = 20, MOST_OF_EACH = 1000000 };

typedef struct {
  size_t instances, threads, rounds;
  account *accounts;
  pthread_barrier_t round_ended;
} pool;

typedef struct {
  pool *shared;
  size_t index;
  pthread_t id;
  size_t most_neap_threads; /* that it saw after a round. Only the first worker looks */
} worker;

static size_t count_neap_threads(void) {
  glob_t names;
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): one thread calls it, and the pattern has no tilde */
  if (glob("/proc/self/task/*/comm", GLOB_NOSORT, NULL, &names) != 0)
    errx(1, "cannot list /proc/self/task");
  size_t count = 0;
  for (size_t i = 0; i < names.gl_pathc; i++) {
    char name[32];
    FILE *file = fopen(names.gl_pathv[i], "re");
    if (!file) /* the thread has ended */
      continue;
    count += fgets(name, sizeof name, file) && strncmp(name, "neap-", 5) == 0;
    fclose(file);
  }
  globfree(&names);
  return count;
}

/* Round 0 opens the instances, and the one after the last closes them. */
static void visit(const pool *shared, size_t id, size_t round) {
  account *visited = &shared->accounts[id];
  if (round == 0)
    account_open(visited, id);
  else if (round > shared->rounds)
    account_close(visited);
  else
    for (int i = 0; i < CALLS_PER_ROUND; i++)
      account_call(visited);
}

static void *work(void *argument) {
  worker *self = argument;
  pool *shared = self->shared;
  for (size_t round = 0; round <= shared->rounds + 1; round++) {
    size_t first = (self->index + round) % shared->threads;
    for (size_t id = first; id < shared->instances; id += shared->threads)
      visit(shared, id, round);
    size_t seen = self->index == 0 ? count_neap_threads() : 0;
    if (seen > self->most_neap_threads)
      self->most_neap_threads = seen;
    pthread_barrier_wait(&shared->round_ended);
  }
  return NULL;
}

static size_t parse_count(const char *text) {
  char *end;
  long count = strtol(text, &end, 10);
  if (*end || count < 1 || count > MOST_OF_EACH)
    errx(2, "usage: ebb-host [INSTANCES [THREADS [ROUNDS]]], each from 1 to %d", MOST_OF_EACH);
  return (size_t)count;
}

static void report(const pool *shared, size_t neap_threads) {
  uint64_t calls = 0;
  for (size_t id = 0; id < shared->instances; id++)
    calls += shared->accounts[id].calls;
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%" PRIu64 " calls into %zu instances from %zu threads, all correct\n", calls,
         shared->instances, shared->threads);
  printf("Neap's threads: %zu\npeak RSS: %ld MiB\n", neap_threads, usage.ru_maxrss / 1024);
}

int main(int argc, char **argv) {
  if (argc > 4)
    errx(2, "usage: ebb-host [INSTANCES [THREADS [ROUNDS]]]");
  pool shared = {.instances = argc > 1 ? parse_count(argv[1]) : 1000,
                 .threads = argc > 2 ? parse_count(argv[2]) : 4,
                 .rounds = argc > 3 ? parse_count(argv[3]) : 100};
  shared.accounts = calloc(shared.instances, sizeof(account));
  worker *workers = calloc(shared.threads, sizeof(worker));
  if (!shared.accounts || !workers)
    errx(1, "out of memory");
  pthread_barrier_init(&shared.round_ended, NULL, (unsigned)shared.threads);
  for (size_t i = 0; i < shared.threads; i++) {
    workers[i] = (worker){.shared = &shared, .index = i};
    errno = pthread_create(&workers[i].id, NULL, work, &workers[i]);
    if (errno != 0)
      err(1, "cannot start a thread");
  }
  for (size_t i = 0; i < shared.threads; i++)
    pthread_join(workers[i].id, NULL);
  report(&shared, workers[0].most_neap_threads);
  pthread_barrier_destroy(&shared.round_ended);
  free(workers);
  free(shared.accounts);
  return 0;
}
