/* In a typed object the words that the bitmap names keep objects, and no others do. */
#include "tests/boehm/support/client.h"

#include <gc/gc_typed.h>

enum { MOST_WORDS = 200, STRIDE = 3 };

/* The pattern is counted from the end, so the last word is always in it. */
static bool is_reference(size_t word, size_t words) {
  return (words - 1 - word) % STRIDE == 0;
}

static item **new_typed(size_t words) {
  GC_word bitmap[MOST_WORDS / GC_WORDSZ + 1] = {0};
  for (size_t word = 0; word < words; word++)
    if (is_reference(word, words))
      GC_set_bit(bitmap, word);
  item **object =
      GC_malloc_explicitly_typed(words * sizeof(item *), GC_make_descriptor(bitmap, words));
  CHECK(object && is_filled(object, 0, words * sizeof(item *)));
  return object;
}

static void check_layout(size_t words) {
  static item **volatile objects[MOST_WORDS];
  watch *kept = new_watch();
  watch *ignored = new_watch();
  for (size_t i = 0; i < MOST_WORDS / words; i++) {
    objects[i] = new_typed(words);
    for (size_t word = 0; word < words; word++)
      objects[i][word] = watched(is_reference(word, words) ? kept : ignored, new_item(word));
  }
  CHECK(all_live(kept));
  CHECK(most_die(ignored));
}

/* A descriptor has room for 62 bits. */
static void short_bitmaps(void) {
  check_layout(2);
  check_layout(9);
  check_layout(62);
}

static void long_bitmaps(void) {
  check_layout(63);
  check_layout(64);
  check_layout(65);
  check_layout(MOST_WORDS);
}

static void an_empty_bitmap_keeps_nothing(void) {
  GC_word bitmap[WATCHED / GC_WORDSZ + 1] = {0};
  item **object =
      GC_malloc_explicitly_typed(WATCHED * sizeof(item *), GC_make_descriptor(bitmap, WATCHED));
  CHECK(most_die(fill(object, WATCHED)));
  GC_reachable_here(object);
}

static void a_typed_object_may_change_during_marking(void) {
  enum { SLOTS = 60 };
  keep_ballast();
  juggle(new_typed(STRIDE * (SLOTS - 1) + 1), SLOTS, STRIDE);
}

int main(void) {
  GC_INIT();
  RUN(short_bitmaps);
  RUN(long_bitmaps);
  RUN(an_empty_bitmap_keeps_nothing);
  RUN(a_typed_object_may_change_during_marking);
}
