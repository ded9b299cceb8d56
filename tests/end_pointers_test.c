/* A word of a native stack keeps an array by pointing just past it, and keeps little else that way.
 *
 * Threads' stacks are not scanned here, since a stale word could keep an object by accident. The
 * word under test is all that a coroutine's stack holds. tests/optimiser uses a thread's own. */
#include "runtime/heap/heap.h"
#include "runtime/heap/objects.h"
#include "tests/support/fixture.h"

#define BOX_MASK UINT64_C(0xffff000000000000)
#define BOX_TAG UINT64_C(0xfffc000000000000)

enum { OBJECT_ROOT, WEAK_ROOT, COROUTINE_ROOT };

static neap_coroutine *coroutine_holding(fixture *f, uint64_t word) {
  static uint64_t stack[1];
  neap_coroutine *coroutine = neap_coroutine_new(f->mutator, stack, sizeof stack, NULL, NULL);
  assert_non_null(coroutine);
  stack[0] = word;
  coroutine->stack.native.pointer = coroutine->stack.native.low;
  return coroutine;
}

/* Whether a new object survives an eden and a full collection with only `word` on a stack. */
static bool is_kept_by(fixture *f, void *object, uint64_t word) {
  assert_non_null(object);
  f->roots[OBJECT_ROOT] = object;
  f->roots[WEAK_ROOT] = neap_weak_new(f->mutator, object);
  f->roots[COROUTINE_ROOT] = coroutine_holding(f, word);
  f->roots[OBJECT_ROOT] = NULL;
  collect_both(f);
  f->roots[COROUTINE_ROOT] = NULL;
  return neap_weak_get(f->mutator, f->roots[WEAK_ROOT]) == object;
}

static bool is_kept_from(fixture *f, void *object, size_t distance) {
  return is_kept_by(f, object, (uintptr_t)object + distance);
}

static bool fixed_is_kept_from(fixture *f, size_t size, uint64_t refs, size_t distance) {
  const neap_type *type = register_type(f, &(neap_type_info){.size = size, .refs = refs});
  return is_kept_from(f, neap_alloc(f->mutator, type), distance);
}

static void an_array_is_kept_by_its_end(void **state) {
  fixture *f = *state;
  const size_t sizes[] = {16,       24,       48,       256,       1000,      1024,   16 * KIB,
                          20 * KIB, 32 * KIB, 64 * KIB, 224 * KIB, 256 * KIB, 4 * MIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    assert_true(is_kept_from(f, new_bytes(f, sizes[i]), sizes[i]));
    assert_true(is_kept_from(f, new_vector(f, sizes[i] / 8), sizes[i]));
  }
}

static void so_is_the_last_of_a_block(void **state) {
  fixture *f = *state;
  char *array;
  do
    array = new_bytes(f, 64);
  while ((uintptr_t)(array + 64) % NP_BLOCK_SIZE != 0);
  assert_true(is_kept_from(f, array, 64));
}

static void no_other_word_outside_it_keeps_an_array(void **state) {
  fixture *f = *state;
  const size_t distances[] = {65, 72, 80, (size_t)-1, (size_t)-16};
  for (size_t i = 0; i < LENGTH(distances); i++)
    assert_false(is_kept_from(f, new_bytes(f, 64), distances[i]));
}

static void an_end_in_a_slot_or_a_root_keeps_nothing(void **state) {
  fixture *f = *state;
  void **holder = f->roots[ROOTS - 1] = new_vector(f, 1);
  char *array = new_bytes(f, 64);
  neap_store(f->mutator, holder, array + 64);
  f->roots[ROOTS - 2] = array + 64;
  assert_false(is_kept_by(f, array, 0));
}

static void a_fixed_object_that_may_end_in_an_array_is_kept(void **state) {
  fixture *f = *state;
  assert_true(fixed_is_kept_from(f, 16, 0, 16));
  assert_true(fixed_is_kept_from(f, 80, 1, 80));
  assert_true(fixed_is_kept_from(f, 32 * KIB, 1, 32 * KIB));
}

static void other_fixed_objects_are_not(void **state) {
  fixture *f = *state;
  assert_false(fixed_is_kept_from(f, 16, 1, 16));
  assert_false(fixed_is_kept_from(f, 64, 1, 64));
  assert_false(fixed_is_kept_from(f, 72, 0, 80));
  neap_ephemeron *ephemeron = neap_ephemeron_new(f->mutator, NULL, NULL);
  assert_false(is_kept_from(f, ephemeron, cell_size_at(f, ephemeron)));
}

static void a_reused_block_follows_its_new_type(void **state) {
  fixture *f = *state;
  enum { BYTES = 224 * KIB };
  /* Makes the blocks that is_kept_by needs, so that only the nodes take new ones. */
  assert_false(is_kept_by(f, new_bytes(f, 16), 0));
  f->roots[ROOTS - 1] = coroutine_holding(f, 0);
  uintptr_t array = (uintptr_t)new_bytes(f, BYTES);
  collect(f, NEAP_REDUCE);
  node *reuser;
  do
    reuser = new_node(f, 0);
  while ((uintptr_t)reuser < array);
  assert_at_most((uintptr_t)reuser - array, BYTES - 1);
  assert_false(is_kept_from(f, reuser, sizeof(node)));
}

static void a_big_array_does_not_keep_the_one_before_it(void **state) {
  fixture *f = *state;
  const size_t sizes[] = {30 * KIB, 256 * KIB - 8, 256 * KIB, 4 * MIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    char *first = new_bytes(f, sizes[i]);
    size_t head = np_block_of(np_offset_of(&f->heap->space, first));
    size_t to_next_object = np_block_span(&f->heap->space.blocks[head]) * NP_BLOCK_SIZE;
    assert_int_equal(cell_size_at(f, first), np_round_up(sizes[i], NP_GRANULE));
    assert_false(is_kept_from(f, first, to_next_object));
  }
}

static void an_array_as_large_as_the_limit_still_fits(void **state) {
  fixture *f = *state;
  size_t limit = stats_of(f).limit_bytes;
  assert_int_equal(cell_size_at(f, new_bytes(f, limit)), limit);
}

static void so_does_one_that_takes_all_the_room_and_its_end_keeps_it(void **state) {
  fixture *f = *state;
  f->roots[WEAK_ROOT] = neap_weak_new(f->mutator, NULL);
  f->roots[COROUTINE_ROOT] = coroutine_holding(f, 0);
  size_t room = stats_of(f).limit_bytes - (size_t)2 * NP_BLOCK_SIZE;
  assert_true(is_kept_from(f, new_bytes(f, room), room));
}

static void a_tagged_end_is_decoded_first(void **state) {
  fixture *f = *state;
  char *array = new_bytes(f, 64);
  assert_true(is_kept_by(f, array, BOX_TAG | (uintptr_t)(array + 64)));
  assert_true(is_kept_from(f, new_bytes(f, 128), 128));
  array = new_bytes(f, 256);
  assert_false(is_kept_by(f, array, BOX_MASK | (uintptr_t)(array + 256)));
}

typedef struct {
  neap_visitor visitor;
  size_t count, last;
} recorder;

static void record(neap_visitor *visitor, size_t offset) {
  recorder *seen = (recorder *)visitor;
  seen->count++;
  seen->last = offset;
}

static recorder visit_stack_of(const np_decoder *decoder, uint64_t word) {
  recorder seen = {.visitor = {.decoder = decoder, .found = record}};
  const char *low = (const char *)&word;
  np_visit_native_stack(&seen.visitor,
                        &(np_native_stack){.low = low, .high = low + sizeof word, .pointer = low},
                        0, SIZE_MAX);
  return seen;
}

static void only_offsets_inside_the_heap_are_visited(void **state) {
  (void)state;
  const _Atomic bool kept_by_end[] = {true, true, true};
  const np_decoder decoder = {.address_mask = UINT64_MAX,
                              .base = GIB,
                              .extent = (size_t)2 * NP_BLOCK_SIZE,
                              .kept_by_end = kept_by_end};
  recorder at_start = visit_stack_of(&decoder, decoder.base);
  assert_int_equal(at_start.count, 1);
  assert_int_equal(at_start.last, 0);
  recorder at_end = visit_stack_of(&decoder, decoder.base + decoder.extent);
  assert_int_equal(at_end.count, 1);
  assert_int_equal(at_end.last, decoder.extent - NP_GRANULE);
  assert_int_equal(visit_stack_of(&decoder, decoder.base + decoder.extent + NP_GRANULE).count, 0);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(an_array_is_kept_by_its_end),
      WITH(so_is_the_last_of_a_block, ""),
      WITH(no_other_word_outside_it_keeps_an_array, ""),
      WITH(an_end_in_a_slot_or_a_root_keeps_nothing, ""),
      WITH(a_fixed_object_that_may_end_in_an_array_is_kept, ""),
      WITH(other_fixed_objects_are_not, ""),
      WITH(a_reused_block_follows_its_new_type, "concurrent=off"),
      WITH(a_big_array_does_not_keep_the_one_before_it, ""),
      BOTH_WAYS(an_array_as_large_as_the_limit_still_fits, "heap-limit=8M"),
      WITH(so_does_one_that_takes_all_the_room_and_its_end_keeps_it,
           "concurrent=off,heap-limit=8M"),
      CONFIGURED(a_tagged_end_is_decoded_first, "boxed", .precise_stacks = true,
                 .tag_mask = BOX_MASK, .tag_value = BOX_TAG, .address_mask = ~BOX_MASK),
      cmocka_unit_test(only_offsets_inside_the_heap_are_visited),
  };
  return RUN_SUITE(tests, argc, argv);
}
