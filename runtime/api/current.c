#include "runtime/api/current.h"

#include "runtime/heap/mutator.h"

static pthread_key_t mutators_key;
static _Atomic bool has_key;

neap_mutator *np_thread_mutators(void) {
  return has_key ? pthread_getspecific(mutators_key) : NULL;
}

neap_mutator *neap_current(neap_heap *heap) {
  neap_mutator *mutator = np_thread_mutators();
  while (mutator && mutator->heap != heap)
    mutator = mutator->next_in_thread;
  return mutator;
}

int np_set_thread_mutators(neap_mutator *first) {
  return pthread_setspecific(mutators_key, first);
}

int np_track_threads(void (*at_exit)(void *first)) {
  int result = has_key ? 0 : pthread_key_create(&mutators_key, at_exit);
  has_key = result == 0;
  return result;
}
