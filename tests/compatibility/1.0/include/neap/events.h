/* What a heap tells its observers. Include <neap/neap.h>, not this file. */
#ifndef NEAP_EVENTS_H
#define NEAP_EVENTS_H

#include <neap/neap.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions may add kinds: ignore those that you do not know. */
typedef enum {
  NEAP_EVENT_CYCLE,        /* a whole collection; detail is its cause */
  NEAP_EVENT_PAUSE,        /* from the stop request to resume; detail is its purpose */
  NEAP_EVENT_SAFEPOINT,    /* the start of a pause: from the stop request until all have stopped */
  NEAP_EVENT_MARK,         /* marking and weak processing; bytes survived */
  NEAP_EVENT_SWEEP,        /* bytes were found dead */
  NEAP_EVENT_ASSIST,       /* a stall in which a mutator marked */
  NEAP_EVENT_STALL,        /* any other stall; detail is its reason */
  NEAP_EVENT_DESTRUCTORS,  /* a batch of destructors for that many bytes of cells */
  NEAP_EVENT_GRACE_PERIOD, /* bytes of retired blocks waited for readers */
  NEAP_EVENT_RELEASE       /* bytes went back to the kernel by madvise */
} neap_event_kind;

/* Later versions may add fields at the end. */
typedef struct {
  neap_event_kind kind;
  int32_t thread;            /* the kernel's id of the thread that it happened on */
  uint64_t start_ns, end_ns; /* CLOCK_MONOTONIC */
  const char *detail;        /* a static string, possibly empty */
  uint64_t bytes;
  /* The rest is set for NEAP_EVENT_CYCLE only, where bytes is the size of the blocks retired. */
  uint64_t cycle; /* counts from 1, in order of starting */
  neap_collection collection;
  uint64_t before_bytes, after_bytes; /* cells allocated at the snapshot, and those that survived */
  uint64_t pause_count, pause_total_ns, pause_max_ns;
} neap_event;

/* Any thread. `observe` is called when an event has ended, on any thread but never by one that is
 * holding the world stopped, one call at a time. Of this heap's functions it may call only
 * neap_stats_read and neap_pause_percentile, and it must not fork. False if memory is short. */
NEAP_API bool neap_subscribe(neap_heap *heap, void (*observe)(const neap_event *, void *data),
                             void *data);
/* Once this returns, `observe` is not running and is not called again. */
NEAP_API void neap_unsubscribe(neap_heap *heap, void (*observe)(const neap_event *, void *data),
                               void *data);

#ifdef __cplusplus
}
#endif

#endif
