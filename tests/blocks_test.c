/* Empty blocks leave their directories, and the accounts balance. */
#include "runtime/heap/block.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <string.h>
#include <unistd.h>

enum { BLOCKS = 8, NODES = BLOCKS * (NP_BLOCK_SIZE / sizeof(node)) };

/* Leaves one directory with BLOCKS empty blocks, all taken in the cycle that has just ended. */
static void empty_a_hot_directory(fixture *f) {
  assert_true(make_garbage(f->mutator, f->node_type, NODES));
  collect(f, NEAP_FULL);
}

static void check_retention(const char *options, size_t retained) {
  fixture *f = fixture_open(options);
  empty_a_hot_directory(f);
  AWAIT_STAT(f, retired_blocks, BLOCKS - retained, UINT64_MAX);
  assert_int_equal(stats_of(f).retained_bytes, retained * NP_BLOCK_SIZE);
  assert_int_equal(stats_of(f).retired_blocks, BLOCKS - retained);

  collect(f, NEAP_FULL); /* it has not allocated in this one */
  AWAIT_STAT(f, retired_blocks, BLOCKS, BLOCKS);
  assert_int_equal(stats_of(f).retained_bytes, 0);
  fixture_close(f);
}

static void a_hot_directory_retains_blocks_and_a_cold_one_none(void **state) {
  (void)state;
  check_retention("reducer=off", 1);
  check_retention("reducer=off,retain-blocks=0", 0);
  check_retention("reducer=off,retain-blocks=3", 3);
  check_retention("concurrent=off", 1);
  check_retention("concurrent=off,retain-blocks=0", 0);
  check_retention("concurrent=off,retain-blocks=100", BLOCKS);
}

static void without_return_blocks_stay_and_are_reused(void **state) {
  fixture *f = *state;
  for (size_t round = 0; round < 5; round++) {
    empty_a_hot_directory(f);
    collect(f, NEAP_FULL);
    neap_stats stats = stats_of(f);
    assert_int_equal(stats.retained_bytes, BLOCKS * NP_BLOCK_SIZE);
    assert_int_equal(stats.retired_blocks, 0);
    assert_int_equal(stats.released_bytes, 0);
  }
}

static void a_block_with_one_survivor_stays(void **state) {
  fixture *f = *state;
  grow(f, 0, 1);
  assert_true(make_garbage(f->mutator, f->node_type, NODES - 1));
  collect(f, NEAP_FULL);
  AWAIT_STAT(f, retired_blocks, BLOCKS - 1, UINT64_MAX);
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).retired_blocks, BLOCKS - 1);
  assert_true(list_is_intact(f->roots[0], 1));
}

static void automatic_collections_give_memory_back(void **state) {
  fixture *f = *state;
  size_t bytes = 128 * MIB;
  grow(f, 0, bytes / sizeof(node));
  assert_at_least(stats_of(f).committed_bytes, bytes);
  f->roots[0] = NULL;
  enum { WINDOW = 4096 }; /* a little survives, as in any program, so full collections come */
  void **window = f->roots[1] = new_vector(f, WINDOW);
  size_t i = 0;
  UNTIL(stats_of(f).committed_bytes <= bytes / 2) {
    neap_store(f->mutator, &window[i++ % WINDOW], new_bytes(f, KIB));
  }
  assert_at_least(stats_of(f).released_bytes, bytes / 2);
  assert_int_equal(stats_of(f).reducing_collections, 0);
}

static uint64_t committed_after_phases(const char *options) {
  fixture *f = fixture_open(options);
  for (size_t phase = 0; phase < 12; phase++) {
    const neap_type *type = register_type(
        f, &(neap_type_info){.size = sizeof(node) + 64 * phase, .refs = NEAP_SLOT(node, next)});
    uint64_t goal = collections(f) + 2;
    UNTIL(collections(f) >= goal) {
      assert_true(make_garbage(f->mutator, type, 1000));
    }
    assert_int_equal(list_grow(f->mutator, type, &f->roots[0], 1), 1);
  }
  uint64_t committed = stats_of(f).committed_bytes;
  fixture_close(f);
  return committed;
}

static void returning_blocks_halves_a_program_with_phases(void **state) {
  (void)state;
  assert_at_most(committed_after_phases("concurrent=off"),
                 committed_after_phases("concurrent=off,return-blocks=off") / 2);
}

static void a_type_that_has_gone_out_of_use_keeps_only_its_survivors_pages(void **state) {
  (void)state;
  if (getpagesize() != NP_BLOCK_PAGE)
    skip();
  fixture *f = fixture_open("concurrent=off,retain-blocks=0");
  for (size_t i = 0; i < BLOCKS; i++) {
    grow(f, 0, 1);
    assert_true(make_garbage(f->mutator, f->node_type, NODES / BLOCKS - 1));
  }
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).committed_bytes, BLOCKS * NP_BLOCK_SIZE);
  collect(f, NEAP_FULL); /* it has not allocated since the one before */
  assert_int_equal(stats_of(f).committed_bytes, BLOCKS * NP_BLOCK_PAGE);
  assert_true(list_is_intact(f->roots[0], BLOCKS));
  fixture_close(f);
}

static void the_kernel_sees_the_release(void **state) {
  skip_if_instrumented();
  fixture *f = *state;
  uint64_t before = resident_bytes();
  grow(f, 0, 64 * MIB / sizeof(node));
  memset(f->roots[1] = new_bytes(f, 64 * MIB), 1, 64 * MIB);
  assert_at_least(resident_bytes(), before + 120 * MIB);
  f->roots[0] = f->roots[1] = NULL;
  collect(f, NEAP_REDUCE);
  assert_at_most(resident_bytes(), before + 8 * MIB);
}

static bool allocate_and_tally(worker *self) {
  _Atomic uint64_t *tally = self->data;
  fixture *f = self->f;
  for (size_t i = 0; i < 3000; i++) {
    size_t bytes = i % 100 == 0 ? 50 * KIB + i : i;
    *tally += cell_size_at(f, neap_alloc_array(self->mutator, f->bytes_type, bytes));
    *tally += 21 * sizeof(node);
    if (list_grow(self->mutator, f->node_type, &f->roots[self->index], 1) != 1 ||
        !make_garbage(self->mutator, i % 2 ? f->node_type : f->mortal_type, 20))
      return false;
  }
  return true;
}

static void the_accounts_balance_exactly_when_quiet(void **state) {
  fixture *f = *state;
  _Atomic uint64_t tally = 0;
  worker workers[4];
  workers_start(f, workers, LENGTH(workers), allocate_and_tally, &tally);
  workers_join(workers, LENGTH(workers));
  collect(f, NEAP_FULL);
  neap_stats stats = stats_of(f);
  assert_int_equal(stats.allocated_bytes, tally);
  assert_int_equal(stats.live_bytes, LENGTH(workers) * 3000 * sizeof(node));
  assert_int_equal(stats.live_bytes + stats.freed_bytes, tally);
  assert_int_equal(stats.unswept_bytes, 0);
  assert_at_least(stats.committed_bytes, stats.live_bytes);

  memset(f->roots, 0, sizeof f->roots);
  collect(f, NEAP_REDUCE);
  stats = stats_of(f);
  assert_int_equal(stats.freed_bytes, tally);
  assert_int_equal(stats.live_bytes, 0);
  assert_int_equal(stats.pooled_bytes, 0);
  assert_int_equal(stats.retained_bytes, 0);
  assert_int_equal(stats.committed_bytes, 0);
}

static void what_was_committed_is_counted_as_released(void **state) {
  fixture *f = *state;
  f->roots[0] = new_bytes(f, 3 * MIB);
  grow(f, 1, NODES);
  neap_stats before = stats_of(f);
  f->roots[0] = f->roots[1] = NULL;
  collect(f, NEAP_REDUCE);
  assert_at_least(before.committed_bytes, 3 * MIB + BLOCKS * NP_BLOCK_SIZE);
  assert_int_equal(stats_of(f).released_bytes, before.released_bytes + before.committed_bytes);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_hot_directory_retains_blocks_and_a_cold_one_none),
      BOTH_WAYS(without_return_blocks_stay_and_are_reused, "return-blocks=off,reducer=off"),
      BOTH_WAYS(a_block_with_one_survivor_stays, "retain-blocks=0,reducer=off"),
      BOTH_WAYS(automatic_collections_give_memory_back, "reducer=off"),
      cmocka_unit_test(returning_blocks_halves_a_program_with_phases),
      cmocka_unit_test(a_type_that_has_gone_out_of_use_keeps_only_its_survivors_pages),
      BOTH_WAYS(the_kernel_sees_the_release, ""),
      EVERY_MODE(the_accounts_balance_exactly_when_quiet),
      WITH(what_was_committed_is_counted_as_released, "concurrent=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
