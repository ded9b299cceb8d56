/* One kind of slot: any word may be in one, and keeps alive whatever it points into. */
#include "tests/support/fixture.h"
#include "tsan/support/random.h"

#define BOX UINT64_C(0xfffc000000000000)
#define INTEGER_BOX UINT64_C(0x7ffd000000000000)
#define TAG_BITS UINT64_C(0xffff000000000000)
#define NAN_BOXING .tag_mask = TAG_BITS, .tag_value = BOX, .address_mask = ~TAG_BITS

static void *with_bits(const void *pointer, uint64_t bits) {
  return (void *)((uintptr_t)pointer | bits);
}

/* Leaves the only references to mortals 0 to 4, with `bits` set, in every kind of slot. */
static void check_every_holder(fixture *f, uint64_t bits, bool keeps) {
  void **old = f->roots[0] = new_vector(f, 1);
  neap_stack *stack = f->roots[1] = neap_stack_new(f->mutator, 1);
  collect(f, NEAP_FULL);
  neap_stack_resume(f->mutator, stack);
  uint64_t on_stack = (uintptr_t)with_bits(new_mortal(f, 0), bits);
  *stack->top++ = on_stack;
  neap_stack_suspend(f->mutator, stack);
  f->roots[2] = with_bits(new_mortal(f, 1), bits);
  neap_store_word(f->mutator, old, (uintptr_t)with_bits(new_mortal(f, 2), bits));
  void *held = with_bits(new_mortal(f, 3), bits);
  neap_handle *handle = neap_handle_new(f->mutator, held);
  f->roots[3] = neap_ephemeron_new(f->mutator, held, with_bits(new_mortal(f, 4), bits));
  collect_both(f);
  assert_int_equal(deaths_among(f, 0, 5), keeps ? 0 : 5);
  assert_ptr_equal(neap_handle_get(handle), held);
  assert_ptr_equal(neap_ephemeron_key(f->mutator, f->roots[3]), held);
}

static void low_tags_keep_an_object(void **state) {
  check_every_holder(*state, 7, true);
}

static void boxed_words_keep_an_object(void **state) {
  check_every_holder(*state, BOX, true);
}

static void unboxed_pointers_still_keep_an_object(void **state) {
  check_every_holder(*state, 0, true);
}

static void another_tag_keeps_nothing(void **state) {
  check_every_holder(*state, INTEGER_BOX, false);
}

static void tagged_words_come_back_unchanged_from_weakness(void **state) {
  fixture *f = *state;
  void *word = f->roots[0] = with_bits(new_mortal(f, 0), BOX | 3);
  neap_weak *weak = f->roots[1] = neap_weak_new(f->mutator, word);
  assert_true(neap_finalizer_add(f->mutator, word));
  collect_both(f);
  assert_ptr_equal(neap_weak_get(f->mutator, weak), word);
  assert_null(neap_finalizer_next(f->mutator));
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_null(neap_weak_get(f->mutator, weak));
  assert_ptr_equal(neap_finalizer_next(f->mutator), word);
  assert_alive(f, 0);
}

static void a_boxed_word_on_the_c_stack_keeps_an_object(void **state) {
  fixture *f = *state;
  void *volatile words[100];
  for (size_t id = 0; id < LENGTH(words); id++)
    words[id] = with_bits(new_mortal(f, id), BOX);
  collect_both(f);
  assert_int_equal(f->deaths, 0);
  neap_keep_alive(words[0]);
}

static void any_byte_keeps_its_object_and_no_neighbour(void **state) {
  fixture *f = *state;
  static const size_t sizes[] = {16, 48, 112, 1000, 5000, 16 * KIB, 16 * KIB + 1, 100 * KIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    const neap_type *type = register_type(f, &(neap_type_info){.size = sizes[i]});
    const size_t offsets[] = {0, 1, sizes[i] / 2, sizes[i] - 1};
    size_t count = 3 + 64 * KIB / sizes[i];
    void **weak = f->roots[0] = new_vector(f, count);
    void **strong = f->roots[1] = new_vector(f, count);
    for (size_t j = 0; j < count; j++) {
      char *object = neap_alloc(f->mutator, type);
      if (j % 3 == 1)
        neap_store(f->mutator, &strong[j], object + offsets[j / 3 % LENGTH(offsets)]);
      neap_store(f->mutator, &weak[j], neap_weak_new(f->mutator, object));
    }
    collect_both(f);
    for (size_t j = 0; j < count; j++)
      assert_int_equal(neap_weak_get(f->mutator, weak[j]) != NULL, j % 3 == 1);
  }
}

/* Free cells, the ends of blocks, retired blocks, side tables and plain nonsense. */
static uint64_t wild_word(uint64_t *random, const void *near) {
  unsigned spread = 4 + (unsigned)random_below(random, 60);
  return (uintptr_t)near + (random_bits(random) >> (64 - spread)) - (UINT64_C(1) << spread) / 4;
}

static void no_word_can_corrupt_the_heap(void **state) {
  fixture *f = *state;
  uint64_t random = 20;
  enum { SLOTS = 4096, ROUNDS = 40 };
  void **noise = f->roots[0] = new_vector(f, SLOTS);
  for (size_t round = 0; round < ROUNDS; round++) {
    for (size_t i = 0; i < SLOTS; i++) {
      void *near = new_bytes(f, one_in(&random, 500) ? 100 * KIB : random_below(&random, 200));
      neap_store_word(f->mutator, &noise[i], wild_word(&random, near));
    }
    f->roots[2] = (void *)(uintptr_t)wild_word(&random, noise);
    grow(f, 1, 100);
    collect(f, (neap_collection)(round % 3));
  }
  assert_true(list_is_intact(f->roots[1], ROUNDS * 100));
  f->roots[0] = f->roots[1] = f->roots[2] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).live_bytes, 0);
}

static void a_stale_word_revives_nothing(void **state) {
  fixture *f = *state;
  grow(f, 0, 1);
  node *dead = new_node(f, 1);
  collect(f, NEAP_FULL);
  f->roots[1] = dead;
  collect_both(f);
  assert_int_equal(stats_of(f).live_bytes, sizeof(node));
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      EVERY_MODE(low_tags_keep_an_object),
      CONFIGURED(boxed_words_keep_an_object, "boxing", NAN_BOXING, .precise_stacks = true),
      CONFIGURED(boxed_words_keep_an_object, "boxing verify=on", NAN_BOXING, .precise_stacks = true,
                 .options = "verify=on"),
      CONFIGURED(unboxed_pointers_still_keep_an_object, "boxing", NAN_BOXING,
                 .precise_stacks = true),
      CONFIGURED(another_tag_keeps_nothing, "boxing", NAN_BOXING, .precise_stacks = true),
      CONFIGURED(tagged_words_come_back_unchanged_from_weakness, "boxing", NAN_BOXING,
                 .precise_stacks = true),
      CONFIGURED(a_boxed_word_on_the_c_stack_keeps_an_object, "boxing", NAN_BOXING),
      BOTH_WAYS(any_byte_keeps_its_object_and_no_neighbour, ""),
      EVERY_MODE(no_word_can_corrupt_the_heap),
      BOTH_WAYS(a_stale_word_revives_nothing, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
