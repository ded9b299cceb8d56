/* Stopping the world.
 *
 * A thread blocks and comes back with one atomic change of its own state. To post a pause the
 * collector changes the state of each mutator that is awake: it puts a blocked one to rest, and
 * summons a running one. Either way the thread's next change fails, and it takes the lock instead.
 * One that is at rest costs no pause anything until it has come back.
 *
 * Summoning arms a mutator's poll. Nobody has stopped yet: the first
 * mutator to notice parks, which is the stop request, and the last to stop conducts the pause on
 * its own thread. With one mutator a pause therefore costs no wake-up at all.
 *
 * The simple version, in which threads park until all have, lets one thread that is deferring or
 * never polls freeze the rest. So nobody parks while a thread defers, and parked threads give up
 * after a while. The threads that they waited for become holdouts, and the next attempt begins when
 * the last of those has shown up. Overlapping deferrals would starve that scheme, so a thread that
 * is about to defer does park for others that are deferring. The patience doubles with each failed
 * attempt, so the pause happens in the end.
 *
 * A *long call* is one that works through many megabytes and is no safepoint, such as neap_copy. To
 * a pause that reads the roots it is a deferral. The other pauses move no object and free none that
 * the thread can know of, so the call stops for those between two of its pieces. A cycle therefore
 * waits for one such call, and not for one at each of its pauses. */
#ifndef NP_HEAP_WORLD_H
#define NP_HEAP_WORLD_H

#include "runtime/heap/halting.h"

/* Proof that the world is stopped: only a pause's action is given one. */
typedef struct np_stopped_world {
  neap_heap *heap;
} np_stopped_world;

typedef struct {
  const char *purpose;
  /* Runs with the world's lock held. NULL keeps the world stopped until np_world_thaw. */
  void (*action)(const np_stopped_world *stopped, void *context);
  void (*after_resume)(void *context); /* on the same thread; may be NULL */
  void *context;
  bool ignores_roots; /* so it can happen in the middle of a long call */
} np_pause;

typedef struct {
  np_mutex lock; /* guards everything here; the atomics are also read without it */
  np_condition resumed, conducted;
  np_roster roster;
  /* Constant. For a running mutator with words in its log: no pause looks there. */
  void (*flush_log)(neap_mutator *mutator);
  const np_halter *halter; /* or NULL. Set before any thread attaches */
  neap_mutator *halted NP_GUARDED_BY(np_world_lock);
  size_t parked NP_GUARDED_BY(np_world_lock);
  size_t holdouts NP_GUARDED_BY(np_world_lock);
  /* Of `parked`: those in a long call, where their roots are not known. */
  size_t parked_in_calls NP_GUARDED_BY(np_world_lock);

  np_pause pause NP_GUARDED_BY(np_world_lock);
  _Atomic bool wanted;                        /* `pause` is posted and has not been conducted */
  bool stopping NP_GUARDED_BY(np_world_lock); /* an attempt is under way: threads are parked */
  bool frozen NP_GUARDED_BY(np_world_lock);   /* a pause with no action has begun */

  /* For holdouts.h. */
  _Atomic size_t at_fault;       /* mutators whose watch says so */
  _Atomic uint64_t next_look_ns; /* at the threads that the pause is waiting for */
  /* A fork is waiting for this heap, and glibc makes any other fork wait for that one. */
  _Atomic bool forks_are_locked_out;
  uint64_t deadlock_check_ns;

  uint64_t posted_ns, stop_request_ns, patience_ns, last_pause_ns;
  uint64_t pause_work;              /* words and entries that the pause under way has touched */
  _Atomic uint64_t most_pause_work; /* of any one pause */
  _Atomic uint64_t attempts_ended, pauses_ended;
  _Atomic pthread_t conductor; /* 0 outside a pause */

  bool is_being_walked; /* for a heap snapshot. Set in a pause */

  /* For the reducer. `on_stir`, if set, is called once when a mutator next leaves blocking. */
  bool stirred; /* a mutator has run since the heap was last known to hold no garbage */
  void (*on_stir)(neap_heap *heap);
} np_world;

static inline void np_lock_world(np_world *world) NP_LOCKS(np_world_lock) NP_LOCKING_UNCHECKED {
  np_lock(&world->lock);
}
static inline void np_unlock_world(np_world *world) NP_UNLOCKS(np_world_lock) NP_LOCKING_UNCHECKED {
  np_unlock(&world->lock);
}

void np_world_init(np_world *world);

/* ---- For whoever runs the cycle: one pause at a time ---- */

/* Returns at once, having conducted the pause if no mutator was running. */
void np_world_post(neap_heap *heap, const np_pause *pause);
/* Posts and waits. Returns the length of the pause in ns. */
uint64_t np_world_pause(neap_heap *heap, const np_pause *pause);
/* After a pause with no action: resumes. */
void np_world_thaw(neap_heap *heap) NP_UNLOCKS(np_world_lock);

/* A pause's action counts all that it does in a loop, which lets tests hold it to a bound. */
#define np_count_pause_work(stopped, count) ((stopped)->heap->world.pause_work += (count))

static inline bool np_world_is_conductor(const np_world *world) {
  return pthread_equal(NP_GET(world->conductor), pthread_self());
}

/* Any thread, holding no lock from the world's on. Brings the heap's counters up to date with the
 * mutators that are blocked, unless it would have to wait for a pause. */
void np_world_count_blocked(neap_heap *heap);

/* For one of the program's threads that waits, blocked: conducts the pause that is wanted, if the
 * rest can be halted. See halting.h. */
void np_world_hurry(neap_heap *heap);

/* ---- For a mutator's own thread ---- */

/* Enrols a new mutator, which then runs. */
void np_world_join(neap_mutator *mutator);
/* For a running mutator whose runs are counted and whose log is flushed. It may be freed at once.
 */
void np_world_detach(neap_mutator *mutator);

/* The safepoint itself, for a running mutator. Like each call below that can stop the thread, it
 * must come inside a public function that has called np_begin_call. */
void np_world_poll(neap_mutator *mutator);
static inline void np_safepoint(neap_mutator *mutator) {
  if (neap_run_bound(mutator) == 0)
    np_world_poll(mutator);
}

void np_world_block(neap_mutator *mutator);
void np_world_unblock(neap_mutator *mutator);
/* Runs `call` blocked. */
void *np_world_blocking(neap_mutator *mutator, void *(*call)(void *), void *arg);

/* The outermost deferral. The first is no safepoint, and fails if one is needed. */
bool np_world_try_defer(neap_mutator *mutator);
void np_world_defer_begin(neap_mutator *mutator);
void np_world_defer_end(neap_mutator *mutator);

/* Cuts [0, bytes) into pieces, and calls work(context, from, end) for each in turn. It is no
 * safepoint, though marking may end between two of them. */
void np_world_long_call(neap_mutator *mutator, size_t bytes,
                        void (*work)(void *context, size_t from, size_t end), void *context);

/* The same in one piece, for work that no pause may interrupt. Others run on meanwhile. */
void np_world_unbroken_call(neap_mutator *mutator, size_t bytes, void (*work)(void *context),
                            void *context);

/* Sends the mutator's next poll to the slow path. */
static inline void np_world_arm(neap_mutator *mutator) {
  __atomic_store_n(&mutator->head.run_bound, 0, __ATOMIC_RELAXED);
}

static inline void np_world_disarm(neap_mutator *mutator) {
  __atomic_store_n(&mutator->head.run_bound, mutator->run_count, __ATOMIC_RELAXED);
}

/* Installs a larger array of runs. */
void np_world_set_runs(neap_mutator *mutator, neap_run *runs, size_t count);

#endif
