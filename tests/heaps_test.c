/* Many heaps in one process: the threads, the spare memory and the address space that they share.
 */
/* wraps: pthread_create */
#include "collector/collector.h"
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* A heap whose mutator is left between uses. */
typedef struct {
  neap_heap *heap;
  neap_mutator *mutator;
  const neap_type *node_type, *slow_type;
  void *root;
} machine;

static gate destructors_door;

static void destroy_slowly(void *object, void *data) {
  (void)object, (void)data;
  gate_pass(&destructors_door);
}

static void visit_root(neap_visitor *visitor, void *root) {
  neap_visit(visitor, root, 1);
}

static machine *open_machines(size_t count, const char *options) {
  if (is_emulated())
    skip();
  machine *machines = calloc(count, sizeof *machines);
  assert_non_null(machines);
  neap_type_info info = {.name = "node", .size = sizeof(node), .refs = NEAP_SLOT(node, next)};
  for (machine *each = machines; each < machines + count; each++) {
    each->heap = neap_heap_create(&(neap_config){options, .precise_stacks = true}, NULL);
    assert_non_null(each->heap);
    info.destroy = NULL;
    each->node_type = neap_type_register(each->heap, &info, NULL);
    info.destroy = destroy_slowly;
    each->slow_type = neap_type_register(each->heap, &info, NULL);
    each->mutator = neap_attach(each->heap);
    assert_true(each->mutator && neap_roots_add(each->mutator, visit_root, &each->root));
    assert_int_equal(list_grow(each->mutator, each->node_type, &each->root, 1), 1);
    neap_leave(each->mutator);
  }
  return machines;
}

static void close_machines(machine *machines, size_t count) {
  for (machine *each = machines; each < machines + count; each++) {
    neap_detach(each->mutator);
    neap_heap_destroy(each->heap);
  }
  free(machines);
}

static neap_stats stats_in(const machine *one) {
  neap_stats stats;
  neap_stats_read(one->heap, &stats);
  return stats;
}

static void churn_in(const machine *one, const neap_type *type, size_t bytes) {
  neap_reenter(one->mutator);
  assert_true(make_garbage(one->mutator, type, bytes / sizeof(node)));
  neap_leave(one->mutator);
}

static void collect_in(const machine *one, neap_collection collection) {
  neap_reenter(one->mutator);
  neap_collect(one->mutator, collection);
  neap_leave(one->mutator);
}

static void no_thread_starts_until_one_is_needed_and_all_end_with_the_last_heap(void **state) {
  (void)state;
  machine *pair = open_machines(2, "");
  churn_in(pair, pair->node_type, 200 * KIB);
  assert_int_equal(threads_named("neap"), 0);
  collect_in(pair, NEAP_FULL);
  assert_at_least(threads_named("neap-collector"), 1);
  close_machines(pair, 2);
  AWAIT(NULL, threads_named("neap") == 0);
}

static void without_lazy_start_they_start_with_the_first_heap(void **state) {
  (void)state;
  machine *one = open_machines(1, "lazy-start=off");
  assert_at_least(threads_named("neap-collector"), 1);
  assert_at_least(threads_named("neap-releaser"), 1);
  assert_at_least(threads_named("neap-destroyer"), 1);
  close_machines(one, 1);
}

static void a_heap_that_never_had_a_cycle_is_reduced_too(void **state) {
  (void)state;
  machine *one = open_machines(1, "memory-saver=on,min-heap=64M");
  churn_in(one, one->node_type, 8 * MIB);
  AWAIT(NULL, stats_in(one).committed_bytes < MIB);
  assert_int_equal(stats_in(one).eden_collections, 0);
  close_machines(one, 1);
}

static void a_thousand_heaps_are_small(void **state) {
  (void)state;
  enum { COUNT = 1000 };
  skip_if_instrumented();
  uint64_t before = resident_bytes();
  machine *machines = open_machines(COUNT, "");
  assert_at_most(resident_bytes() - before, 80 * MIB);
  assert_int_equal(threads_named("neap"), 0);
  close_machines(machines, COUNT);
}

static void assert_intact(void *one) {
  collect_in(one, NEAP_REDUCE);
  assert_true(list_is_intact(((machine *)one)->root, 1));
}

static void ten_thousand_heaps_collect_grow_and_fork(void **state) {
  (void)state;
  enum { COUNT = 10000, PER_HEAP = 5 };
  skip_if_instrumented();
  machine *machines = open_machines(COUNT, "");
  for (size_t i = 0; i < COUNT; i++) {
    neap_reenter(machines[i].mutator);
    assert_non_null(neap_handle_new(machines[i].mutator, NULL));
    neap_collect(machines[i].mutator, NEAP_FULL);
    neap_leave(machines[i].mutator);
  }
  assert_at_most(mapping_count(), COUNT * PER_HEAP);
  assert_int_equal(stats_in(&machines[2000]).limit_bytes, stats_in(machines).limit_bytes);
  machine *last = &machines[COUNT - 1];
  assert_at_least(stats_in(last).limit_bytes, np_min(GIB, stats_in(machines).limit_bytes));
  churn_in(last, last->node_type, 64 * MIB);
  assert_child_succeeds(assert_intact, last);
  assert_intact(last);
  close_machines(machines, COUNT);
}

static uint64_t committed_by_all(const machine *machines, size_t count) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < count; i++)
    bytes += stats_in(&machines[i]).committed_bytes;
  return bytes;
}

/* With the reducer off, only the other heaps' needs can make an idle one give memory back. */
static void check_shared_garbage(size_t count, size_t bytes_each, size_t rounds,
                                 size_t least_budget) {
  machine *machines = open_machines(count, "reducer=off");
  uint64_t most = 45 * MIB + count * (64 * KIB + least_budget); /* three floors, and the rest */
  for (size_t round = 0; round < rounds; round++) {
    for (size_t i = 0; i < count; i++)
      churn_in(&machines[i], machines[i].node_type, bytes_each);
    AWAIT(NULL, committed_by_all(machines, count) <= most);
  }
  for (size_t i = 0; i < count; i++)
    assert_true(list_is_intact(machines[i].root, 1));
  close_machines(machines, count);
}

static void heaps_that_churn_in_turn_share_their_spare_memory(void **state) {
  (void)state;
  check_shared_garbage(50, 12 * MIB, 1, 0);
}

static void hundreds_of_those_take_no_more(void **state) {
  (void)state;
  skip_if_instrumented();
  check_shared_garbage(300, 16 * MIB, 1, 0);
}

static void so_do_heaps_that_never_fill_an_eden_of_their_own(void **state) {
  (void)state;
  check_shared_garbage(100, 3 * MIB, 1, 600 * KIB);
}

static void so_do_heaps_that_take_tiny_turns(void **state) {
  (void)state;
  check_shared_garbage(100, 64 * KIB, 50, 600 * KIB);
}

static void garbage_that_has_grown_old_is_given_back_too(void **state) {
  (void)state;
  enum { COUNT = 30 };
  machine *machines = open_machines(COUNT, "reducer=off");
  for (machine *each = machines; each < machines + COUNT; each++) {
    neap_reenter(each->mutator);
    list_grow(each->mutator, each->node_type, &each->root, 8 * MIB / sizeof(node));
    neap_collect(each->mutator, NEAP_EDEN);
    each->root = NULL;
    neap_leave(each->mutator);
  }
  machine *last = &machines[COUNT - 1];
  UNTIL(committed_by_all(machines, COUNT) <= 45 * MIB) {
    churn_in(last, last->node_type, 8 * MIB);
  }
  close_machines(machines, COUNT);
}

static void a_large_heap_is_not_collected_for_a_busier_one(void **state) {
  (void)state;
  machine *pair = open_machines(2, "reducer=off,generational=off");
  neap_reenter(pair->mutator);
  list_grow(pair->mutator, pair->node_type, &pair->root, 80 * MIB / sizeof(node));
  neap_collect(pair->mutator, NEAP_FULL);
  neap_leave(pair->mutator);
  uint64_t before = stats_in(pair).full_collections;
  for (size_t round = 0; round < 64; round++) {
    churn_in(&pair[0], pair[0].node_type, 256 * KIB);
    churn_in(&pair[1], pair[1].node_type, 8 * MIB);
  }
  assert_int_equal(stats_in(pair).full_collections, before);
  close_machines(pair, 2);
}

static void a_left_mutator_can_be_detached_beside_a_running_one(void **state) {
  (void)state;
  fixture *f = fixture_open("continuous=on");
  neap_leave(f->mutator);
  neap_mutator *left = f->mutator;
  f->mutator = neap_attach(f->heap);
  neap_detach(left);
  assert_ptr_equal(neap_current(f->heap), f->mutator);
  collect(f, NEAP_FULL);
  fixture_close(f);
}

static void cancelled_finalizers_do_not_pile_up(void **state) {
  (void)state;
  fixture *f = fixture_open("concurrent=off");
  f->roots[0] = new_node(f, 0);
  for (size_t i = 0; i < 1000000; i++) {
    assert_true(neap_finalizer_add(f->mutator, f->roots[0]));
    assert_true(neap_finalizer_cancel(f->mutator, f->roots[0]));
    neap_safepoint(f->mutator);
  }
  assert_at_most(f->heap->handles.pages.lent_handles * sizeof(neap_handle), 4 * MIB);
  fixture_close(f);
}

static _Atomic bool refuses_threads;

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *arg);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *arg);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *arg) {
  return refuses_threads ? EAGAIN : __real_pthread_create(thread, attributes, run, arg);
}

static void count_warning(const char *message, void *count) {
  *(size_t *)count += strstr(message, "cannot start a thread") != NULL;
}

static void a_refused_thread_is_reported_once_and_asked_for_again(void **state) {
  (void)state;
  machine *one = open_machines(1, "");
  size_t warnings = 0;
  neap_on_warning(one->heap, count_warning, &warnings);
  refuses_threads = true;
  churn_in(one, one->slow_type, 32 * MIB);
  refuses_threads = false;
  assert_at_least(stats_in(one).eden_collections, 2);
  assert_int_equal(warnings, 1);
  collect_in(one, NEAP_FULL);
  assert_int_equal(threads_named("neap-collector"), 1);
  close_machines(one, 1);
}

static void a_busy_heap_among_quiet_ones_keeps_a_whole_share(void **state) {
  (void)state;
  enum { COUNT = 50 };
  machine *machines = open_machines(COUNT, "");
  for (size_t round = 0; round < 10; round++) {
    for (size_t i = 1; i < COUNT; i++)
      churn_in(&machines[i], machines[i].node_type, 32 * KIB);
    churn_in(machines, machines->node_type, 8 * MIB);
  }
  assert_int_equal(NP_GET(machines->heap->collector->stake.share), NP_WHOLE_SHARE);
  assert_at_most(NP_GET(machines[1].heap->collector->stake.share), NP_WHOLE_SHARE / 32);
  close_machines(machines, COUNT);
}

enum { HOGS = 12 };

static size_t settled_width(void) {
  return np_max(np_cpu_count() / 2, 2);
}

static void stuck_destructors_starve_nobody(void **state) {
  (void)state;
  machine *hogs = open_machines(HOGS, "");
  destructors_door = (gate){.shut = true};
  for (size_t i = 0; i < HOGS; i++) {
    churn_in(&hogs[i], hogs[i].slow_type, sizeof(node));
    neap_memory_pressure(hogs[i].heap);
  }
  AWAIT(NULL, destructors_door.held == HOGS);
  fixture *f = fixture_open("");
  new_mortal(f, 1);
  collect(f, NEAP_REDUCE);
  assert_dead(f, 1);
  fixture_close(f);
  destructors_door.shut = false;
  AWAIT(NULL, threads_named("neap-destroyer") <= 2);
  close_machines(hogs, HOGS);
}

static void pauses_that_never_come_starve_nobody(void **state) {
  (void)state;
  machine *hogs = open_machines(HOGS, "");
  for (size_t i = 0; i < HOGS; i++) {
    neap_on_warning(hogs[i].heap, NULL, NULL);
    neap_reenter(hogs[i].mutator); /* and never reaches a safepoint */
    neap_memory_pressure(hogs[i].heap);
  }
  fixture *f = fixture_open("");
  churn_through(f, 3);
  fixture_close(f);
  for (size_t i = 0; i < HOGS; i++) {
    assert_int_equal(stats_in(&hogs[i]).full_collections, 0);
    neap_leave(hogs[i].mutator);
    AWAIT(NULL, stats_in(&hogs[i]).full_collections > 0);
  }
  AWAIT(NULL, threads_named("neap-collector") <= settled_width());
  close_machines(hogs, HOGS);
}

typedef struct {
  int32_t starter; /* with no mutator running, the collector conducts its own pauses */
  _Atomic bool changed_hands;
} relay;

static void note_thread(const neap_event *event, void *data) {
  relay *seen = data;
  if (event->kind == NEAP_EVENT_PAUSE && strcmp(event->detail, "start") == 0)
    seen->starter = event->thread;
  if (event->kind == NEAP_EVENT_MARK && seen->starter != event->thread)
    seen->changed_hands = true;
}

static void long_marks_take_turns_and_lose_nothing(void **state) {
  (void)state;
  enum { NODES = 400000 };
  size_t count = 2 * settled_width() + 1;
  machine *hogs = open_machines(count, "reducer=off");
  relay seen = {0};
  for (size_t i = 0; i < count; i++) {
    neap_reenter(hogs[i].mutator);
    hogs[i].root = NULL;
    assert_int_equal(list_grow(hogs[i].mutator, hogs[i].node_type, &hogs[i].root, NODES), NODES);
    neap_collect(hogs[i].mutator, NEAP_FULL);
    neap_leave(hogs[i].mutator);
  }
  assert_true(neap_subscribe(hogs->heap, note_thread, &seen));
  UNTIL(seen.changed_hands) {
    for (size_t i = 1; i < count; i++)
      neap_memory_pressure(hogs[i].heap);
    collect_in(hogs, NEAP_FULL);
  }
  for (size_t i = 0; i < count; i++)
    neap_memory_pressure(hogs[i].heap); /* so some are destroyed in the middle of a mark */
  for (size_t i = 0; i < count; i++)
    assert_true(list_is_intact(hogs[i].root, NODES));
  close_machines(hogs, count);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(no_thread_starts_until_one_is_needed_and_all_end_with_the_last_heap),
      cmocka_unit_test(without_lazy_start_they_start_with_the_first_heap),
      cmocka_unit_test(a_heap_that_never_had_a_cycle_is_reduced_too),
      cmocka_unit_test(a_thousand_heaps_are_small),
      cmocka_unit_test(ten_thousand_heaps_collect_grow_and_fork),
      cmocka_unit_test(heaps_that_churn_in_turn_share_their_spare_memory),
      cmocka_unit_test(hundreds_of_those_take_no_more),
      cmocka_unit_test(so_do_heaps_that_never_fill_an_eden_of_their_own),
      cmocka_unit_test(so_do_heaps_that_take_tiny_turns),
      cmocka_unit_test(garbage_that_has_grown_old_is_given_back_too),
      cmocka_unit_test(a_large_heap_is_not_collected_for_a_busier_one),
      cmocka_unit_test(a_left_mutator_can_be_detached_beside_a_running_one),
      cmocka_unit_test(cancelled_finalizers_do_not_pile_up),
      cmocka_unit_test(a_refused_thread_is_reported_once_and_asked_for_again),
      cmocka_unit_test(a_busy_heap_among_quiet_ones_keeps_a_whole_share),
      cmocka_unit_test(stuck_destructors_starve_nobody),
      cmocka_unit_test(pauses_that_never_come_starve_nobody),
      cmocka_unit_test(long_marks_take_turns_and_lose_nothing),
  };
  return RUN_SUITE(tests, argc, argv);
}
