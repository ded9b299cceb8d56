/* neap_set_automatic: while it is off, only a request or the heap limit starts a collection. */
#include "tests/support/stepped_cycle.h"

#define SEVERAL_EDENS (24 * MIB)

/* With `continuous`, a cycle may be under way or requested already. */
static uint64_t turn_off(fixture *f) {
  assert_true(neap_set_automatic(f->heap, false));
  collect(f, NEAP_FULL);
  return collections(f);
}

static void nothing_is_collected_until_it_is_on_again(void **state) {
  fixture *f = *state;
  uint64_t before = turn_off(f);
  assert_false(neap_set_automatic(f->heap, false));
  new_mortal(f, 0);
  churn(f, SEVERAL_EDENS);
  for (size_t added = 0; added < SEVERAL_EDENS; added += KIB)
    neap_external_add(f->mutator, KIB);
  neap_idle(f->mutator);
  neap_external_remove(f->heap, SEVERAL_EDENS);
  assert_int_equal(collections(f), before);
  assert_alive(f, 0);
  assert_false(neap_set_automatic(f->heap, true));
  AWAIT(f->mutator, f->deaths == 1);
  assert_true(neap_set_automatic(f->heap, true));
}

static void it_stays_off_across_blocking_leaving_and_longjmp(void **state) {
  fixture *f = *state;
  jmp_buf handler;
  if (setjmp(handler) == 0) {
    neap_set_automatic(f->heap, false);
    longjmp(handler, 1);
  }
  churn(f, SEVERAL_EDENS / 2);
  relax(f->mutator);
  neap_leave(f->mutator);
  neap_reenter(f->mutator);
  churn(f, SEVERAL_EDENS / 2);
  assert_int_equal(collections(f), 0);
}

static void requests_still_collect(void **state) {
  fixture *f = *state;
  turn_off(f);
  for (size_t id = NEAP_EDEN; id <= NEAP_REDUCE; id++) {
    new_mortal(f, id);
    collect(f, (neap_collection)id);
    assert_dead(f, id);
  }
  new_mortal(f, 3);
  neap_memory_pressure(f->heap);
  AWAIT(f->mutator, f->deaths == 4);
  assert_false(neap_set_automatic(f->heap, false));
}

static void the_limit_still_collects(void **state) {
  fixture *f = *state;
  uint64_t before = turn_off(f);
  grow(f, 0, 1000);
  churn(f, SEVERAL_EDENS);
  assert_at_least(collections(f), before + 2);
  assert_true(list_is_intact(f->roots[0], 1000));
}

static void a_cycle_that_is_under_way_ends(void **state) {
  fixture *f = *state;
  new_mortal(f, 0);
  stepped_cycle cycle;
  step_to_marking(&cycle, f, NEAP_FULL);
  neap_set_automatic(f->heap, false);
  step_to_end(&cycle);
  assert_dead(f, 0);
}

/* No allocation ever finds it on. */
static void turning_it_off_around_every_allocation_still_collects(void **state) {
  fixture *f = *state;
  enum { ARRAY_BYTES = 2000 };
  uint64_t peak_bytes = 0;
  for (size_t bytes = 0; bytes < 128 * MIB; bytes += ARRAY_BYTES) {
    neap_set_automatic(f->heap, false);
    new_bytes(f, ARRAY_BYTES);
    neap_set_automatic(f->heap, true);
    uint64_t committed = stats_of(f).committed_bytes;
    peak_bytes = committed > peak_bytes ? committed : peak_bytes;
  }
  assert_at_least(collections(f), 2);
  assert_at_most(peak_bytes, 64 * MIB);
}

static void *turn_on(void *heap) {
  return neap_set_automatic(heap, true) ? NULL : heap;
}

static void a_thread_that_is_not_attached_may_turn_it_on(void **state) {
  fixture *f = *state;
  turn_off(f);
  new_mortal(f, 0);
  churn(f, SEVERAL_EDENS);
  assert_non_null(thread_join(f->mutator, thread_start(turn_on, f->heap)));
  AWAIT(f->mutator, f->deaths == 1);
  assert_dead(f, 0);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(nothing_is_collected_until_it_is_on_again, ""),
      BOTH_WAYS(nothing_is_collected_until_it_is_on_again, "continuous=on"),
      WITH(nothing_is_collected_until_it_is_on_again, "generational=off"),
      WITH(nothing_is_collected_until_it_is_on_again, "collect-every=1000"),
      BOTH_WAYS(it_stays_off_across_blocking_leaving_and_longjmp, ""),
      BOTH_WAYS(requests_still_collect, "verify=on"),
      BOTH_WAYS(the_limit_still_collects, "heap-limit=8M"),
      WITH(a_cycle_that_is_under_way_ends, ""),
      BOTH_WAYS(turning_it_off_around_every_allocation_still_collects, "reducer=off"),
      BOTH_WAYS(a_thread_that_is_not_attached_may_turn_it_on, "reducer=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
