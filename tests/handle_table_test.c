/* The table of handles shrinks again, and loses nothing when it does. */
#include "runtime/heap/heap.h"
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"
#include "tsan/support/random.h"

enum { PAGES = 128, COUNT = PAGES * NP_PAGE_HANDLES };

static neap_handle *handles[COUNT];

/* Those that a cycle would walk. */
static size_t pages_in_use(const fixture *f) {
  size_t count = 0;
  for (const np_handle_page *page = NULL;
       (page = np_handle_pages_next(&f->heap->handles.pages, page));)
    count++;
  return count;
}

static void make_handles(fixture *f, size_t count) {
  for (size_t i = 0; i < count; i++)
    assert_non_null(handles[i] = neap_handle_new(f->mutator, new_mortal(f, i)));
}

/* In a scattered order, so that the mutator's cache is left with handles of many pages. */
static void free_handles(fixture *f, size_t count) {
  enum { PRIME = 7919 };
  for (size_t i = 0; i < count; i++)
    neap_handle_free(f->mutator, handles[i * PRIME % count]);
}

static void free_pages_go_back_to_the_kernel(void **state) {
  fixture *f = *state;
  skip_if_instrumented();
  make_handles(f, COUNT);
  for (size_t i = 0; i < COUNT; i++)
    neap_handle_set(f->mutator, handles[i], NULL);
  collect(f, NEAP_REDUCE);
  uint64_t before = resident_bytes();
  free_handles(f, COUNT);
  collect(f, NEAP_REDUCE);
  assert_at_most(resident_bytes(), before - COUNT * sizeof(neap_handle) * 3 / 4);
}

static void a_large_table_shrinks_at_a_full_collection_and_grows_again(void **state) {
  fixture *f = *state;
  for (size_t round = 0; round < 2; round++) {
    make_handles(f, COUNT);
    collect_both(f);
    assert_int_equal(f->deaths, round * COUNT);
    assert_in_range(pages_in_use(f), PAGES, PAGES + 1);
    free_handles(f, COUNT - 1);
    collect(f, NEAP_FULL);
    assert_int_equal(pages_in_use(f), 1);
    collect(f, NEAP_FULL);
    assert_true(node_is(neap_handle_get(handles[COUNT - 1]), COUNT - 1));
    assert_int_equal(stats_of(f).live_bytes, sizeof(node));
    neap_handle_free(f->mutator, handles[COUNT - 1]);
    collect(f, NEAP_FULL);
  }
}

static void a_small_table_waits_for_a_reducing_collection(void **state) {
  fixture *f = *state;
  make_handles(f, 4 * NP_PAGE_HANDLES);
  free_handles(f, 4 * NP_PAGE_HANDLES);
  collect(f, NEAP_FULL);
  assert_at_least(pages_in_use(f), 4);
  collect(f, NEAP_REDUCE);
  assert_int_equal(pages_in_use(f), 0);
}

static void a_burst_of_finalizers_leaves_no_page(void **state) {
  fixture *f = *state;
  for (size_t id = 0; id < COUNT; id++)
    assert_true(neap_finalizer_add(f->mutator, new_node(f, id)));
  collect(f, NEAP_REDUCE);
  assert_at_least(pages_in_use(f), PAGES);
  size_t finalized = 0;
  while (neap_finalizer_next(f->mutator))
    finalized++;
  assert_int_equal(finalized, COUNT);
  collect(f, NEAP_REDUCE);
  assert_int_equal(pages_in_use(f), 0);
}

static void replacing_scattered_handles_drains_their_pages(void **state) {
  fixture *f = *state;
  enum { SPACING = 32 };
  make_handles(f, COUNT);
  for (size_t i = 0; i < COUNT; i++)
    if (i % SPACING != 0)
      neap_handle_free(f->mutator, handles[i]);
  collect(f, NEAP_REDUCE);
  assert_at_least(pages_in_use(f), PAGES);
  for (size_t i = 0; i < COUNT; i += SPACING) {
    void *object = neap_handle_get(handles[i]);
    neap_handle_free(f->mutator, handles[i]);
    handles[i] = neap_handle_new(f->mutator, object);
  }
  collect(f, NEAP_REDUCE);
  assert_at_most(pages_in_use(f), 2 * PAGES / SPACING);
  for (size_t i = 0; i < COUNT; i++)
    assert_int_equal(f->deaths_of[i], i % SPACING != 0);
}

static void free_again_after_release(void *unused) {
  (void)unused;
  fixture *f = fixture_open("concurrent=off");
  make_handles(f, COUNT);
  free_handles(f, COUNT);
  collect(f, NEAP_REDUCE);
  assert_int_equal(pages_in_use(f), 0);
  neap_handle_free(f->mutator, handles[COUNT / 2]);
}

static void a_second_free_is_caught_in_a_released_page(void **state) {
  (void)state;
  assert_contains(assert_child_aborts(free_again_after_release, NULL), "freed already");
}

enum { BURSTERS = 3, LONGEST_BURST = 4 * NP_PAGE_HANDLES };

static bool make_bursts(worker *self) {
  neap_handle **mine = handles + self->index * LONGEST_BURST;
  uint64_t random = self->index;
  while (!self->stop) {
    size_t count = random_below(&random, LONGEST_BURST);
    for (size_t i = 0; i < count; i++)
      mine[i] = neap_handle_new(self->mutator, node_new(self->mutator, self->f->node_type, i));
    for (size_t i = 0; i < count; i++) {
      if (!node_is(neap_handle_get(mine[i]), i))
        return false;
      neap_handle_free(self->mutator, mine[i]);
      neap_safepoint(self->mutator);
    }
    ++*(_Atomic size_t *)self->data;
  }
  return true;
}

static void pages_are_released_beside_threads_that_take_them(void **state) {
  fixture *f = *state;
  _Atomic size_t bursts = 0;
  worker workers[BURSTERS];
  workers_start(f, workers, BURSTERS, make_bursts, &bursts);
  UNTIL(atomic_load(&bursts) >= 100 && stats_of(f).reducing_collections >= 20) {
    collect(f, NEAP_REDUCE);
  }
  workers_join(workers, BURSTERS);
  collect(f, NEAP_REDUCE);
  assert_int_equal(pages_in_use(f), 0);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(free_pages_go_back_to_the_kernel, "concurrent=off"),
      BOTH_WAYS(a_large_table_shrinks_at_a_full_collection_and_grows_again, ""),
      WITH(a_small_table_waits_for_a_reducing_collection, "concurrent=off"),
      WITH(a_burst_of_finalizers_leaves_no_page, ""),
      WITH(replacing_scattered_handles_drains_their_pages, "concurrent=off"),
      cmocka_unit_test(a_second_free_is_caught_in_a_released_page),
      WITH(pages_are_released_beside_threads_that_take_them, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
