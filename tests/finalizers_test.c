/* The finalizer queue, its descriptor, and its place in the order of weakness. */
#include "tests/support/held_cycle.h"
#include "tests/support/stepped_cycle.h"

#include <fcntl.h>
#include <poll.h>

static node *new_finalizable(fixture *f, uint64_t id) {
  node *made = new_mortal(f, id);
  assert_true(neap_finalizer_add(f->mutator, made));
  return made;
}

/* Returns the sum of the ids, which tells small sets apart. */
static uint64_t drain(fixture *f, size_t expected) {
  uint64_t sum = 0;
  size_t count = 0;
  for (const node *object; (object = neap_finalizer_next(f->mutator)); count++) {
    assert_true(node_is(object, object->id));
    assert_alive(f, object->id);
    sum += object->id;
  }
  assert_int_equal(count, expected);
  return sum;
}

static void only_the_unreachable_are_queued(void **state) {
  fixture *f = *state;
  enum { PAIRS = 10000 };
  void **kept = f->roots[0] = new_vector(f, PAIRS);
  for (size_t i = 0; i < PAIRS; i++) {
    neap_store(f->mutator, &kept[i], new_finalizable(f, 2 * i));
    new_finalizable(f, 2 * i + 1);
  }
  collect_both(f);
  collect_both(f); /* the queue keeps its entries, and runs nothing by itself */
  assert_int_equal(f->deaths, 0);
  assert_int_equal(drain(f, PAIRS), PAIRS * PAIRS); /* the sum of the odd ids */
  collect(f, NEAP_FULL);
  drain(f, 0);
  assert_int_equal(f->deaths, PAIRS);
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(drain(f, PAIRS), PAIRS * (PAIRS - 1));
}

static void eden_queues_the_young(void **state) {
  fixture *f = *state;
  f->roots[0] = new_finalizable(f, 1);
  collect(f, NEAP_EDEN);
  f->roots[0] = NULL;
  new_finalizable(f, 2);
  collect(f, NEAP_EDEN);
  assert_int_equal(drain(f, 1), 2);
  collect(f, NEAP_FULL);
  assert_int_equal(drain(f, 1), 1);
}

static void an_object_is_queued_once_per_add(void **state) {
  fixture *f = *state;
  assert_true(neap_finalizer_add(f->mutator, new_finalizable(f, 0)));
  collect(f, NEAP_FULL);
  drain(f, 2);
  new_finalizable(f, 1);
  for (size_t life = 0; life < 3; life++) {
    collect(f, NEAP_FULL);
    void *again = neap_finalizer_next(f->mutator);
    assert_true(node_is(again, 1));
    drain(f, 0);
    assert_true(neap_finalizer_add(f->mutator, again));
  }
}

static void a_cycle_is_queued_whole_with_what_it_reaches(void **state) {
  fixture *f = *state;
  enum { RING = 1000 };
  node *first = f->roots[0] = new_finalizable(f, 0);
  node *last = first;
  for (size_t id = 1; id < RING; id++, last = last->next) {
    neap_store(f->mutator, &last->next, new_finalizable(f, id));
    store_mortal(f, &last->other, RING + id);
  }
  neap_store(f->mutator, &last->next, first);
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 0);
  assert_int_equal(drain(f, RING), RING * (RING - 1) / 2);
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 2 * RING - 1);
}

static void weak_references_clear_before_revival_and_ephemerons_after(void **state) {
  fixture *f = *state;
  node *object = f->roots[0] = new_finalizable(f, 0);
  store_mortal(f, &object->next, 1);
  neap_weak *to_object = f->roots[1] = neap_weak_new(f->mutator, object);
  neap_weak *to_child = f->roots[2] = neap_weak_new(f->mutator, object->next);
  neap_ephemeron *pair = f->roots[3] = neap_ephemeron_new(f->mutator, object, new_mortal(f, 2));
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_null(neap_weak_get(f->mutator, to_object));
  assert_null(neap_weak_get(f->mutator, to_child));
  assert_ptr_equal(neap_ephemeron_key(f->mutator, pair), object);
  assert_true(node_is(neap_ephemeron_value(f->mutator, pair), 2));
  assert_int_equal(f->deaths, 0);
  drain(f, 1);
  collect(f, NEAP_FULL);
  assert_null(neap_ephemeron_key(f->mutator, pair));
  assert_int_equal(f->deaths, 3);
}

static void weak_references_that_only_a_revived_object_reaches_are_cleared(void **state) {
  fixture *f = *state;
  node *object = f->roots[0] = new_finalizable(f, 0);
  f->roots[1] = new_mortal(f, 1);
  neap_store(f->mutator, &object->next, neap_weak_new(f->mutator, f->roots[1]));
  neap_store(f->mutator, &object->other, neap_weak_new(f->mutator, new_mortal(f, 2)));
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_ptr_equal(neap_finalizer_next(f->mutator), object);
  assert_ptr_equal(neap_weak_get(f->mutator, (neap_weak *)object->next), f->roots[1]);
  assert_null(neap_weak_get(f->mutator, object->other));
  assert_dead(f, 2);
}

static void taking_from_the_queue_during_marking_loses_nothing(void **state) {
  fixture *f = *state;
  new_finalizable(f, 0);
  collect(f, NEAP_FULL);
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  f->roots[0] = neap_finalizer_next(f->mutator);
  f->roots[1] = new_finalizable(f, 1);
  cycle_finish(&cycle);
  assert_true(node_is(f->roots[0], 0));
  assert_int_equal(f->deaths, 0);
  drain(f, 0);
}

static void shutdown_queues_even_the_reachable(void **state) {
  fixture *f = *state;
  f->roots[0] = new_finalizable(f, 1);
  new_finalizable(f, 2);
  collect(f, NEAP_FULL);
  f->roots[1] = new_finalizable(f, 4);
  new_finalizable(f, 8);
  neap_finalizer_queue_all(f->mutator);
  collect_both(f);
  assert_int_equal(drain(f, 4), 15);
  f->roots[0] = f->roots[1] = NULL;
  collect(f, NEAP_FULL);
  drain(f, 0);
  assert_int_equal(f->deaths, 4);
}

static bool is_readable(int descriptor) {
  return poll(&(struct pollfd){descriptor, POLLIN, 0}, 1, 0) == 1;
}

static void the_descriptor_is_readable_exactly_while_there_are_entries(void **state) {
  fixture *f = *state;
  new_finalizable(f, 0);
  new_finalizable(f, 1);
  collect(f, NEAP_FULL);
  int descriptor = neap_finalizer_fd(f->heap); /* asked for late */
  assert_int_equal(neap_finalizer_fd(f->heap), descriptor);
  assert_int_equal(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
  for (size_t left = 2; left > 0; left--) {
    assert_true(is_readable(descriptor));
    assert_non_null(neap_finalizer_next(f->mutator));
  }
  assert_false(is_readable(descriptor));
  f->roots[0] = new_finalizable(f, 2);
  collect(f, NEAP_FULL);
  assert_false(is_readable(descriptor));
  neap_finalizer_queue_all(f->mutator);
  assert_true(is_readable(descriptor));
  fixture_end_heap(f);
  assert_int_equal(fcntl(descriptor, F_GETFD), -1);
}

static void *run_event_loop(void *data) {
  fixture *f = data;
  struct pollfd wanted = {neap_finalizer_fd(f->heap), POLLIN, 0};
  neap_memory_pressure(f->heap);
  return poll(&wanted, 1, -1) == 1 ? f : NULL;
}

static void the_descriptor_wakes_an_event_loop(void **state) {
  fixture *f = *state;
  new_finalizable(f, 7);
  assert_non_null(neap_blocking(f->mutator, run_event_loop, f));
  assert_int_equal(drain(f, 1), 7);
}

enum { TAKERS = 3, EACH = 20000 };

static bool add_and_take(worker *self) {
  _Atomic uint8_t *taken = self->data;
  for (size_t i = 0; i < EACH; i++) {
    node *made = node_new(self->mutator, self->f->node_type, self->index * EACH + i);
    if (!neap_finalizer_add(self->mutator, made))
      return false;
    const node *object = neap_finalizer_next(self->mutator);
    if (object && (!node_is(object, object->id) || taken[object->id]++ > 0))
      return false;
  }
  return true;
}

static void threads_share_the_queue_without_loss_or_repeats(void **state) {
  fixture *f = *state;
  _Atomic uint8_t taken[TAKERS * EACH] = {0};
  worker workers[TAKERS];
  workers_start(f, workers, TAKERS, add_and_take, taken);
  workers_join(workers, TAKERS);
  collect(f, NEAP_FULL);
  for (const node *object; (object = neap_finalizer_next(f->mutator));)
    taken[object->id]++;
  for (size_t id = 0; id < LENGTH(taken); id++)
    assert_int_equal(taken[id], 1);
}

static void cancelling_undoes_every_add_of_that_word_and_no_other(void **state) {
  fixture *f = *state;
  enum { ADDS = 3000 };
  node *cancelled = f->roots[0] = new_mortal(f, 1);
  node *neighbour = f->roots[1] = new_finalizable(f, 2);
  assert_false(neap_finalizer_cancel(f->mutator, cancelled));
  for (size_t i = 0; i < ADDS; i++) {
    assert_true(neap_finalizer_add(f->mutator, cancelled));
    if (i == ADDS / 2)
      collect(f, NEAP_EDEN);
  }
  void *others[] = {&neighbour->other, NULL, (void *)41, f};
  for (size_t i = 0; i < LENGTH(others); i++)
    assert_false(neap_finalizer_cancel(f->mutator, others[i]));
  assert_true(neap_finalizer_cancel(f->mutator, cancelled));
  assert_false(neap_finalizer_cancel(f->mutator, cancelled));
  f->roots[0] = f->roots[1] = NULL;
  collect(f, NEAP_FULL);
  assert_dead(f, 1);
  assert_int_equal(drain(f, 1), 2);
}

static void cancelling_reaches_into_the_queue_but_not_past_it(void **state) {
  fixture *f = *state;
  enum { COUNT = 5 };
  node *queued[COUNT];
  for (size_t id = 0; id < COUNT; id++)
    queued[id] = new_finalizable(f, id);
  collect(f, NEAP_FULL);
  for (size_t id = 0; id < COUNT; id += 2)
    assert_true(neap_finalizer_cancel(f->mutator, queued[id]));
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 3);
  assert_ptr_equal(neap_finalizer_next(f->mutator), queued[1]);
  assert_false(neap_finalizer_cancel(f->mutator, queued[1]));
  assert_int_equal(drain(f, 1), 3);
  assert_false(neap_finalizer_pending(f->mutator));
}

static void an_add_after_a_cancel_counts_from_then(void **state) {
  fixture *f = *state;
  node *first = f->roots[0] = new_finalizable(f, 1);
  f->roots[1] = new_finalizable(f, 2);
  collect(f, NEAP_EDEN);
  assert_true(neap_finalizer_cancel(f->mutator, first));
  assert_true(neap_finalizer_add(f->mutator, first));
  f->roots[0] = f->roots[1] = NULL;
  collect(f, NEAP_FULL);
  assert_true(node_is(neap_finalizer_next(f->mutator), 2));
  assert_int_equal(drain(f, 1), 1);
}

static void shutdown_leaves_out_the_cancelled(void **state) {
  fixture *f = *state;
  f->roots[0] = new_finalizable(f, 1);
  f->roots[1] = new_finalizable(f, 2);
  assert_true(neap_finalizer_cancel(f->mutator, f->roots[0]));
  neap_finalizer_queue_all(f->mutator);
  assert_int_equal(drain(f, 1), 2);
}

static void cancelling_in_a_cycle_neither_queues_nor_loses_the_object(void **state) {
  fixture *f = *state;
  for (moment when = 0; when < MOMENTS; when++) {
    size_t id = 2 * (size_t)when;
    node *queued = new_finalizable(f, id);
    collect(f, NEAP_FULL);
    node *rooted = f->roots[0] = new_finalizable(f, id + 1);
    stepped_cycle cycle;
    step_to(&cycle, f, when);
    assert_true(neap_finalizer_cancel(f->mutator, f->roots[1] = queued));
    assert_true(neap_finalizer_cancel(f->mutator, rooted));
    step_to_end(&cycle);
    assert_int_equal(deaths_among(f, id, id + 2), 0);
    f->roots[0] = f->roots[1] = NULL;
    collect(f, NEAP_FULL);
    assert_int_equal(deaths_among(f, id, id + 2), 2);
    drain(f, 0);
  }
}

enum { BATCH = 700 };

/* Adds the next batch of the vector at roots[0], in an order that is not that of the addresses. */
static void add_batch(fixture *f, size_t *added) {
  node **batch = (node **)f->roots[0] + *added;
  for (size_t i = BATCH; i-- > 0;)
    store_mortal(f, &batch[i], *added + i);
  for (size_t i = 0; i < BATCH; i++)
    assert_true(neap_finalizer_add(f->mutator, batch[i]));
  *added += BATCH;
}

static void assert_all_come_in_order(fixture *f, size_t added) {
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  for (size_t id = 0; id < added; id++)
    assert_true(node_is(neap_finalizer_next(f->mutator), id));
  drain(f, 0);
}

static void those_of_one_collection_come_in_the_order_of_their_adding(void **state) {
  fixture *f = *state;
  f->roots[0] = new_vector(f, 4 * BATCH);
  size_t added = 0;
  for (size_t round = 0; round < 3; round++) {
    add_batch(f, &added);
    collect(f, round % 2 ? NEAP_FULL : NEAP_EDEN);
  }
  add_batch(f, &added);
  assert_all_come_in_order(f, added);
}

static void an_eden_inside_a_full_collection_keeps_the_order(void **state) {
  fixture *f = *state;
  f->roots[0] = new_vector(f, 4 * BATCH);
  size_t added = 0;
  add_batch(f, &added);
  collect(f, NEAP_EDEN);
  add_batch(f, &added);
  stepped_cycle cycle;
  step_to_marking(&cycle, f, NEAP_FULL);
  add_batch(f, &added);
  step_to_nested_eden(&cycle);
  add_batch(f, &added);
  step_to_end(&cycle);
  assert_all_come_in_order(f, added);
}

static bool sees_pending(worker *self) {
  return neap_finalizer_pending(self->mutator);
}

static void every_thread_sees_whether_any_are_pending(void **state) {
  fixture *f = *state;
  new_finalizable(f, 0);
  new_finalizable(f, 1);
  assert_false(neap_finalizer_pending(f->mutator));
  collect(f, NEAP_EDEN);
  worker other;
  workers_start(f, &other, 1, sees_pending, NULL);
  workers_join(&other, 1);
  for (size_t left = 2; left > 0; left--) {
    assert_true(neap_finalizer_pending(f->mutator));
    assert_non_null(neap_finalizer_next(f->mutator));
  }
  assert_false(neap_finalizer_pending(f->mutator));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(only_the_unreachable_are_queued),
      BOTH_WAYS(eden_queues_the_young, "verify=on"),
      BOTH_WAYS(an_object_is_queued_once_per_add, ""),
      EVERY_MODE(a_cycle_is_queued_whole_with_what_it_reaches),
      EVERY_MODE(weak_references_clear_before_revival_and_ephemerons_after),
      EVERY_MODE(weak_references_that_only_a_revived_object_reaches_are_cleared),
      WITH(taking_from_the_queue_during_marking_loses_nothing, ""),
      EVERY_MODE(shutdown_queues_even_the_reachable),
      BOTH_WAYS(the_descriptor_is_readable_exactly_while_there_are_entries, ""),
      WITH(the_descriptor_wakes_an_event_loop, ""),
      BOTH_WAYS(threads_share_the_queue_without_loss_or_repeats, "collect-every=1000,verify=on"),
      EVERY_MODE(cancelling_undoes_every_add_of_that_word_and_no_other),
      BOTH_WAYS(cancelling_reaches_into_the_queue_but_not_past_it, "verify=on"),
      BOTH_WAYS(an_add_after_a_cancel_counts_from_then, ""),
      BOTH_WAYS(shutdown_leaves_out_the_cancelled, ""),
      PLAIN_AND_VERIFIED(cancelling_in_a_cycle_neither_queues_nor_loses_the_object),
      EVERY_MODE(those_of_one_collection_come_in_the_order_of_their_adding),
      PLAIN_AND_VERIFIED(an_eden_inside_a_full_collection_keeps_the_order),
      BOTH_WAYS(every_thread_sees_whether_any_are_pending, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
