/* Arrays of awkward shapes are resized at random beside collections, and compared with a copy. */
#include "tests/support/waiting.h"
#include "tsan/support/random.h"

#include <stdlib.h>
#include <string.h>

enum { SEED = 14, TURNS = 700, WRITES = 6, MOST_BYTES = 700000, ANCHOR = ROOTS - 1 };

typedef struct {
  _Atomic size_t with_contents, emptied;
} destructions;

/* A living array's first byte is never zero. */
static void count_destruction(void *object, void *data) {
  destructions *counts = data;
  ++*(*(const uint8_t *)object ? &counts->with_contents : &counts->emptied);
}

static const neap_type_info shapes[] = {
    {.name = "bytes", .size = 1, .element_size = 1},
    {.name = "triples", .size = 5, .element_size = 3},
    {.name = "raw", .size = 1, .element_size = 7, .no_zeroing = true},
    {.name = "aligned", .size = 3, .element_size = 100, .alignment = 256},
    {.name = "owner", .size = 12, .element_size = 4, .destroy = count_destruction},
    {.name = "slots", .size = 8, .element_size = 8, .element_refs = 1},
    {.name = "entries", .size = 24, .element_size = 40, .element_refs = 1},
    {.name = "weak", .size = 8, .element_size = 8, .element_weak_refs = 1},
    {.name = "late", .size = 16, .element_size = 24, .element_late_weak_refs = 1},
};

/* One array of each shape, in the root of the same index. */
typedef struct {
  fixture *f;
  const neap_type_info *shape;
  void **root;
  uint8_t *expected;
  size_t capacity, moves, extensions;
} model;

static size_t bytes_for(const model *array, size_t count) {
  return array->shape->size + count * array->shape->element_size;
}

/* Sizes cluster at the edges of cells, blocks and the largest size class. */
static size_t awkward_count(const model *array, uint64_t *random) {
  static const size_t edges[] = {16, 256, 8 * KIB, 32 * KIB, 240 * KIB, 256 * KIB, 512 * KIB};
  size_t each = array->shape->element_size;
  size_t near[] = {array->capacity, array->capacity / 2, array->capacity * 3 / 2,
                   edges[random_below(random, LENGTH(edges))] / each,
                   random_below(random, (size_t)1 << random_below(random, 20)) / each};
  size_t count = near[random_below(random, LENGTH(near))] + random_below(random, 5);
  return (count < 2 ? 0 : count - 2) % (MOST_BYTES / each);
}

/* A strong slot gets the only reference to a node whose id is the slot's index. */
static void write_element(model *array, size_t index, uint64_t *random) {
  fixture *f = array->f;
  const neap_type_info *shape = array->shape;
  size_t offset = bytes_for(array, index);
  uint8_t *element = (uint8_t *)*array->root + offset;
  size_t slot_bytes =
      shape->element_refs || shape->element_weak_refs || shape->element_late_weak_refs ? 8 : 0;
  if (slot_bytes) {
    void *target = shape->element_refs ? new_node(f, index) : f->roots[ANCHOR];
    neap_store(f->mutator, element, target);
    memcpy(array->expected + offset, &target, slot_bytes);
  }
  int byte = (int)(1 + random_below(random, 255));
  memset(element + slot_bytes, byte, shape->element_size - slot_bytes);
  memset(array->expected + offset + slot_bytes, byte, shape->element_size - slot_bytes);
}

static void assert_as_expected(const model *array) {
  assert_true(memcmp(*array->root, array->expected, bytes_for(array, array->capacity)) == 0);
  for (size_t index = 0; array->shape->element_refs && index < array->capacity; index++) {
    const node *target = neap_load((uint8_t *)*array->root + bytes_for(array, index));
    if (target)
      assert_true(node_is(target, index));
  }
}

static void resize(model *array, size_t count) {
  neap_mutator *mutator = array->f->mutator;
  void *old = *array->root;
  size_t old_capacity = array->capacity;
  uint8_t *resized = *array->root = neap_resize(mutator, old, count);
  assert_non_null(resized);
  array->capacity = neap_capacity(mutator, resized);
  assert_at_least(array->capacity, count);
  assert_true(resized == old || all_bytes_are(old, bytes_for(array, old_capacity), 0));
  assert_true(resized == old || count > old_capacity || array->capacity < old_capacity);
  array->moves += resized != old;
  array->extensions += resized == old && array->capacity > old_capacity;

  size_t kept = bytes_for(array, count < old_capacity ? count : old_capacity);
  size_t rest = bytes_for(array, array->capacity) - kept;
  memset(array->expected + kept, 0, rest);
  if (array->shape->no_zeroing)
    memset(resized + kept, 0, rest);
}

static model start_model(fixture *f, size_t index, destructions *counts) {
  neap_type_info info = shapes[index];
  info.data = counts;
  model array = {f, &shapes[index], &f->roots[index], calloc(2, MOST_BYTES), 0, 0, 0};
  assert_non_null(array.expected);
  *array.root = neap_alloc(f->mutator, register_type(f, &info));
  array.capacity = neap_capacity(f->mutator, *array.root);
  memset(array.expected, 0x5a, info.size);
  memcpy(*array.root, array.expected, bytes_for(&array, array.capacity));
  return array;
}

static void take_turn(model *array, uint64_t *random) {
  if (one_in(random, 12))
    request_collection(array->f, one_in(random, 3) ? NEAP_FULL : NEAP_EDEN);
  if (one_in(random, 100))
    collect(array->f, NEAP_REDUCE);
  resize(array, awkward_count(array, random));
  assert_as_expected(array);
  for (size_t i = 0; i < WRITES && array->capacity > 0; i++)
    write_element(array, i ? random_below(random, array->capacity) : array->capacity - 1, random);
}

static void arrays_match_their_models_and_the_accounts_add_up(void **state) {
  fixture *f = *state;
  static destructions counts; /* it outlives the heap even if the test fails */
  counts.with_contents = counts.emptied = 0;
  print_message("seed %d\n", SEED);
  uint64_t random = SEED;
  model arrays[LENGTH(shapes)];
  f->roots[ANCHOR] = new_node(f, 0);
  for (size_t i = 0; i < LENGTH(shapes); i++)
    arrays[i] = start_model(f, i, &counts);
  for (size_t turn = 0; turn < TURNS; turn++)
    take_turn(&arrays[random_below(&random, LENGTH(arrays))], &random);

  collect_both(f);
  assert_int_equal(counts.with_contents, 0);
  size_t extensions = 0;
  for (size_t i = 0; i < LENGTH(arrays); i++) {
    assert_as_expected(&arrays[i]);
    assert_true(!shapes[i].destroy || counts.emptied == arrays[i].moves);
    extensions += arrays[i].extensions;
    free(arrays[i].expected);
  }
  assert_at_least(extensions, 1);
  memset(f->roots, 0, sizeof f->roots);
  collect(f, NEAP_REDUCE);
  neap_stats stats = stats_of(f);
  assert_int_equal(counts.with_contents, 1);
  assert_int_equal(stats.live_bytes, 0);
  assert_int_equal(stats.freed_bytes, stats.allocated_bytes);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(arrays_match_their_models_and_the_accounts_add_up),
      CONFIGURED(arrays_match_their_models_and_the_accounts_add_up, "no_barriers",
                 .no_barriers = true, .precise_stacks = true),
  };
  return RUN_SUITE(tests, argc, argv);
}
