/* A host that uses liburcu itself, while the library retires blocks and the process forks. It uses
 * the memb flavour, and the bulletproof one, which the library shares. With an argument it also
 * installs that flavour's fork hooks, and tells the library not to. */
#include <neap/neap.h>

#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>
#include <urcu/urcu-bp.h>
#include <urcu/urcu-memb.h>

enum { ROUNDS = 10, OBJECTS = 4000 };

static neap_heap *heap;
static const neap_type *type;
static atomic_bool done;

static void look(const neap_cell *cell, void *size) {
  *(size_t *)size = cell->size;
}

/* The library's read section nests inside the host's own. */
static void *read_alongside(void *object) {
  urcu_memb_register_thread();
  do {
    size_t size = 0;
    urcu_memb_read_lock();
    urcu_bp_read_lock();
    if (!neap_inspect(heap, object, look, &size) || size != 1024)
      errx(1, "a live object was not found");
    urcu_bp_read_unlock();
    urcu_memb_read_unlock();
    urcu_memb_synchronize_rcu();
    urcu_bp_synchronize_rcu();
  } while (!done);
  urcu_memb_unregister_thread();
  return NULL;
}

static void churn_and_release(neap_mutator *me) {
  neap_stats before;
  neap_stats after;
  neap_stats_read(heap, &before);
  for (int i = 0; i < OBJECTS; i++)
    *(char *)neap_alloc(me, type) = 1;
  neap_collect(me, NEAP_REDUCE);
  neap_stats_read(heap, &after);
  if (after.released_bytes == before.released_bytes)
    errx(1, "nothing was released, so no grace period passed");
}

static void *reap(void *child) {
  int status = 0;
  if (waitpid(*(pid_t *)child, &status, 0) < 0 || status != 0)
    errx(1, "the child failed");
  return NULL;
}

int main(int argc, char **argv) {
  (void)argv;
  bool own_hooks = argc > 1;
  if (own_hooks)
    pthread_atfork(urcu_bp_before_fork, urcu_bp_after_fork_parent, urcu_bp_after_fork_child);
  urcu_memb_register_thread();
  heap = neap_heap_create(&(neap_config){.options = own_hooks ? "rcu-fork-hooks=off" : ""}, NULL);
  type = neap_type_register(heap, &(neap_type_info){.name = "page", .size = 1024}, NULL);
  neap_mutator *me = neap_attach(heap);
  void *kept = neap_alloc(me, type);

  pthread_t reader;
  if (pthread_create(&reader, NULL, read_alongside, kept))
    errx(1, "cannot start a thread");
  for (int round = 0; round < ROUNDS; round++) {
    pid_t child = fork();
    if (child < 0)
      err(1, "fork");
    churn_and_release(me);
    if (child == 0)
      _exit(0);
    neap_blocking(me, reap, &child);
  }

  done = true;
  pthread_join(reader, NULL);
  neap_keep_alive(kept);
  neap_detach(me);
  neap_heap_destroy(heap);
  urcu_memb_unregister_thread();
  return 0;
}
