/* Cells that straddle blocks: what they cost, and that every part of the collector finds them. */
#include "runtime/heap/heap.h"
#include "tests/support/fixture.h"

#include <string.h>
#include <unistd.h>

#define HEADED (32 * KIB + 16) /* eight of these make a span of nine blocks */

static const np_block *head_of(const fixture *f, const void *object) {
  const np_space *space = &f->heap->space;
  return &space->blocks[np_cell_of(space, np_offset_of(space, object)).block];
}

/* The quotient never falls as the offset grows, so a cell's first and last bytes speak for all. */
static void every_offset_gives_its_cell(void **state) {
  (void)state;
  for (size_t size = NP_GRANULE; size <= NP_MAX_CLASS_CELL; size += NP_GRANULE) {
    np_block head = {.reciprocal = np_reciprocal_of(size)};
    for (size_t cell = 0; cell * size <= (size_t)NP_LONGEST_SPAN * NP_BLOCK_SIZE; cell++) {
      size_t last = np_min((cell + 1) * size - 1, (size_t)NP_LONGEST_SPAN * NP_BLOCK_SIZE);
      assert_int_equal(np_cell_at(&head, cell * size), cell);
      assert_int_equal(np_cell_at(&head, last), cell);
      if (cell * size < NP_BLOCK_SIZE)
        assert_int_equal(np_divide_by(head.reciprocal, np_min(last, NP_BLOCK_SIZE - 1)), cell);
    }
  }
}

static void assert_wastes_an_eighth_at_most(const fixture *f, const void *object, size_t bytes) {
  const np_block *head = head_of(f, object);
  assert_at_least(head->cell_size, bytes);
  assert_at_most(np_block_span(head) * NP_BLOCK_SIZE * 8, head->cell_count * bytes * 9);
  assert_at_most(np_block_span(head), NP_LONGEST_SPAN);
}

static void no_array_over_8_kib_wastes_more_than_an_eighth(void **state) {
  fixture *f = *state;
  const neap_type *raw = register_type(f, &(neap_type_info){.element_size = 1, .no_zeroing = true});
  for (size_t bytes = 8 * KIB; bytes <= 300 * KIB; bytes += NP_GRANULE)
    assert_wastes_an_eighth_at_most(f, neap_alloc_array(f->mutator, raw, bytes), bytes);
}

static void nor_does_an_object_of_a_fixed_size(void **state) {
  fixture *f = *state;
  for (size_t bytes = 8 * KIB; bytes <= 300 * KIB; bytes += 13 * (size_t)NP_GRANULE) {
    const neap_type *type = register_type(f, &(neap_type_info){.size = bytes, .no_zeroing = true});
    assert_wastes_an_eighth_at_most(f, neap_alloc(f->mutator, type), bytes);
    assert_int_equal(cell_size_at(f, neap_alloc_array(f->mutator, type, 3)), bytes);
  }
}

static void an_array_with_a_long_fixed_part_gets_the_class_of_its_whole_size(void **state) {
  fixture *f = *state;
  const neap_type *type = register_type(f, &(neap_type_info){.size = HEADED, .element_size = KIB});
  for (size_t count = 0; count < 256; count++) {
    size_t bytes = HEADED + count * KIB;
    assert_wastes_an_eighth_at_most(f, neap_alloc_array(f->mutator, type, count), bytes);
    assert_wastes_an_eighth_at_most(f, neap_alloc(f->mutator, type), HEADED);
  }
}

static void a_power_of_two_wastes_nothing(void **state) {
  fixture *f = *state;
  for (size_t bytes = 8 * KIB; bytes <= 128 * KIB; bytes *= 2) {
    const np_block *head = head_of(f, new_bytes(f, bytes));
    assert_int_equal(np_block_span(head), np_divide_up(bytes, NP_BLOCK_SIZE));
    assert_int_equal(np_block_span(head) * NP_BLOCK_SIZE, head->cell_count * bytes);
  }
}

/* Returns how many bytes fitted. */
static size_t fill_with(fixture *f, const neap_type *chain, size_t bytes) {
  size_t filled = 0;
  for (void **link; (link = neap_alloc_array(f->mutator, chain, bytes - 8)); filled += bytes) {
    *link = f->roots[0];
    f->roots[0] = link;
  }
  f->roots[0] = NULL;
  collect(f, NEAP_REDUCE);
  return filled;
}

/* The worst size in a class is one byte more than the class before can hold. */
static void any_one_size_can_fill_three_quarters_of_the_limit(void **state) {
  fixture *f = *state;
  const neap_type *chain =
      register_type(f, &(neap_type_info){.size = 8, .refs = 1, .element_size = 1});
  const np_size_classes *sizes = &f->heap->types.sizes;
  for (size_t i = np_size_class_of(sizes, 64); i < sizes->count; i++)
    assert_at_least(fill_with(f, chain, sizes->classes[i].cell_size + 1),
                    stats_of(f).limit_bytes / 4 * 3);
}

static void an_object_fits_where_a_whole_span_does_not(void **state) {
  fixture *f = *state;
  for (size_t bytes = 8 * KIB; bytes < 256 * KIB; bytes += KIB) {
    size_t rest = stats_of(f).limit_bytes - np_round_up(bytes, NP_BLOCK_SIZE);
    f->roots[0] = new_bytes(f, rest - NP_GRANULE);
    new_bytes(f, bytes);
    f->roots[0] = NULL;
    collect(f, NEAP_REDUCE);
  }
}

static void slots_are_traced_wherever_a_cell_starts(void **state) {
  fixture *f = *state;
  enum { CELLS = 8, LAST = HEADED / 8 - 1 };
  churn(f, MIB); /* leaves the descriptors of another type where the tails will be */
  collect(f, NEAP_FULL);
  const neap_type *record = register_type(f, &(neap_type_info){.size = HEADED, .refs = 2});
  for (size_t i = 0; i < CELLS; i++) {
    void **short_layout = neap_alloc(f->mutator, record);
    f->roots[i] = &short_layout[LAST];
    store_mortal(f, &short_layout[1], i);
    void **vector = new_vector(f, LAST + 1);
    f->roots[CELLS + i] = &vector[LAST];
    store_mortal(f, vector, CELLS + i);
  }
  collect_both(f);
  size_t id = (size_t)2 * CELLS;
  for (size_t i = 0; i < CELLS; i++) /* only a card leads to these */
    store_mortal(f, f->roots[CELLS + i], id++);
  collect_both(f);
  assert_int_equal(deaths_among(f, 0, id), 0);
  for (size_t i = 0; i < ROOTS; i += 2)
    f->roots[i] = NULL;
  collect(f, NEAP_REDUCE);
  for (size_t i = 0; i < id; i++)
    assert_int_equal(f->deaths_of[i], i % 2 == 0);
}

static void cells_are_counted_as_they_are_handed_out_and_come_back_zeroed(void **state) {
  fixture *f = *state;
  for (size_t i = 1; i <= 100; i++) {
    void *buffer = new_bytes(f, HEADED);
    assert_true(all_bytes_are(buffer, HEADED, 0));
    f->roots[i % 3] = memset(buffer, 0xa5, HEADED);
    if (i % 5 == 0) {
      collect(f, NEAP_FULL);
      assert_int_equal(stats_of(f).allocated_bytes, i * 36 * KIB);
    }
  }
}

/* Fills a span, keeps its fourth cell in a root, and returns that cell's place in it. */
static size_t make_sparse_span(fixture *f, size_t root) {
  for (size_t i = 0; i < 8; i++) {
    void *buffer = memset(new_bytes(f, HEADED), 7, HEADED);
    if (i == 3)
      f->roots[root] = buffer;
  }
  return (size_t)(head_of(f, f->roots[root]) - f->heap->space.blocks);
}

static void the_free_pages_of_every_block_in_a_span_go_back(void **state) {
  fixture *f = *state;
  if (getpagesize() != NP_BLOCK_PAGE)
    skip();
  make_sparse_span(f, 0);
  collect(f, NEAP_REDUCE);
  assert_int_equal(stats_of(f).committed_bytes, 36 * KIB);
  assert_true(all_bytes_are(f->roots[0], HEADED, 7));
  assert_true(all_bytes_are(new_bytes(f, HEADED), HEADED, 0));
  assert_int_equal(stats_of(f).committed_bytes, 9 * NP_BLOCK_SIZE);
  collect(f, NEAP_REDUCE);
  f->roots[0] = NULL;
  collect(f, NEAP_REDUCE);
  assert_int_equal(stats_of(f).committed_bytes, 0);
}

static np_block_index take(fixture *f, np_directory *directory, uint64_t most_recommitted) {
  bool busy;
  np_block_index index = np_directory_take(f->heap, directory, most_recommitted, &busy);
  if (index)
    np_list_push(f->heap->space.blocks, &f->mutator->young, index);
  return index;
}

static void a_directory_recommits_no_more_than_it_may(void **state) {
  fixture *f = *state;
  if (getpagesize() != NP_BLOCK_PAGE)
    skip();
  size_t trimmed = make_sparse_span(f, 0);
  size_t whole = make_sparse_span(f, 1);
  np_directory *directory = NP_GET(head_of(f, f->roots[0])->directory);
  collect(f, NEAP_FULL);
  /* The first span is trimmed while the second is full, and so is listed after it has room. */
  void **filling = f->roots[2] = new_vector(f, 7);
  for (size_t i = 0; i < 7; i++)
    neap_store(f->mutator, &filling[i], new_bytes(f, HEADED));
  assert_ptr_equal(head_of(f, filling[0]), head_of(f, f->roots[1]));
  collect(f, NEAP_REDUCE);
  f->roots[2] = NULL;
  collect(f, NEAP_FULL);

  uint64_t committed = stats_of(f).committed_bytes;
  uint64_t released = np_block_released_bytes(&f->heap->space.blocks[trimmed]);
  assert_int_equal(released, 36 * KIB * 7);
  assert_int_equal(take(f, directory, 0), whole);
  assert_int_equal(take(f, directory, released - 1), 0);
  assert_int_equal(stats_of(f).committed_bytes, committed);
  assert_int_equal(take(f, directory, released), trimmed);
  assert_int_equal(stats_of(f).committed_bytes, committed + released);
  collect(f, NEAP_FULL);
}

static void only_a_partly_used_block_gets_a_bitmap_of_free_cells(void **state) {
  fixture *f = *state;
  const np_space *space = &f->heap->space;
  grow(f, 0, 1);
  churn(f, MIB);
  size_t bytes = np_bitmap_of(NP_GET(f->heap->high_water)) * sizeof(uint64_t);
  assert_true(all_bytes_are(space->free_cells, bytes, 0));
  collect(f, NEAP_FULL);
  grow(f, 0, 1);
  assert_false(all_bytes_are(space->free_cells, bytes, 0));
  assert_true(all_bytes_are((const void *)space->white[NP_EDEN], bytes, 0));
}

static void that_bitmap_is_released_with_its_blocks(void **state) {
  fixture *f = *state;
  enum { BLOCKS = 768, MIDDLE = BLOCKS / 2 }; /* whole pages of the table, at any page size */
  const uint64_t *middle = f->heap->space.free_cells + np_bitmap_of(MIDDLE);
  void **kept = f->roots[0] = new_vector(f, (size_t)4 * BLOCKS);
  for (size_t i = 0; i < (size_t)4 * BLOCKS; i++)
    neap_store(f->mutator, &kept[i], new_bytes(f, 8 * KIB));
  for (size_t i = 0; i < (size_t)4 * BLOCKS; i += 4)
    neap_store(f->mutator, &kept[i], NULL);
  collect(f, NEAP_FULL);
  for (size_t i = 0; i < (size_t)4 * BLOCKS; i += 4)
    neap_store(f->mutator, &kept[i], new_bytes(f, 8 * KIB));
  assert_int_not_equal(*middle, 0);
  f->roots[0] = NULL;
  collect(f, NEAP_REDUCE);
  assert_int_equal(*middle, 0);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_offset_gives_its_cell),
      WITH(no_array_over_8_kib_wastes_more_than_an_eighth, "concurrent=off"),
      WITH(nor_does_an_object_of_a_fixed_size, "concurrent=off"),
      WITH(an_array_with_a_long_fixed_part_gets_the_class_of_its_whole_size, ""),
      WITH(a_power_of_two_wastes_nothing, ""),
      WITH(any_one_size_can_fill_three_quarters_of_the_limit, "concurrent=off,heap-limit=4M"),
      WITH(an_object_fits_where_a_whole_span_does_not, "concurrent=off,heap-limit=1M"),
      EVERY_MODE(slots_are_traced_wherever_a_cell_starts),
      WITH(slots_are_traced_wherever_a_cell_starts, "mark-stack-limit=1"),
      BOTH_WAYS(cells_are_counted_as_they_are_handed_out_and_come_back_zeroed, ""),
      BOTH_WAYS(the_free_pages_of_every_block_in_a_span_go_back, "verify=on"),
      WITH(a_directory_recommits_no_more_than_it_may, "concurrent=off,verify=on,return-blocks=off"),
      WITH(only_a_partly_used_block_gets_a_bitmap_of_free_cells, "concurrent=off"),
      WITH(that_bitmap_is_released_with_its_blocks, "concurrent=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
