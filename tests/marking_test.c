/* Shapes and circumstances that are hard on the marker. */
#include "collector/collector.h"
#include "collector/condemn.h"
#include "collector/marker.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"
#include "tsan/support/random.h"

static void ten_million_links_survive(void **state) {
  fixture *f = *state;
  enum { LINKS = 10000000 };
  grow(f, 0, LINKS);
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).live_bytes, LINKS * sizeof(node));
  assert_true(list_is_intact(f->roots[0], LINKS));
  /* Budgets follow live data, or building it would take quadratic time. */
  assert_at_most(stats_of(f).full_collections, 40);
}

/* Wide, deep and cyclic at once. */
static void a_tangled_graph_survives_exactly(void **state) {
  fixture *f = *state;
  enum { COUNT = 200000 };
  uint64_t random = 8;
  node **all = f->roots[0] = new_vector(f, COUNT);
  for (size_t id = 0; id < COUNT; id++) {
    node *made = new_mortal(f, id);
    made->next = id >= 2 ? all[id - 2] : NULL;
    neap_store(f->mutator, &all[id], made);
  }
  for (size_t id = 0; id < COUNT; id++) /* odd and even nodes never meet */
    neap_store(f->mutator, &all[id]->other, all[random_below(&random, COUNT / 2) * 2 + id % 2]);
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  f->roots[0] = all[COUNT - 1];
  collect(f, NEAP_FULL);
  for (size_t id = 0; id < COUNT; id++)
    assert_int_equal(f->deaths_of[id], id % 2 == 0);
  assert_int_equal(stats_of(f).live_bytes, COUNT / 2 * sizeof(node));
}

static void arrays_of_arrays_are_marked_to_their_ends(void **state) {
  fixture *f = *state;
  enum { ROWS = 40, COLUMNS = 6001 };
  void ***rows = f->roots[0] = new_vector(f, ROWS);
  for (size_t row = 0; row < ROWS; row++) {
    neap_store(f->mutator, &rows[row], new_vector(f, COLUMNS));
    for (size_t column = 0; column < COLUMNS; column++)
      store_mortal(f, &rows[row][column], row * COLUMNS + column);
  }
  collect_both(f);
  assert_int_equal(f->deaths, 0);
}

/* Markers cut an array at powers of two, so a slot on either side of one is the easiest to lose. */
static void every_slot_of_a_split_array_is_marked(void **state) {
  fixture *f = *state;
  const size_t lengths[] = {2047, 8191, 8192, 8193, 12289, 65535, 65537, 200003};
  for (size_t i = 0; i < LENGTH(lengths); i++) {
    void **slots = f->roots[0] = new_vector(f, lengths[i]);
    for (size_t slot = 0; slot < lengths[i]; slot++)
      neap_store(f->mutator, &slots[slot], new_node(f, slot));
    collect_both(f);
    assert_int_equal(stats_of(f).live_bytes, cell_size_at(f, slots) + lengths[i] * sizeof(node));
  }
}

static void a_split_table_keeps_its_layout(void **state) {
  fixture *f = *state;
  enum { ROWS = 30001, WORDS = 1 + 3 * ROWS };
  neap_type_info info = {.name = "table", .size = 8, .element_size = 24, .element_refs = 5};
  void **table = f->roots[0] = neap_alloc_array(f->mutator, register_type(f, &info), ROWS);
  for (size_t word = 1; word < WORDS; word++)
    if (word % 3 == 2) /* not a slot */
      table[word] = new_node(f, word);
    else
      neap_store(f->mutator, &table[word], new_node(f, word));
  collect_both(f);
  assert_int_equal(stats_of(f).live_bytes, cell_size_at(f, table) + 2 * ROWS * sizeof(node));
}

/* One thread plays both markers, slice for slice, on a queue that no cycle uses. */
static void two_markers_scan_one_array_in_half_the_turns(void **state) {
  fixture *f = *state;
  enum { SLICE = 4096, SLICES = 512 };
  char *array = f->roots[0] = new_vector(f, SLICES * SLICE / 8);
  static np_mark_queue queue;
  np_mark_queue_init(&queue, f->heap, &f->heap->collector->chunks, NP_FULL);
  np_marker markers[2];
  for (size_t i = 0; i < LENGTH(markers); i++)
    assert_true(np_marker_join(&markers[i], &queue, false));
  np_marker_push(markers, np_entry_of((size_t)(array - f->heap->space.base), NP_ENTRY_CELL));

  size_t turns = 0;
  size_t slices = 0;
  for (size_t busy = 1; busy > 0; turns++) {
    busy = np_marker_work(&markers[0], SLICE);
    busy += np_marker_work(&markers[1], SLICE);
    slices += busy;
  }
  assert_int_equal(slices, SLICES);
  assert_at_most(turns, SLICES / 2 + 4);
  for (size_t i = 0; i < LENGTH(markers); i++)
    np_marker_leave(&markers[i]);
}

/* Pauses and assists rely on that. Each list fills windows, and leads to no other work. */
static void a_slice_keeps_to_its_budget(void **state) {
  fixture *f = *state;
  enum { LISTS = 200, LINKS = 64, BUDGET = 2048 };
  void **heads = f->roots[0] = new_vector(f, LISTS);
  for (size_t i = 0; i < LISTS; i++) {
    f->roots[1] = NULL;
    grow(f, 1, LINKS);
    neap_store(f->mutator, &heads[i], f->roots[1]);
  }
  collect(f, NEAP_FULL);
  np_condemn(f->heap, NP_FULL, &(np_block_list){0});
  static np_mark_queue queue;
  np_mark_queue_init(&queue, f->heap, &f->heap->collector->chunks, NP_FULL);
  np_shade_words(&queue, (const uint64_t *)heads, LISTS);
  np_marker marker;
  assert_true(np_marker_join(&marker, &queue, false));
  for (uint64_t before = 0; np_marker_work(&marker, BUDGET); before = marker.cost)
    assert_at_most(marker.cost - before, BUDGET + sizeof(node));
  np_marker_leave(&marker);
  assert_int_equal(queue.marked_bytes, LISTS * LINKS * sizeof(node));
}

enum { SHUFFLED = 20000, SHUFFLERS = 3 };

static bool shuffle(worker *self) {
  node **slots = (node **)self->data + self->index * SHUFFLED;
  uint64_t random = self->index;
  while (!self->stop) {
    node **first = &slots[random_below(&random, SHUFFLED)];
    node **second = &slots[random_below(&random, SHUFFLED)];
    node *box = node_new(self->mutator, self->f->node_type, 0);
    if (!box)
      return false;
    box->other = (*first)->other;
    neap_store(self->mutator, &(*first)->other, (*second)->other);
    neap_store(self->mutator, second, box);
  }
  return true;
}

/* Each mortal has one reference, which keeps moving between old boxes and new ones. */
static void start_shuffling(fixture *f, worker *workers) {
  node **slots = f->roots[0] = new_vector(f, SHUFFLERS * SHUFFLED);
  for (size_t id = 0; id < SHUFFLERS * SHUFFLED; id++) {
    neap_store(f->mutator, &slots[id], new_node(f, 0));
    store_mortal(f, &slots[id]->other, id);
  }
  workers_start(f, workers, SHUFFLERS, shuffle, slots);
}

static void finish_shuffling(fixture *f, worker *workers) {
  workers_join(workers, SHUFFLERS);
  collect_both(f);
  assert_int_equal(f->deaths, 0);
}

static void sole_references_that_keep_moving_survive(void **state) {
  fixture *f = *state;
  worker workers[SHUFFLERS];
  start_shuffling(f, workers);
  for (size_t round = 0; round < 5; round++)
    collect_both(f);
  finish_shuffling(f, workers);
}

typedef struct {
  uint64_t last_eden;
  _Atomic size_t overtaken;
} cycle_order;

/* Cycles are numbered as they start and reported as they end. */
static void note_order(const neap_event *event, void *data) {
  cycle_order *order = data;
  if (event->kind != NEAP_EVENT_CYCLE)
    return;
  if (event->collection == NEAP_EDEN)
    order->last_eden = event->cycle;
  else
    order->overtaken += order->last_eden > event->cycle;
}

static void edens_go_on_during_a_long_full_mark(void **state) {
  fixture *f = *state;
  enum { LINKS = 3000000 };
  grow(f, 1, LINKS);
  cycle_order order = {0};
  assert_true(neap_subscribe(f->heap, note_order, &order));
  worker workers[SHUFFLERS];
  start_shuffling(f, workers);
  order.overtaken = 0;
  UNTIL(order.overtaken >= 3) {
    collect(f, NEAP_FULL);
  }
  finish_shuffling(f, workers);
  neap_unsubscribe(f->heap, note_order, &order);
  assert_true(list_is_intact(f->roots[1], LINKS));
}

static size_t threads_after_marking(const char *options) {
  fixture *f = fixture_open(options);
  a_tangled_graph_survives_exactly((void **)&f);
  uint64_t ids[16];
  size_t count = library_thread_fields("Pid", 10, ids, LENGTH(ids));
  fixture_close(f);
  return count;
}

static void markers_sets_how_many_threads_mark(void **state) {
  (void)state;
  assert_int_equal(threads_after_marking("markers=5"), threads_after_marking("markers=1") + 4);
  assert_int_equal(threads_after_marking("markers=5,concurrent=off"), 0);
}

static void more_roots_than_the_mark_stack_holds_all_survive(void **state) {
  fixture *f = *state;
  enum { COUNT = 100000 };
  neap_stack *stack = neap_stack_new(f->mutator, COUNT);
  neap_stack_resume(f->mutator, stack);
  for (size_t id = 0; id < COUNT; id++) {
    uint64_t word = (uintptr_t)new_mortal(f, id);
    *stack->top++ = word;
  }
  collect_both(f);
  assert_int_equal(f->deaths, 0);
}

static bool store_for_ever(worker *self) {
  node *head = node_new(self->mutator, self->f->node_type, 1);
  neap_handle_new(self->mutator, head);
  neap_store(self->mutator, &head->next, node_new(self->mutator, self->f->node_type, 0));
  ++*(_Atomic size_t *)self->data;
  while (!self->stop) {
    neap_store(self->mutator, &head->next, head->next);
    neap_safepoint(self->mutator);
  }
  return list_is_intact(head, 2);
}

static void marking_ends_beside_many_storing_threads(void **state) {
  fixture *f = *state;
  _Atomic size_t storing = 0;
  worker workers[32];
  workers_start(f, workers, LENGTH(workers), store_for_ever, &storing);
  AWAIT(f->mutator, atomic_load(&storing) == LENGTH(workers));
  collect(f, NEAP_FULL);
  collect(f, NEAP_FULL);
  workers_join(workers, LENGTH(workers));
  assert_int_equal(stats_of(f).live_bytes, LENGTH(workers) * 2 * sizeof(node));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(ten_million_links_survive, ""),
      BOTH_WAYS(a_tangled_graph_survives_exactly, "verify=on"),
      WITH(a_tangled_graph_survives_exactly, "markers=4,mark-stack-limit=1"),
      WITH(a_tangled_graph_survives_exactly, "concurrent=off,mark-stack-limit=1"),
      WITH(arrays_of_arrays_are_marked_to_their_ends, "markers=4"),
      BOTH_WAYS(arrays_of_arrays_are_marked_to_their_ends, "mark-stack-limit=1"),
      BOTH_WAYS(every_slot_of_a_split_array_is_marked, ""),
      WITH(every_slot_of_a_split_array_is_marked, "markers=4"),
      WITH(every_slot_of_a_split_array_is_marked, "markers=4,mark-stack-limit=4K"),
      WITH(a_split_table_keeps_its_layout, "markers=4"),
      WITH(two_markers_scan_one_array_in_half_the_turns, "concurrent=off"),
      WITH(a_slice_keeps_to_its_budget, "concurrent=off"),
      BOTH_WAYS(sole_references_that_keep_moving_survive, ""),
      WITH(sole_references_that_keep_moving_survive, "markers=6,verify=on"),
      WITH(sole_references_that_keep_moving_survive, "mark-stack-limit=1"),
      WITH(edens_go_on_during_a_long_full_mark, ""),
      WITH(edens_go_on_during_a_long_full_mark, "markers=3"),
      cmocka_unit_test(markers_sets_how_many_threads_mark),
      BOTH_WAYS(more_roots_than_the_mark_stack_holds_all_survive, "mark-stack-limit=1"),
      WITH(marking_ends_beside_many_storing_threads, ""),
      WITH(marking_ends_beside_many_storing_threads, "mark-stack-limit=1"),
  };
  return RUN_SUITE(tests, argc, argv);
}
