/* The calling thread, and its mutators: one for each heap that it is attached to. */
#ifndef NP_API_CURRENT_H
#define NP_API_CURRENT_H

#include "runtime/heap/mutator.h"

typedef struct {
  neap_mutator *mutators; /* linked by next_in_thread */
  bool is_watched;        /* its exit will be noticed, and the rest is known */
  unsigned exit_rounds;   /* of key destructors, that it has been through with mutators */
  pthread_t thread;
  int32_t id;
  clockid_t cpu_clock;
  np_native_stack stack; /* with nothing in use */
} np_self;

extern _Thread_local np_self np_this_thread;

/* Before any thread attaches, and one caller at a time. `abandon` is given each mutator that a
 * thread has when it exits. Returns 0 or an errno value. */
int np_track_threads(void (*abandon)(neap_mutator *mutator));
/* Makes sure that the calling thread is watched. Returns 0 or an errno value. */
int np_watch_this_thread(void);
/* Stops that if it has no mutator, so that its exit runs no code of a library that has gone. */
void np_unwatch_this_thread(void);
/* In a forked child, where the thread has another id. */
void np_renew_this_thread(void);

static inline neap_mutator *np_thread_mutators(void) {
  return np_this_thread.mutators;
}

/* For a watched thread, and a mutator that is not running. */
static inline void np_self_adopt(np_self *self, neap_mutator *mutator) {
  NP_SET(mutator->thread, self->thread);
  NP_SET(mutator->thread_id, self->id);
  NP_SET(mutator->cpu_clock, self->cpu_clock);
  mutator->next_in_thread = self->mutators;
  self->mutators = mutator;
}

static inline void np_self_forget(np_self *self, const neap_mutator *mutator) {
  neap_mutator **link = &self->mutators;
  while (*link != mutator)
    link = &(*link)->next_in_thread;
  *link = mutator->next_in_thread;
}

#endif
