#include "runtime/api/current.h"

#include "runtime/os/clock.h"

_Thread_local np_self np_this_thread;

/* Constant once there is a heap. */
static pthread_key_t exit_key;
static void (*abandon_at_exit)(neap_mutator *mutator);

neap_mutator *neap_current(neap_heap *heap) {
  neap_mutator *mutator = np_thread_mutators();
  while (mutator && mutator->heap != heap)
    mutator = mutator->next_in_thread;
  return mutator;
}

static void at_thread_exit(void *context) {
  np_self *self = context;
  /* The host's own key destructors may still use the mutators, and run in the same rounds as this.
   * There are only four, so one is all that can be spared for them. */
  if (self->mutators && self->exit_rounds++ == 0 && pthread_setspecific(exit_key, self) == 0)
    return;
  self->is_watched = false;
  for (neap_mutator *mutator; (mutator = self->mutators);) {
    np_self_forget(self, mutator);
    abandon_at_exit(mutator);
  }
}

int np_track_threads(void (*abandon)(neap_mutator *mutator)) {
  if (abandon_at_exit)
    return 0;
  int result = pthread_key_create(&exit_key, at_thread_exit);
  if (result == 0)
    abandon_at_exit = abandon;
  return result;
}

void np_renew_this_thread(void) {
  np_self *self = &np_this_thread;
  self->thread = pthread_self();
  self->id = np_thread_id();
  self->cpu_clock = np_thread_clock();
  for (neap_mutator *mutator = self->mutators; mutator; mutator = mutator->next_in_thread) {
    NP_SET(mutator->thread_id, self->id);
    NP_SET(mutator->cpu_clock, self->cpu_clock);
  }
}

int np_watch_this_thread(void) {
  np_self *self = &np_this_thread;
  if (self->is_watched)
    return 0;
  /* Finding the stack takes system calls, and a thread may attach many times. */
  int result = self->stack.high ? 0 : np_native_stack_find(&self->stack);
  if (self->id == 0)
    np_renew_this_thread();
  if (result == 0)
    result = pthread_setspecific(exit_key, self);
  self->is_watched = result == 0;
  return result;
}

void np_unwatch_this_thread(void) {
  np_self *self = &np_this_thread;
  if (!self->mutators && pthread_setspecific(exit_key, NULL) == 0)
    self->is_watched = false;
}
