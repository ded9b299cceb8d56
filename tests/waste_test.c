/* Holes between live objects come out of the budget only if the program cannot fill them. */
#include "tests/support/waiting.h"

#define NODES (48 * MIB / sizeof(node))
#define TABLE_BYTES (NODES * sizeof(void *))
#define LIVE_BYTES (TABLE_BYTES + NODES / KEPT_EVERY * sizeof(node))
#define BUDGET (LIVE_BYTES / 2 + 15 * MIB)

enum { KEPT_EVERY = 4, BUDGETS_TO_SETTLE = 3, BUDGETS_WATCHED = 4, ARRAY_BYTES = 1000 };

/* No page is emptied, and the holes come to more than the budget. */
static void make_holes(fixture *f) {
  void **table = f->roots[0] = new_vector(f, NODES);
  for (size_t i = 0; i < NODES; i++)
    neap_store(f->mutator, &table[i], new_node(f, i));
  collect(f, NEAP_FULL);
  for (size_t i = 0; i < NODES; i++)
    if (i % KEPT_EVERY != 0)
      neap_store(f->mutator, &table[i], NULL);
  collect(f, NEAP_FULL);
}

static void drop_arrays(fixture *f, size_t bytes) {
  for (size_t i = 0; i < bytes / ARRAY_BYTES; i++)
    new_bytes(f, ARRAY_BYTES);
}

static uint64_t collections_during(fixture *f, void (*drop)(fixture *, size_t)) {
  make_holes(f);
  drop(f, BUDGETS_TO_SETTLE * BUDGET);
  uint64_t before = collections(f);
  drop(f, BUDGETS_WATCHED * BUDGET);
  return collections(f) - before;
}

static void holes_that_get_filled_leave_the_budget_whole(void **state) {
  assert_in_range(collections_during(*state, churn), BUDGETS_WATCHED, 2 * BUDGETS_WATCHED);
}

static void holes_that_are_passed_over_halve_it(void **state) {
  assert_in_range(collections_during(*state, drop_arrays), 2 * BUDGETS_WATCHED + 1,
                  4 * BUDGETS_WATCHED);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(holes_that_get_filled_leave_the_budget_whole, "concurrent=off,generational=off"),
      WITH(holes_that_are_passed_over_halve_it, "concurrent=off,generational=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
