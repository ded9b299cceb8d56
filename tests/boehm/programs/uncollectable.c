/* Objects that live until they are freed, with no reference to them. */
#include "tests/boehm/support/client.h"

#include <string.h>

#define BYTES (WATCHED * sizeof(item *))

static volatile GC_hidden_pointer hidden;

__attribute__((noinline)) static watch *hide_filled(void *(*allocate)(size_t)) {
  item **slots = allocate(BYTES);
  CHECK(slots);
  hidden = GC_HIDE_POINTER(slots);
  return fill(slots, WATCHED);
}

static void it_is_a_root_until_it_is_freed(void) {
  const watch *group = hide_filled(GC_malloc_uncollectable);
  CHECK(all_live(group));
  GC_FREE(GC_REVEAL_POINTER(hidden));
  CHECK(most_die(group));
}

static void an_atomic_one_keeps_nothing(void) {
  CHECK(most_die(hide_filled(GC_malloc_atomic_uncollectable)));
}

static void neither_sort_is_reclaimed(void) {
  static GC_hidden_pointer objects[WATCHED];
  watch *group = new_watch();
  for (size_t i = 0; i < WATCHED; i++) {
    void *object = i % 2 ? GC_MALLOC_UNCOLLECTABLE(64) : GC_MALLOC_ATOMIC_UNCOLLECTABLE(64);
    objects[i] = GC_HIDE_POINTER(memset(watched(group, object), 'u', 64));
  }
  CHECK(all_live(group));
  for (size_t i = 0; i < WATCHED; i++)
    CHECK(is_filled(GC_REVEAL_POINTER(objects[i]), 'u', 64));
}

__attribute__((noinline)) static void enlarge(void) {
  hidden = GC_HIDE_POINTER(GC_REALLOC(GC_REVEAL_POINTER(hidden), 20 * BYTES));
}

static void it_stays_uncollectable_when_resized(void) {
  const watch *group = hide_filled(GC_malloc_uncollectable);
  enlarge();
  CHECK(all_live(group));
}

static void they_may_come_and_go_during_marking(void) {
  static GC_hidden_pointer holders[1000];
  keep_ballast();
  size_t step = 0;
  for (GC_word end = GC_get_gc_no() + 3; GC_get_gc_no() < end; make_garbage())
    for (size_t last = step + 16; step < last; step++) {
      size_t i = step % COUNT(holders);
      item *old = holders[i] ? GC_REVEAL_POINTER(holders[i]) : NULL;
      item *holder = GC_NEW_UNCOLLECTABLE(item);
      CHECK(holder && !holder->next);
      holder->next = old ? old->next : new_item(i);
      CHECK(is_item(holder->next, i));
      holders[i] = GC_HIDE_POINTER(holder);
      GC_FREE(old);
    }
}

int main(void) {
  GC_INIT();
  RUN(it_is_a_root_until_it_is_freed);
  RUN(an_atomic_one_keeps_nothing);
  RUN(neither_sort_is_reclaimed);
  RUN(it_stays_uncollectable_when_resized);
  RUN(they_may_come_and_go_during_marking);
}
