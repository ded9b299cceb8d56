/* A forked child leaves the holes in its parent's blocks alone, until it needs them. */
#include "runtime/heap/block.h"
#include "tests/support/child.h"
#include "tests/support/fixture.h"

enum { BLOCKS = 96, PER_BLOCK = NP_BLOCK_SIZE / sizeof(node), NODES = BLOCKS * PER_BLOCK };

typedef struct {
  fixture *f;
  uintptr_t low, high; /* the parent's first and last nodes */
} family;

/* Leaves `kept` nodes of every eight in the parent's list. */
static void thin_out(fixture *f, size_t kept) {
  node *last_kept = f->roots[0];
  size_t i = 1;
  for (node *at = last_kept ? last_kept->next : NULL; at; at = at->next, i++)
    if (i % 8 < kept)
      last_kept = at;
    else
      neap_store(f->mutator, &last_kept->next, at->next);
  collect(f, NEAP_FULL);
}

static void load_and_fork(fixture *f, size_t kept, void (*child)(void *)) {
  grow(f, 0, NODES);
  family parent = {f, UINTPTR_MAX, 0};
  for (const node *at = f->roots[0]; at; at = at->next) {
    parent.low = np_min(parent.low, (uintptr_t)at);
    parent.high = np_max(parent.high, (uintptr_t)at);
  }
  assert_int_equal(parent.high - parent.low, (NODES - 1) * sizeof(node));
  thin_out(f, kept);
  assert_child_succeeds(child, &parent);
}

/* Allocates nodes, and returns how many of them are among the parent's. */
static size_t holes_filled_by(const family *parent, size_t count) {
  size_t filled = 0;
  for (size_t i = 0; i < count; i++) {
    grow(parent->f, 1, 1);
    uintptr_t fresh = (uintptr_t)parent->f->roots[1];
    filled += fresh >= parent->low && fresh <= parent->high;
  }
  return filled;
}

static void fill_no_hole(void *parent) {
  assert_int_equal(holes_filled_by(parent, NODES / 8), 0);
  collect(((family *)parent)->f, NEAP_REDUCE);
  assert_int_equal(holes_filled_by(parent, NODES / 8), 0);
}

static void fill_only_holes(void *parent) {
  assert_int_equal(holes_filled_by(parent, NODES / 8), NODES / 8);
}

static void a_child_spares_mostly_used_blocks_and_its_parent_does_not(void **state) {
  fixture *f = *state;
  load_and_fork(f, 3, fill_no_hole);
  uint64_t committed = stats_of(f).committed_bytes - stats_of(f).pooled_bytes;
  grow(f, 1, NODES / 8);
  assert_at_most(stats_of(f).committed_bytes - stats_of(f).pooled_bytes, committed);
}

static void a_child_uses_mostly_free_blocks(void **state) {
  load_and_fork(*state, 2, fill_only_holes);
}

static void make_holes_then_free_most(void *parent) {
  fixture *f = ((family *)parent)->f;
  thin_out(f, 7);
  assert_int_equal(holes_filled_by(parent, NODES / 8), 0);
  thin_out(f, 1);
  fill_only_holes(parent);
}

static void what_dies_in_the_child_counts_too(void **state) {
  load_and_fork(*state, 8, make_holes_then_free_most);
}

static void reuse_own_block(void *parent) {
  fixture *f = ((family *)parent)->f;
  grow(f, 1, PER_BLOCK * 7 / 2);
  const node *last = f->roots[1];
  collect(f, NEAP_FULL);
  assert_ptr_equal(new_node(f, 0), last + 1);
}

static void a_child_fills_its_own_blocks(void **state) {
  load_and_fork(*state, 4, reuse_own_block);
}

static void fill_the_limit(void *parent) {
  fixture *f = ((family *)parent)->f;
  size_t room = stats_of(f).limit_bytes / sizeof(node) - NODES / 2;
  assert_int_equal(list_grow(f->mutator, f->node_type, &f->roots[1], SIZE_MAX), room);
  assert_true(list_is_intact(f->roots[1], room));
}

static void sharing_costs_no_room_under_the_limit(void **state) {
  load_and_fork(*state, 4, fill_the_limit);
}

static void hit_the_limit_with_another_type(void *parent) {
  fixture *f = ((family *)parent)->f;
  assert_int_equal(holes_filled_by(parent, (size_t)4 * PER_BLOCK), 0);
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, 2 * MIB));
  fill_only_holes(parent);
}

static void sparing_ends_once_the_limit_is_hit(void **state) {
  load_and_fork(*state, 4, hit_the_limit_with_another_type);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(a_child_spares_mostly_used_blocks_and_its_parent_does_not, "concurrent=off,verify=on"),
      WITH(a_child_uses_mostly_free_blocks, "concurrent=off,verify=on"),
      WITH(what_dies_in_the_child_counts_too, "concurrent=off,verify=on"),
      WITH(a_child_fills_its_own_blocks, "concurrent=off"),
      WITH(sharing_costs_no_room_under_the_limit, "concurrent=off,verify=on,heap-limit=4M"),
      WITH(sparing_ends_once_the_limit_is_hit, "concurrent=off,verify=on,heap-limit=4M"),
  };
  return RUN_SUITE(tests, argc, argv);
}
