/* One thread's access to one heap. Unless a field says otherwise it belongs to that thread while it
 * is awake, and otherwise to whoever holds the world's lock or has it in custody: see roster.h. */
#ifndef NP_HEAP_MUTATOR_H
#define NP_HEAP_MUTATOR_H

#include "runtime/heap/handles.h"
#include "runtime/heap/space.h"
#include "runtime/os/stack.h"

/* Only the steps between NP_RUNNING and NP_BLOCKED are taken without the world's lock. */
typedef enum {
  NP_RUNNING,
  NP_SUMMONED, /* running, and a pause is waiting for it */
  NP_BLOCKED,  /* left, in neap_blocking or waiting in the library, and nobody has noticed */
  NP_RESTING,  /* blocked, and out of the pauses' sight */
  NP_PARKED,   /* at a safepoint, for a pause */
  NP_DETACHED  /* only its runs are left */
} np_mutator_state;

typedef struct np_roster_link {
  struct np_roster_link *next, *previous;
} np_roster_link;

/* A mutator's place in the roster: see roster.h. Under the world's lock. */
typedef struct {
  np_roster_link link;
  uint64_t ran_epoch;  /* when it last ran; 0 once the snapshot after that has been served */
  uint64_t roll_calls; /* the last that it has answered */
  size_t stack_bytes;  /* its part of the roster's, while it is not awake */
  bool counted;        /* its runs have been, since it last ran */
  bool in_custody;     /* another thread is doing its duties */
  bool serves_itself;
  neap_mutator *next_detached;
} np_enrolment;

/* A library call's arguments, across its safepoint. The callback for the heap limit can nest them.
 */
typedef struct np_held {
  uint64_t words[2];
  const struct np_held *outer;
} np_held;

/* Spreads a thread's payments over time. */
typedef struct {
  uint64_t owed_ns;     /* too little to have been worth paying yet */
  int64_t allowance_ns; /* what it may spend now; negative if a payment ran over */
  uint64_t last_ns;     /* when the allowance was last brought up to date */
  uint64_t paused_ns;   /* the total of the heap's pauses then */
} np_instalments;

/* Why a running thread cannot be expected to stop soon. */
typedef enum { NP_UNRESTRAINED, NP_IN_LONG_CALL, NP_DEFERRING } np_restraint;

/* What has been seen of a thread while a pause waits for it: see holdouts.h. Zero otherwise. */
typedef struct {
  uint64_t first_cpu_ns; /* its processor time at the first look */
  uint64_t asleep_at_ns; /* when the last look was, if that found it asleep */
  uint64_t slept_ns;     /* between looks that both did */
  bool at_fault, named;
  /* While a fork waits: its time at the last check, and for how many that has stood still. */
  uint64_t checked_cpu_ns;
  unsigned motionless_checks;
} np_watch;

/* What the reducer saw at its last look that found a mutator running. */
typedef struct {
  uint64_t look;
  clockid_t clock;
  uint64_t time_ns;
} np_cpu_reading;

/* What was seen when it was last halted: see halting.h. */
typedef struct {
  uint64_t at_ns, cpu_ns;
  bool dozes;
} np_halting;

enum { NP_LOG_WORDS = 254 };

#define NP_LAST_OPEN_RUN UINT32_MAX

struct neap_mutator {
  _Alignas(NP_CACHE_LINE) neap_mutator_head head;
  /* The rest of the barrier's state, which like the head's changes only when it wakes. */
  uint8_t *has_dirty_cards; /* NULL unless the heap is generational */
  bool logs;                /* a scope is marking */
  bool observed;            /* stores are shown to the verifier or to TSan */
  uint32_t log_count;

  neap_heap *heap;
  /* Its thread's, and written by that while the mutator is blocked. The first is 0 once it is left,
   * and the others are then stale. */
  _Atomic pthread_t thread;
  _Atomic int32_t thread_id;
  _Atomic clockid_t cpu_clock;

  _Atomic np_mutator_state state;

  /* Written under the world's lock. Only the thread itself writes the first. */
  size_t run_count;
  bool holdout; /* a pause gave up on it, and it has not been to a safepoint since */
  np_watch watch;
  np_cpu_reading cpu_reading;
  np_enrolment enrolment;
  np_halting halting;
  neap_mutator *next_halted;
  _Atomic(void *) guest; /* for the layer that halts threads */

  /* Only the thread itself writes these two. */
  _Atomic np_restraint restraint;
  _Atomic bool delayed_by_call; /* a long call has kept it from the pause that is wanted */
  size_t defer_depth, attach_depth;
  bool blocked_for_fork;
  bool shedding; /* inside the embedder's callback for the heap limit */
  neap_mutator *next_in_thread;

  uint32_t open_runs;       /* the runs that hold a block, linked by next_open */
  np_block_list young;      /* every block taken since the last snapshot */
  uint64_t uncounted_bytes; /* allocated, but not in the heap's counters yet */
  uint64_t unpaid_bytes;    /* counted, but not paid for: see collector/payment.h */
  np_instalments instalments;
  uint64_t wakings_seen;  /* see processors.h */
  bool drains_finalizers; /* it has called neap_finalizer_next */
  np_handle_cache handle_cache;

  np_native_stack stack;     /* the one that it runs on */
  np_native_stack own_stack; /* the thread's, while it runs on a coroutine */
  neap_coroutine *coroutine;
  const np_held *held;

  uint64_t log[NP_LOG_WORDS]; /* words overwritten during marking */
};

static inline bool np_is_running(const neap_mutator *mutator) {
  return NP_GET(mutator->state) <= NP_SUMMONED;
}

static inline bool np_is_blocked(const neap_mutator *mutator) {
  np_mutator_state state = NP_GET(mutator->state);
  return state == NP_BLOCKED || state == NP_RESTING;
}

static inline bool np_is_left(const neap_mutator *mutator) {
  return NP_GET(mutator->thread) == 0;
}

static inline bool np_is_callers(const neap_mutator *mutator) {
  return pthread_equal(NP_GET(mutator->thread), pthread_self());
}

/* Does nothing with NULL. */
void np_mutator_free(neap_mutator *mutator);

/* Aborts unless the calling thread owns the mutator and is not inside neap_blocking. */
void np_require_running(const neap_mutator *mutator, const char *function);

/* The start of a public function's body (see runtime/os/capture.h), whose owner is the mutator.
 * Makes the same check, and notes where the program's frames end, which every safepoint needs. */
neap_mutator *np_begin_call(const np_call *call, const char *function);

/* Adds what has been allocated from the run to uncounted_bytes. */
static inline void np_run_count(neap_mutator *mutator, const neap_run *run, np_block *block) {
  size_t reached = np_cell_at(block, (uintptr_t)run->cursor - mutator->head.heap_base -
                                         np_block_offset(run->block));
  mutator->uncounted_bytes += (reached - block->counted) * run->cell_size;
  block->counted = (uint16_t)reached;
}

/* Moves uncounted_bytes to the heap's counters. */
void np_mutator_count(neap_mutator *mutator);
/* Brings the heap's counters fully up to date with this mutator. Returns the bytes that they
 * lacked. */
uint64_t np_mutator_count_runs(neap_mutator *mutator);
/* Gives up every run, once they are counted. Its young blocks are then ready for a cycle. */
void np_mutator_close_runs(neap_mutator *mutator);
/* Points the store barrier at the heap's current cards and phase. */
void np_mutator_set_barrier(neap_mutator *mutator);

#endif
