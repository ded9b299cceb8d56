/* Registering types: which layouts are refused, and that exactly the named words are slots. */
#include "tests/support/waiting.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void destroy_nothing(void *object, void *data) {
  (void)object, (void)data;
}

static void trace_nothing(void *object, neap_visitor *visitor, void *data) {
  (void)object, (void)visitor, (void)data;
}

static void bad_layouts_are_refused_with_the_reason(void **state) {
  fixture *f = *state;
  static const uint64_t map[] = {1};
  static const neap_field outside = {"outside", 16};
  static const neap_field nameless = {NULL, 0};
  static const struct {
    neap_type_info info;
    const char *reason;
  } cases[] = {
      {{.size = 16, .refs = 4}, "does not fit in size"},
      {{.size = 12, .refs = 2}, "does not fit in size"},
      {{.size = 0, .weak_refs = 1}, "does not fit in size"},
      {{.element_refs = 1}, "does not fit in element_size"},
      {{.element_size = 8, .element_weak_refs = 2}, "does not fit in element_size"},
      {{.size = 4, .element_size = 8, .element_refs = 1}, "multiples of 8"},
      {{.element_size = 12, .element_refs = 1}, "multiples of 8"},
      {{.size = 8, .refs = 1, .weak_refs = 1}, "both strong and weak"},
      {{.element_size = 8, .element_refs_map = map, .element_weak_refs = 1}, "strong and weak"},
      {{.size = 8, .refs = 1, .refs_map = map}, "not both"},
      {{.size = SIZE_MAX}, "size"},
      {{.element_size = SIZE_MAX}, "element_size"},
      {{.size = GIB, .refs_map = map}, "refs_map"},
      {{.element_size = GIB, .element_refs = 1}, "element_size"},
      {{.size = 8, .trace = trace_nothing}, "no_barriers"},
      {{.size = 8, .refs = 1, .no_zeroing = true}, "no_zeroing"},
      {{.size = 8, .destroy = destroy_nothing, .no_zeroing = true}, "no_zeroing"},
      {{.size = 16, .fields = &outside, .field_count = 1}, "fields"},
      {{.size = 16, .fields = &nameless, .field_count = 1}, "fields"},
      {{.size = 16, .field_count = 1}, "fields"},
      {{.size = 8, .late_weak_refs = 2}, "late_weak_refs names"},
      {{.element_size = 8, .element_late_weak_refs = 2}, "element_late_weak_refs names"},
      {{.element_size = 12, .element_late_weak_refs = 1}, "multiples of 8"},
      {{.size = 8, .refs = 1, .late_weak_refs = 1}, "both strong and weak"},
      {{.size = 8, .weak_refs = 1, .late_weak_refs = 1}, "both weak and late"},
      {{.element_size = 8, .element_weak_refs = 1, .element_late_weak_refs = 1}, "weak and late"},
      {{.size = 8, .late_weak_refs = 1, .no_zeroing = true}, "no_zeroing"},
      {{.alignment = 3}, "power of two"},
      {{.alignment = 48}, "power of two"},
      {{.alignment = 8192}, "at most 4096"},
      {{.alignment = SIZE_MAX}, "alignment"},
  };
  for (size_t i = 0; i < LENGTH(cases); i++) {
    neap_type_info info = cases[i].info;
    info.name = "Widget";
    neap_error error = {0};
    assert_null(neap_type_register(f->heap, &info, &error));
    assert_int_equal(error.code, EINVAL);
    assert_contains(error.message, "\"Widget\"");
    assert_contains(error.message, cases[i].reason);
    assert_null(neap_type_register(f->heap, &info, NULL));
  }
  assert_null(neap_type_register(f->heap, NULL, NULL));
  grow(f, 0, 10);
  collect_both(f);
  assert_true(list_is_intact(f->roots[0], 10));
}

static bool bit_of(uint64_t mask, const uint64_t *map, size_t word) {
  return map ? map[word / 64] >> word % 64 & 1 : word < 64 && mask >> word & 1;
}

static bool is_slot(const neap_type_info *info, size_t word) {
  if (word < info->size / 8)
    return bit_of(info->refs, info->refs_map, word);
  size_t within = (word - info->size / 8) % (info->element_size / 8);
  return bit_of(info->element_refs, info->element_refs_map, within);
}

/* Points every word of an old object at a mortal of its own, and sees which survive. */
static void check_layout(fixture *f, const neap_type_info *info, size_t count) {
  size_t words = (info->size + count * info->element_size) / 8;
  void **object = f->roots[0] = neap_alloc_array(f->mutator, register_type(f, info), count);
  assert_non_null(object);
  collect(f, NEAP_FULL);
  for (size_t word = 0; word < words; word++) {
    f->deaths_of[word] = 0;
    store_mortal(f, &object[word], word);
  }
  for (neap_collection collection = NEAP_EDEN; collection <= NEAP_FULL; collection++) {
    collect(f, collection);
    for (size_t word = 0; word < words; word++)
      if (f->deaths_of[word] != !is_slot(info, word))
        fail_msg("word %zu of %zu died %d times", word, words, f->deaths_of[word]);
  }
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(deaths_among(f, 0, words), words);
}

static void fixed_layouts_are_followed(void **state) {
  typedef struct {
    void *first;
    uint64_t data[62];
    void *last;
  } widest;
  uint64_t ends = NEAP_SLOT(widest, first) | NEAP_SLOT(widest, last);
  assert_int_equal(ends, UINT64_C(1) << 63 | 1);
  check_layout(*state, &(neap_type_info){.size = 8, .refs = 1}, 0);
  check_layout(*state, &(neap_type_info){.size = 40, .refs = 0x15}, 0);
  check_layout(*state, &(neap_type_info){.size = 64}, 0);
  check_layout(*state, &(neap_type_info){.size = sizeof(widest), .refs = ends}, 0);
  check_layout(*state, &(neap_type_info){.size = 2 * KIB, .refs = ends}, 0);
  check_layout(*state, &(neap_type_info){.size = 80 * KIB, .refs = ends}, 0);
}

static void element_layouts_repeat(void **state) {
  static const size_t counts[] = {0, 1, 20, 21, 300, 5000};
  for (size_t i = 0; i < LENGTH(counts); i++) {
    neap_type_info info = {.size = 16, .refs = 2, .element_size = 24, .element_refs = 5};
    check_layout(*state, &info, counts[i]);
    check_layout(*state, &(neap_type_info){.size = 8, .element_size = 8, .element_refs = 1},
                 counts[i]);
    check_layout(*state, &(neap_type_info){.size = 8, .refs = 1, .element_size = 8}, counts[i]);
  }
}

static void maps_describe_more_than_64_words(void **state) {
  uint64_t map[80];
  for (size_t i = 0; i < LENGTH(map); i++)
    map[i] = (i + 1) * UINT64_C(0x9e3779b97f4a7c15);
  check_layout(*state, &(neap_type_info){.size = 65 * 8, .refs_map = map}, 0);
  check_layout(*state, &(neap_type_info){.size = 5000 * 8, .refs_map = map}, 0);
  neap_type_info both = {
      .size = 131 * 8, .refs_map = map, .element_size = 67 * 8, .element_refs_map = map + 7};
  check_layout(*state, &both, 3);
  check_layout(*state, &both, 200);
}

static void copy_name(const neap_cell *cell, void *name) {
  snprintf(name, 16, "%s", cell->type_name);
}

static void registering_copies_the_description(void **state) {
  fixture *f = *state;
  char name[16] = "Closure";
  uint64_t map[] = {0, 2};
  neap_field field = {name, 0};
  const neap_type *type = register_type(
      f, &(neap_type_info){
             .name = name, .size = 66 * 8, .refs_map = map, .fields = &field, .field_count = 1});
  memset(name, 0, sizeof name);
  memset(map, 0, sizeof map);
  void **object = f->roots[0] = neap_alloc(f->mutator, type);
  store_mortal(f, &object[65], 0);
  collect_both(f);
  assert_alive(f, 0);
  assert_true(neap_inspect(f->heap, object, copy_name, name));
  assert_string_equal(name, "Closure");
}

static void an_older_description_leaves_later_fields_at_zero(void **state) {
  fixture *f = *state;
  neap_type_info info;
  size_t older = offsetof(neap_type_info, weak_refs);
  memset(&info, 0xff, sizeof info);
  memset(&info, 0, older);
  info.size = 32;
  info.refs = 1 << 3;
  const neap_type *type = neap_type_register_sized(f->heap, &info, older, NULL);
  assert_non_null(type);
  void **object = f->roots[0] = neap_alloc(f->mutator, type);
  store_mortal(f, &object[3], 0);
  collect_both(f);
  assert_alive(f, 0);
}

static void no_zeroing_objects_keep_what_is_written(void **state) {
  fixture *f = *state;
  const neap_type *raw = register_type(f, &(neap_type_info){.element_size = 1, .no_zeroing = true});
  for (size_t i = 0; i < 3000; i++) {
    size_t root = i % ROOTS;
    size_t bytes = (size_t)8 << root;
    if (f->roots[root])
      assert_true(all_bytes_are(f->roots[root], bytes, (unsigned char)(i - ROOTS)));
    f->roots[root] = neap_alloc_array(f->mutator, raw, bytes);
    memset(f->roots[root], (unsigned char)i, bytes);
    /* Blocks that were never zeroed pass on to a type that must be. */
    assert_true(all_bytes_are(new_bytes(f, bytes), bytes, 0));
  }
  assert_at_least(collections(f), 1);
}

static bool register_and_use(worker *self) {
  void **root = &self->f->roots[self->index];
  for (size_t i = 0; i < 200; i++) {
    neap_type_info info = {.size = sizeof(node) + i * 8, .refs = NEAP_SLOT(node, next)};
    const neap_type *type = neap_type_register(self->f->heap, &info, NULL);
    if (!type || list_grow(self->mutator, type, root, 5) != 5)
      return false;
  }
  return list_is_intact(*root, 1000);
}

static void threads_register_types_during_collections(void **state) {
  worker workers[4];
  workers_start(*state, workers, LENGTH(workers), register_and_use, NULL);
  workers_join(workers, LENGTH(workers));
}

static void assert_aligned_and_zeroed(void *object, size_t alignment, size_t bytes) {
  assert_non_null(object);
  assert_int_equal((uintptr_t)object % (alignment < 16 ? 16 : alignment), 0);
  assert_true(all_bytes_are(object, bytes, 0));
  memset(object, 0xab, bytes); /* a neighbour that overlaps it would not be zeroed */
}

static void objects_and_arrays_have_the_alignment_of_their_type(void **state) {
  fixture *f = *state;
  static const size_t sizes[] = {0, 1, 24, 100, 257, 4095, 4097, 8193, 11000, 33000, 250000};
  for (size_t alignment = 1; alignment <= 4096; alignment *= 2) {
    const neap_type *array_type =
        register_type(f, &(neap_type_info){.size = 3, .element_size = 1, .alignment = alignment});
    f->roots[0] = neap_alloc(f->mutator, array_type);
    for (size_t i = 0; i < LENGTH(sizes); i++) {
      const neap_type *type =
          register_type(f, &(neap_type_info){.size = sizes[i], .alignment = alignment});
      for (size_t cell = 0; cell < 3; cell++) {
        assert_aligned_and_zeroed(neap_alloc(f->mutator, type), alignment, sizes[i]);
        assert_aligned_and_zeroed(neap_alloc_array(f->mutator, array_type, sizes[i]), alignment,
                                  3 + sizes[i]);
      }
      f->roots[0] = neap_resize(f->mutator, f->roots[0], sizes[i]);
      assert_aligned_and_zeroed(f->roots[0], alignment, 0);
    }
    collect(f, NEAP_EDEN);
  }
}

static void aligned_objects_are_traced_and_freed_like_any(void **state) {
  fixture *f = *state;
  for (size_t alignment = 32; alignment <= 4096; alignment *= 2) {
    neap_type_info info = {
        .size = sizeof(node) + 8, .refs = NEAP_SLOT(node, next), .alignment = alignment};
    const neap_type *type = register_type(f, &info);
    assert_int_equal(list_grow(f->mutator, type, &f->roots[0], 300), 300);
    assert_true(make_garbage(f->mutator, type, 300));
    collect_both(f);
    assert_true(list_is_intact(f->roots[0], 300));
    assert_int_equal(stats_of(f).live_bytes, 300 * (alignment < 64 ? 64 : alignment));
    f->roots[0] = NULL;
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(bad_layouts_are_refused_with_the_reason, ""),
      BOTH_WAYS(fixed_layouts_are_followed, "verify=on"),
      BOTH_WAYS(element_layouts_repeat, ""),
      WITH(element_layouts_repeat, "verify=on"),
      BOTH_WAYS(maps_describe_more_than_64_words, "verify=on"),
      WITH(registering_copies_the_description, ""),
      WITH(an_older_description_leaves_later_fields_at_zero, ""),
      BOTH_WAYS(no_zeroing_objects_keep_what_is_written, ""),
      WITH(threads_register_types_during_collections, "continuous=on"),
      BOTH_WAYS(objects_and_arrays_have_the_alignment_of_their_type, ""),
      BOTH_WAYS(aligned_objects_are_traced_and_freed_like_any, "verify=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
