/* No pause happens inside a deferral, nothing asked for there is forgotten, and others run on. */
#include "tests/support/waiting.h"

static void nothing_is_collected_inside_nested_deferrals(void **state) {
  fixture *f = *state;
  neap_defer_begin(f->mutator);
  uint64_t pauses = stats_of(f).pause_count;
  node *unrooted = new_node(f, 5);
  neap_defer_begin(f->mutator);
  collect(f, NEAP_FULL);
  neap_memory_pressure(f->heap);
  neap_defer_end(f->mutator);
  churn(f, 48 * MIB);
  neap_external_add(f->mutator, GIB);
  neap_safepoint(f->mutator);
  bool survived = node_is(unrooted, 5);
  neap_defer_end(f->mutator); /* not a safepoint */
  assert_int_equal(stats_of(f).pause_count, pauses);
  assert_true(survived);
}

static void *identity(void *arg) {
  return arg;
}

static void a_request_is_acted_on_at_a_poll(void **state) {
  fixture *f = *state;
  new_mortal(f, 0);
  request_collection(f, NEAP_FULL);
  assert_int_equal(collections(f), 0);
  UNTIL(f->deaths == 1 && stats_of(f).full_collections == 1) {
    neap_safepoint(f->mutator);
  }
}

static void a_request_is_acted_on_at_an_entry(void **state) {
  fixture *f = *state;
  request_collection(f, NEAP_REDUCE);
  UNTIL(stats_of(f).reducing_collections == 1) {
    assert_ptr_equal(neap_enter(f->mutator, identity, f), f);
  }
}

static void a_request_is_acted_on_when_the_thread_blocks(void **state) {
  fixture *f = *state;
  request_collection(f, NEAP_FULL);
  AWAIT_STAT(f, full_collections, 1, 1);
}

static void a_budget_spent_inside_is_acted_on_afterwards(void **state) {
  fixture *f = *state;
  neap_defer_begin(f->mutator);
  churn(f, 96 * MIB);
  neap_defer_end(f->mutator);
  UNTIL(collections(f) > 0) {
    neap_safepoint(f->mutator);
  }
}

static void the_check_starts_nothing_by_itself(void **state) {
  fixture *f = *state;
  for (size_t i = 0; i < 100000; i++) {
    neap_defer_begin(f->mutator);
    neap_external_add(f->mutator, 1);
    neap_defer_end(f->mutator);
    neap_enter(f->mutator, identity, NULL);
  }
  assert_int_equal(stats_of(f).pause_count, 0);
}

static bool defer_at_gate(worker *self) {
  neap_defer_begin(self->mutator);
  gate *door = self->data;
  door->held++;
  while (door->shut)
    neap_safepoint(self->mutator);
  neap_defer_end(self->mutator);
  return true;
}

static void other_threads_run_on_while_one_defers(void **state) {
  fixture *f = *state;
  gate door = {.shut = true};
  worker deferrer;
  workers_start(f, &deferrer, 1, defer_at_gate, &door);
  AWAIT(f->mutator, door.held > 0);
  uint64_t ended = collections(f);
  neap_memory_pressure(f->heap);
  churn(f, 64 * MIB);
  uint64_t ended_meanwhile = collections(f) - ended;
  door.shut = false;
  workers_join(&deferrer, 1);
  assert_int_equal(ended_meanwhile, 0);
  AWAIT(f->mutator, stats_of(f).reducing_collections > 0);
}

/* Stays in each deferral until the other thread is in one too, or has clearly been stopped. */
static bool overlap_deferrals(worker *self) {
  _Atomic size_t *entries = self->data;
  while (!self->stop) {
    neap_defer_begin(self->mutator);
    size_t mine = ++*entries;
    for (size_t spin = 0; spin < 100000 && *entries == mine; spin++)
      neap_safepoint(self->mutator);
    neap_defer_end(self->mutator);
  }
  return true;
}

static void overlapping_deferrals_do_not_starve_collection(void **state) {
  fixture *f = *state;
  _Atomic size_t entries = 0;
  worker workers[3];
  workers_start(f, workers, LENGTH(workers), overlap_deferrals, &entries);
  AWAIT(f->mutator, atomic_load(&entries) > 100);
  for (size_t id = 0; id < 10; id++) {
    new_mortal(f, id);
    collect(f, NEAP_FULL);
  }
  workers_join(workers, LENGTH(workers));
  assert_int_equal(f->deaths, 10);
}

static void the_limit_gives_null_inside_without_collecting(void **state) {
  fixture *f = *state;
  neap_defer_begin(f->mutator);
  bool fitted = make_garbage(f->mutator, f->node_type, 17 * MIB / sizeof(node));
  neap_defer_end(f->mutator);
  assert_false(fitted);
  assert_int_equal(collections(f), 0);
  churn(f, 32 * MIB);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(nothing_is_collected_inside_nested_deferrals, ""),
      BOTH_WAYS(nothing_is_collected_inside_nested_deferrals, "continuous=on"),
      WITH(nothing_is_collected_inside_nested_deferrals, "collect-every=1000"),
      BOTH_WAYS(a_request_is_acted_on_at_a_poll, "reducer=off"),
      BOTH_WAYS(a_request_is_acted_on_at_an_entry, "reducer=off"),
      WITH(a_request_is_acted_on_when_the_thread_blocks, "reducer=off"),
      BOTH_WAYS(a_budget_spent_inside_is_acted_on_afterwards, "reducer=off"),
      BOTH_WAYS(the_check_starts_nothing_by_itself, "reducer=off"),
      BOTH_WAYS(other_threads_run_on_while_one_defers, "reducer=off"),
      BOTH_WAYS(overlapping_deferrals_do_not_starve_collection, ""),
      BOTH_WAYS(the_limit_gives_null_inside_without_collecting, "heap-limit=16M"),
  };
  return RUN_SUITE(tests, argc, argv);
}
