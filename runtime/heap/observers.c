#include "runtime/heap/observers.h"

#include "runtime/heap/heap.h"
#include "runtime/os/clock.h"
#include "runtime/os/usdt.h"

#include <stdlib.h>
#include <string.h>

struct np_subscriber {
  void (*observe)(const neap_event *, void *data);
  void *data;
  _Atomic(np_subscriber *) next;
};

void np_observers_init(np_observers *observers) {
  np_mutex_init(&observers->lock);
}

void np_observers_free(np_observers *observers) {
  for (np_subscriber *subscriber = NP_GET(observers->subscribers), *next; subscriber;
       subscriber = next) {
    next = NP_GET(subscriber->next);
    free(subscriber);
  }
}

bool neap_subscribe(neap_heap *heap, void (*observe)(const neap_event *, void *data), void *data) {
  np_observers *observers = &heap->observers;
  np_subscriber *subscriber = malloc(sizeof *subscriber);
  if (!subscriber)
    return false;
  np_lock(&observers->lock);
  *subscriber = (np_subscriber){observe, data, NP_GET(observers->subscribers)};
  NP_SET(observers->subscribers, subscriber);
  np_unlock(&observers->lock);
  return true;
}

void neap_unsubscribe(neap_heap *heap, void (*observe)(const neap_event *, void *data),
                      void *data) {
  np_lock(&heap->observers.lock);
  _Atomic(np_subscriber *) *link = &heap->observers.subscribers;
  np_subscriber *found;
  while ((found = NP_GET(*link)) && (found->observe != observe || found->data != data))
    link = &found->next;
  if (found)
    NP_SET(*link, NP_GET(found->next));
  np_unlock(&heap->observers.lock);
  free(found);
}

void np_events_delay(np_observers *observers) {
  NP_SET(observers->delaying, pthread_self());
}

size_t np_events_end_delay(np_observers *observers,
                           neap_event events[static NP_MAX_DELAYED_EVENTS]) {
  size_t count = observers->delayed_count;
  memcpy(events, observers->delayed, count * sizeof *events);
  observers->delayed_count = 0;
  NP_SET(observers->delaying, 0);
  return count;
}

void np_emit(neap_heap *heap, neap_event *event) {
  np_observers *observers = &heap->observers;
  if (pthread_equal(NP_GET(observers->delaying), pthread_self())) {
    if (observers->delayed_count < NP_MAX_DELAYED_EVENTS)
      observers->delayed[observers->delayed_count++] = *event;
    return;
  }
  np_usdt_fire(event);
  if (!NP_GET(observers->subscribers))
    return;
  event->thread = np_thread_id();
  int cancellation = np_cancellation_off();
  np_lock(&observers->lock);
  for (const np_subscriber *subscriber = NP_GET(observers->subscribers); subscriber;
       subscriber = NP_GET(subscriber->next))
    subscriber->observe(event, subscriber->data);
  np_unlock(&observers->lock);
  if (event->kind == NEAP_EVENT_CYCLE && observers->after_cycle)
    observers->after_cycle(heap);
  np_cancellation_restore(cancellation);
}

void np_emit_span(neap_heap *heap, neap_event_kind kind, const char *detail, uint64_t start_ns,
                  uint64_t bytes) {
  np_emit(heap, &(neap_event){.kind = kind,
                              .start_ns = start_ns,
                              .end_ns = np_now(),
                              .detail = detail,
                              .bytes = bytes});
}

void np_emit_ended_stall(neap_heap *heap, neap_event *stall) {
  np_count_duration(&heap->counters.stalls, stall->end_ns - stall->start_ns);
  np_emit(heap, stall);
}

void np_emit_stall(neap_heap *heap, neap_event_kind kind, const char *reason, uint64_t start_ns) {
  np_emit_ended_stall(
      heap,
      &(neap_event){.kind = kind, .start_ns = start_ns, .end_ns = np_now(), .detail = reason});
}
