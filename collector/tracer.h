/* One scope's marking: the grey work that its markers share, and the knowledge that none is left.
 */
#ifndef NP_COLLECTOR_TRACER_H
#define NP_COLLECTOR_TRACER_H

#include "collector/ephemerons.h"
#include "collector/work.h"
#include "runtime/heap/roots.h"

/* Bits in a block's `overflowed` byte. */
enum {
  NP_RESCAN_MARKED = 1, /* a marked cell here was dropped before it was scanned */
  NP_RESCAN_ALL = 2     /* a raw word was dropped, so any cell here may be live */
};

typedef struct np_tracer {
  neap_heap *heap; /* these three are constant */
  np_chunks *chunks;
  np_scope scope;
  uint64_t epoch;        /* of its snapshot. Written in that pause */
  uint64_t oldest_epoch; /* the same, of the full collection around this one if there is one */
  /* The cells are condemned and marking has not ended, so any thread may mark. Set with release
   * order, which publishes `condemned` and `white`. Cleared under the lock, in a pause. */
  _Atomic bool open;

  _Alignas(NP_CACHE_LINE) np_mutex lock; /* guards the next three */
  np_condition changed;
  _Atomic(np_chunk *) grey; /* also read without it, as a hint */
  unsigned markers;         /* how many may hold grey entries of their own */
  _Atomic uint64_t changes; /* for the collector to spin on before it sleeps */
  _Atomic bool overflowed;  /* some block's byte is set */
  _Atomic uint64_t marked_bytes;

  np_waiters waiters;
} np_tracer;

void np_tracer_init(np_tracer *tracer, neap_heap *heap, np_chunks *chunks, np_scope scope);

/* Takes the chunk over. It is not empty. */
void np_tracer_publish(np_tracer *tracer, np_chunk *chunk);
/* NULL if there is none. The caller has joined. */
np_chunk *np_tracer_take(np_tracer *tracer);
/* For an entry that there is no room for: leaves a note on its block instead. */
void np_tracer_overflow(np_tracer *tracer, np_entry entry);

/* Turns what it is shown into raw entries, for a tracer that is not open yet. */
typedef struct {
  neap_visitor visitor;
  np_tracer *tracer;
  np_chunk *chunk;
} np_copier;

np_copier np_copier_for(np_tracer *tracer);
void np_copier_finish(np_copier *copier);

/* A helper is refused unless the tracer is open and has work. */
bool np_tracer_join(np_tracer *tracer, bool helper);
void np_tracer_leave(np_tracer *tracer);
/* Waits for shared work (true), or until no marker is left that could share any (false). */
bool np_tracer_await_work(np_tracer *tracer);
/* With the world stopped and the logs flushed: ends marking, unless there is work left. */
bool np_tracer_close(np_tracer *tracer);

#endif
