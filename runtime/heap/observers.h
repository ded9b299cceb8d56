/* The observer table: subscribers that hear of events afterwards, and auditors that are called
 * inside the cycle. */
#ifndef NP_HEAP_OBSERVERS_H
#define NP_HEAP_OBSERVERS_H

#include "runtime/heap/block.h"

typedef struct np_stopped_world np_stopped_world;

/* Each is called by the thread that is running the cycle, and may be NULL. */
typedef struct {
  /* In the start pause: each root that the marker is given. */
  void (*at_root)(neap_heap *heap, size_t offset);
  /* At the end of that pause. Having this moves the condemning of cells into the pause. */
  void (*at_snapshot)(const np_stopped_world *stopped, np_scope scope);
  /* In the pause that ends marking. */
  void (*at_marked)(const np_stopped_world *stopped, np_scope scope);
  /* After weak processing: what is white now is dead, and no address has been reused yet. */
  void (*before_sweep)(neap_heap *heap, np_scope scope);
} np_auditor;

typedef enum { NP_VERIFIER, NP_SNAPSHOTS, NP_AUDITORS } np_auditor_slot;

typedef struct np_subscriber np_subscriber;

enum { NP_MAX_DELAYED_EVENTS = 8 };

typedef struct {
  /* Set with release order, which publishes the auditor's state to the collector. */
  _Atomic(const np_auditor *) auditors[NP_AUDITORS];

  np_mutex lock; /* guards the list, and is held while a subscriber runs */
  _Atomic(np_subscriber *) subscribers;
  /* For slow work. Called after a cycle's event, with the turn held but not the lock. Constant. */
  void (*after_cycle)(neap_heap *heap);

  /* The events of the thread that is running a pause's action are kept until resume. */
  _Atomic pthread_t delaying; /* that thread, or 0. The next two are its own */
  neap_event delayed[NP_MAX_DELAYED_EVENTS];
  size_t delayed_count;
} np_observers;

void np_observers_init(np_observers *observers);
void np_observers_free(np_observers *observers);

/* Around a pause's action. The second moves the events that were kept to `events`, and counts them.
 */
void np_events_delay(np_observers *observers);
size_t np_events_end_delay(np_observers *observers,
                           neap_event events[static NP_MAX_DELAYED_EVENTS]);

/* Fills in the thread. Call it with no lock held, or from a pause's action. */
void np_emit(neap_heap *heap, neap_event *event);
/* An event that ends now. */
void np_emit_span(neap_heap *heap, neap_event_kind kind, const char *detail, uint64_t start_ns,
                  uint64_t bytes);
/* Counts and reports the calling mutator's stall, which ends now. */
void np_emit_stall(neap_heap *heap, neap_event_kind kind, const char *reason, uint64_t start_ns);
/* The same for one that has ended. */
void np_emit_ended_stall(neap_heap *heap, neap_event *stall);

#endif
