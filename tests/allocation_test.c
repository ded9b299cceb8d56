/* Objects of every size: aligned, zeroed, apart from each other, and NULL when they cannot be. */
#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <string.h>

static size_t next_size(size_t bytes) {
  return bytes + 1 + bytes / 64;
}

static void every_size_is_aligned_zeroed_and_apart(void **state) {
  fixture *f = *state;
  void **kept = f->roots[0] = new_vector(f, 1000);
  for (size_t round = 0; round < 3; round++) { /* later rounds get used memory */
    size_t i = 0;
    for (size_t bytes = 0; bytes < 200 * KIB; bytes = next_size(bytes), i++) {
      void *object = new_bytes(f, bytes);
      assert_int_equal((uintptr_t)object % 16, 0);
      assert_true(all_bytes_are(object, bytes, 0));
      assert_at_least(cell_size_at(f, object), bytes);
      memset(object, (int)(i | 1), bytes);
      neap_store(f->mutator, &kept[i], object);
    }
    collect(f, NEAP_FULL);
    i = 0;
    for (size_t bytes = 0; bytes < 200 * KIB; bytes = next_size(bytes), i++)
      assert_true(all_bytes_are(kept[i], bytes, (unsigned char)(i | 1)));
  }
}

static void cells_between_survivors_come_back_zeroed(void **state) {
  fixture *f = *state;
  for (size_t i = 0; i < 400000; i++) {
    node *fresh = neap_alloc(f->mutator, f->node_type);
    assert_true(all_bytes_are(fresh, sizeof *fresh, 0));
    memset(fresh, 0xa5, sizeof *fresh);
    if (i % 100 == 0)
      grow(f, 0, 1);
    if (i % 40000 == 0)
      collect(f, NEAP_EDEN);
  }
  assert_true(list_is_intact(f->roots[0], 4000));
}

static void empty_objects_have_identities(void **state) {
  fixture *f = *state;
  const neap_type *unit = register_type(f, &(neap_type_info){0});
  for (size_t i = 0; i < ROOTS; i++) {
    f->roots[i] = i % 2 ? neap_alloc(f->mutator, unit) : neap_alloc(f->mutator, f->bytes_type);
    assert_non_null(f->roots[i]);
    collect(f, NEAP_EDEN);
    for (size_t earlier = 0; earlier < i; earlier++)
      assert_ptr_not_equal(f->roots[i], f->roots[earlier]);
  }
}

static void a_count_adds_nothing_without_elements(void **state) {
  fixture *f = *state;
  static const size_t counts[] = {0, 7, SIZE_MAX - 1, SIZE_MAX};
  for (size_t i = 0; i < LENGTH(counts); i++)
    assert_int_equal(cell_size_at(f, neap_alloc_array(f->mutator, f->node_type, counts[i])),
                     sizeof(node));
}

static void sizes_that_overflow_give_null(void **state) {
  fixture *f = *state;
  const neap_type *headed = register_type(f, &(neap_type_info){.size = 64, .element_size = 1});
  grow(f, 0, 100);
  assert_null(neap_alloc_array(f->mutator, f->vector_type, SIZE_MAX / 8 + 1)); /* wraps to 0 */
  assert_null(neap_alloc_array(f->mutator, f->vector_type, SIZE_MAX / 8 + 3));
  assert_null(neap_alloc_array(f->mutator, f->vector_type, SIZE_MAX));
  assert_null(neap_alloc_array(f->mutator, headed, SIZE_MAX - 32));
  /* These overflow only when rounded up, or when counted in blocks. */
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, SIZE_MAX));
  assert_null(neap_alloc_array(f->mutator, f->bytes_type, SIZE_MAX - 20 * KIB));
  for (unsigned shift = 46; shift < 64; shift++)
    assert_null(neap_alloc_array(f->mutator, f->bytes_type, ((size_t)1 << shift) + 1));
  assert_null(neap_stack_new(f->mutator, SIZE_MAX / 8));
  assert_null(neap_stack_new(f->mutator, SIZE_MAX));
  grow(f, 0, 100);
  collect_both(f);
  assert_true(list_is_intact(f->roots[0], 200));
}

static void an_object_may_be_many_gib(void **state) {
  skip_if_instrumented();
  fixture *f = *state;
  size_t bytes = 5 * GIB + 3;
  for (size_t round = 0; round < 3; round++) { /* the limit has room for only one at a time */
    char *giant = new_bytes(f, bytes);
    assert_int_equal(giant[0] | giant[4 * GIB] | giant[bytes - 1], 0);
    giant[0] = giant[4 * GIB] = giant[bytes - 1] = 7;
    f->roots[0] = &giant[bytes - 1];
    collect_both(f);
    assert_int_equal(giant[0] + giant[4 * GIB] + giant[bytes - 1], 21);
    assert_at_least(stats_of(f).live_bytes, bytes);
    assert_at_least(cell_size_at(f, &giant[4 * GIB]), bytes);
    f->roots[0] = NULL;
  }
  assert_at_most(resident_bytes(), GIB); /* untouched pages cost nothing */
  collect(f, NEAP_REDUCE);
  assert_int_equal(stats_of(f).committed_bytes, 0);
}

static void slots_past_4_gib_are_traced(void **state) {
  skip_if_instrumented();
  fixture *f = *state;
  size_t element = 8 * MIB;
  size_t count = 4 * GIB / element + 2;
  const neap_type *sparse =
      register_type(f, &(neap_type_info){.element_size = element, .element_refs = 1});
  char *giant = f->roots[0] = neap_alloc_array(f->mutator, sparse, count);
  assert_non_null(giant);
  collect(f, NEAP_FULL);
  store_mortal(f, giant + (count - 1) * element, 0);
  collect_both(f);
  assert_alive(f, 0);
}

static void freed_neighbours_join_to_hold_a_larger_object(void **state) {
  fixture *f = *state;
  for (size_t bytes = 20 * KIB; bytes < 24 * MIB; bytes = bytes * 3 / 2)
    for (size_t total = 0; total < 40 * MIB; total += bytes)
      f->roots[0] = new_bytes(f, bytes);
  AWAIT_STAT(f, committed_bytes, 0, 64 * MIB); /* the pool is trimmed in the background */
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(every_size_is_aligned_zeroed_and_apart, ""),
      WITH(every_size_is_aligned_zeroed_and_apart, "verify=on"),
      EVERY_MODE(cells_between_survivors_come_back_zeroed),
      WITH(empty_objects_have_identities, ""),
      WITH(a_count_adds_nothing_without_elements, ""),
      BOTH_WAYS(sizes_that_overflow_give_null, ""),
      BOTH_WAYS(an_object_may_be_many_gib, "heap-limit=8G"),
      WITH(slots_past_4_gib_are_traced, "heap-limit=8G"),
      BOTH_WAYS(freed_neighbours_join_to_hold_a_larger_object, "heap-limit=64M"),
  };
  return RUN_SUITE(tests, argc, argv);
}
