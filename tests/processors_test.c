/* With no processor to spare the mutators mark, and nothing depends on their doing so. */
#include "collector/collector.h"
#include "tests/support/child.h"
#include "tests/support/waiting.h"

#include <sched.h>

enum { KEPT = 1000000 };

static fixture *open_on_one_processor(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET((size_t)sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  fixture *f = fixture_open("reducer=off");
  grow(f, 0, KEPT);
  collect(f, NEAP_FULL);
  return f;
}

static void poll_until_delegated_or_ended(fixture *f) {
  uint64_t ended = stats_of(f).full_collections;
  request_collection(f, NEAP_FULL);
  UNTIL(NP_GET(f->heap->collector->delegation.queue) || stats_of(f).full_collections > ended) {
    /* Beside another busy process the collector would rightly stop giving way. */
    NP_SET(f->heap->processors.wary_until_ns, 0);
    neap_safepoint(f->mutator);
  }
}

static void pay_a_little(void *unused) {
  (void)unused;
  fixture *f = open_on_one_processor();
  const np_delegation *delegation = &f->heap->collector->delegation;
  uint64_t payments = NP_GET(delegation->payments);
  /* Far too little is allocated for any debt. */
  UNTIL(NP_GET(delegation->payments) > payments) {
    poll_until_delegated_or_ended(f);
    churn(f, 128 * KIB);
    collect(f, NEAP_FULL);
  }
  assert_true(list_is_intact(f->roots[0], KEPT));
  fixture_close(f);
}

static void a_solvent_mutator_marks_in_the_collectors_place(void **state) {
  (void)state;
  assert_child_succeeds(pay_a_little, NULL);
}

static void only_poll(void *unused) {
  (void)unused;
  fixture *f = open_on_one_processor();
  new_mortal(f, 0);
  request_collection(f, NEAP_FULL);
  UNTIL(f->deaths == 1) neap_safepoint(f->mutator);
  assert_true(list_is_intact(f->roots[0], KEPT));
  fixture_close(f);
}

static void a_collection_ends_though_no_mutator_marks(void **state) {
  (void)state;
  assert_child_succeeds(only_poll, NULL);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_solvent_mutator_marks_in_the_collectors_place),
      cmocka_unit_test(a_collection_ends_though_no_mutator_marks),
  };
  return RUN_SUITE(tests, argc, argv);
}
