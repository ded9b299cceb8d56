/* What subscribers hear, and when. */
#include "runtime/heap/heap.h"
#include "tests/support/waiting.h"

enum { KINDS = NEAP_EVENT_RELEASE + 1 };

/* Plain fields: calls come one at a time, and unsubscribing orders them before the reads. */
typedef struct {
  fixture *f;
  uint64_t count[KINDS], ns[KINDS], bytes[KINDS];
  neap_event last[KINDS];
  size_t malformed, in_pause, overlapping;
  _Atomic bool inside;
} listener;

static void listen_to(const neap_event *event, void *data) {
  listener *heard = data;
  heard->overlapping += atomic_exchange(&heard->inside, true);
  heard->malformed += event->end_ns < event->start_ns || event->thread <= 0 || !event->detail;
  heard->in_pause += np_world_is_conductor(&heard->f->heap->world);
  heard->count[event->kind]++;
  heard->ns[event->kind] += event->end_ns - event->start_ns;
  heard->bytes[event->kind] += event->bytes;
  heard->last[event->kind] = *event;
  neap_stats_read(heard->f->heap, &(neap_stats){0});
  heard->inside = false;
}

static void start_listening(listener *heard, fixture *f) {
  *heard = (listener){.f = f};
  assert_true(neap_subscribe(f->heap, listen_to, heard));
}

static void stop_listening(listener *heard) {
  neap_unsubscribe(heard->f->heap, listen_to, heard);
  assert_int_equal(heard->malformed, 0);
  assert_int_equal(heard->in_pause, 0);
  assert_int_equal(heard->overlapping, 0);
}

static void a_cycle_s_event_describes_it(void **state) {
  fixture *f = *state;
  listener heard;
  grow(f, 0, 1000);
  churn(f, 500 * sizeof(node));
  start_listening(&heard, f);
  collect(f, NEAP_FULL);
  stop_listening(&heard);
  const neap_event *cycle = &heard.last[NEAP_EVENT_CYCLE];
  assert_int_equal(heard.count[NEAP_EVENT_CYCLE], 1);
  assert_int_equal(cycle->cycle, 1);
  assert_int_equal(cycle->collection, NEAP_FULL);
  assert_string_equal(cycle->detail, "requested");
  assert_int_equal(cycle->before_bytes, 1500 * sizeof(node));
  assert_int_equal(cycle->after_bytes, 1000 * sizeof(node));
  assert_int_equal(heard.bytes[NEAP_EVENT_MARK], 1000 * sizeof(node));
  assert_int_equal(heard.bytes[NEAP_EVENT_SWEEP], 500 * sizeof(node));
  assert_int_equal(cycle->pause_count, heard.count[NEAP_EVENT_PAUSE]);
  assert_int_equal(cycle->pause_total_ns, heard.ns[NEAP_EVENT_PAUSE]);
  assert_in_range(heard.last[NEAP_EVENT_MARK].start_ns, cycle->start_ns, cycle->end_ns);
}

static void events_add_up_to_the_statistics(void **state) {
  fixture *f = *state;
  listener heard;
  start_listening(&heard, f);
  assert_true(make_garbage(f->mutator, f->mortal_type, 10000));
  churn_through(f, 2);
  collect(f, NEAP_REDUCE);
  neap_stats stats = stats_of(f);
  stop_listening(&heard);
  assert_int_equal(heard.count[NEAP_EVENT_CYCLE], stats.eden_collections + stats.full_collections);
  assert_int_equal(heard.count[NEAP_EVENT_PAUSE], stats.pause_count);
  assert_int_equal(heard.count[NEAP_EVENT_SAFEPOINT], stats.pause_count);
  assert_int_equal(heard.ns[NEAP_EVENT_PAUSE], stats.pause_total_ns);
  assert_int_equal(heard.ns[NEAP_EVENT_STALL] + heard.ns[NEAP_EVENT_ASSIST], stats.stall_total_ns);
  assert_int_equal(heard.bytes[NEAP_EVENT_SWEEP], stats.freed_bytes);
  assert_int_equal(heard.bytes[NEAP_EVENT_DESTRUCTORS], 10000 * sizeof(node));
  assert_int_equal(heard.bytes[NEAP_EVENT_RELEASE], stats.released_bytes);
  assert_at_least(heard.count[NEAP_EVENT_GRACE_PERIOD], 1);
}

static void unsubscribing_silences_only_that_subscriber(void **state) {
  fixture *f = *state;
  listener first;
  listener second;
  start_listening(&first, f);
  start_listening(&second, f);
  neap_unsubscribe(f->heap, listen_to, NULL);
  collect(f, NEAP_EDEN);
  stop_listening(&first);
  collect(f, NEAP_EDEN);
  stop_listening(&second);
  assert_int_equal(first.count[NEAP_EVENT_CYCLE], 1);
  assert_int_equal(second.count[NEAP_EVENT_CYCLE], 2);
}

static bool collect_until_stopped(worker *self) {
  while (!self->stop && make_garbage(self->mutator, self->f->mortal_type, 1000))
    neap_collect(self->mutator, NEAP_EDEN);
  return self->stop;
}

static void subscribers_come_and_go_while_threads_collect(void **state) {
  fixture *f = *state;
  worker workers[2];
  workers_start(f, workers, LENGTH(workers), collect_until_stopped, NULL);
  for (size_t i = 0; i < 30; i++) {
    listener heard;
    start_listening(&heard, f);
    collect(f, NEAP_EDEN);
    stop_listening(&heard);
    assert_at_least(heard.count[NEAP_EVENT_CYCLE], 1);
  }
  workers_join(workers, LENGTH(workers));
}

static void offer_to_be_cancelled(const neap_event *event, void *data) {
  (void)event, (void)data;
  pthread_testcancel();
}

static bool collect_while_cancelled(worker *self) {
  pthread_cancel(pthread_self());
  neap_collect(self->mutator, NEAP_FULL);
  return true;
}

static void a_subscriber_is_no_cancellation_point(void **state) {
  fixture *f = *state;
  assert_true(neap_subscribe(f->heap, offer_to_be_cancelled, NULL));
  worker cancelled;
  workers_start(f, &cancelled, 1, collect_while_cancelled, NULL);
  workers_join(&cancelled, 1);
  assert_int_equal(collections(f), 1);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(a_cycle_s_event_describes_it, "reducer=off"),
      CONFIGURED(a_cycle_s_event_describes_it, "no barriers", .options = "reducer=off",
                 .no_barriers = true, .precise_stacks = true),
      WITH(events_add_up_to_the_statistics, "concurrent=off"),
      BOTH_WAYS(unsubscribing_silences_only_that_subscriber, "reducer=off"),
      BOTH_WAYS(subscribers_come_and_go_while_threads_collect, ""),
      WITH(a_subscriber_is_no_cancellation_point, "concurrent=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
