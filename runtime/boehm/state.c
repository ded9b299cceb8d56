#include "runtime/boehm/state.h"

#include <stdio.h>

void nb_push_nothing(void) {}

static void *give_up(size_t bytes) {
  (void)bytes;
  return NULL;
}

static void print_warning(char *format, nb_word argument) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
  (void)fprintf(stderr, format, argument);
#pragma GCC diagnostic pop
}

int GC_all_interior_pointers = 1;
int GC_java_finalization = 1;
int GC_no_dls;
int GC_finalize_on_demand;
nb_word GC_gc_no;
char *GC_stackbottom;
void *GC_least_plausible_heap_addr;
void *GC_greatest_plausible_heap_addr;
nb_callback *GC_push_other_roots = nb_push_nothing;

nb_shared nb = {.lock = {PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP},
                .on_out_of_memory = give_up,
                .on_warning = print_warning};
_Thread_local nb_thread *nb_self;

void nb_lock(void) NP_LOCKING_UNCHECKED {
  if (pthread_mutex_trylock(&nb.lock.native) == 0)
    return;
  NP_ADD(nb.lock_waiters, 1);
  np_lock(&nb.lock);
  NP_SUB(nb.lock_waiters, 1);
}

void nb_unlock(void) NP_LOCKING_UNCHECKED {
  np_unlock(&nb.lock);
}

void nb_share_lock(void) {
  nb_unlock();
  if (NP_GET(nb.lock_waiters) > 0)
    np_yield();
  np_share_processor(nb_heap());
  nb_lock();
}
