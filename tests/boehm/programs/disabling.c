/* Between GC_disable and GC_enable nothing dies, whatever a collection had done by then. */
#include "tests/boehm/support/client.h"

#include <string.h>

enum { HIDDEN = 64 };

static void disabling_nests(void) {
  GC_disable();
  GC_disable();
  GC_word before = GC_get_gc_no();
  item *slots[WATCHED];
  const watch *group = fill(slots, WATCHED);
  explicit_bzero(slots, sizeof slots);
  GC_enable();
  CHECK(GC_is_disabled() && all_live(group) && GC_get_gc_no() == before);
  GC_enable();
  CHECK(!GC_is_disabled() && most_die(group) && GC_get_gc_no() > before);
}

static item **new_slots(void) {
  item **slots = GC_MALLOC(HIDDEN * sizeof(item *));
  CHECK(slots);
  for (size_t i = 0; i < HIDDEN; i++)
    slots[i] = new_item(i);
  return slots;
}

/* Hides the only references to old items and to new ones, for as long as that garbage takes. */
static void hide_awhile(item **slots, size_t garbage) {
  volatile GC_hidden_pointer hidden[HIDDEN];
  GC_disable();
  GC_word before = GC_get_gc_no();
  for (size_t i = 0; i < HIDDEN; i++) {
    CHECK(is_item(slots[i], i));
    hidden[i] = GC_HIDE_POINTER(i % 2 ? slots[i] : new_item(i));
    slots[i] = NULL;
  }
  while (garbage-- > 0)
    make_garbage();
  for (size_t i = 0; i < HIDDEN; i++)
    slots[i] = GC_REVEAL_POINTER(hidden[i]);
  CHECK(GC_get_gc_no() == before);
  GC_enable();
}

/* The spells are short and uneven, so that some begin in each phase of a cycle. */
static void *hide_through_collections(void *unused) {
  item **slots = new_slots();
  GC_word end = GC_get_gc_no() + 4;
  for (size_t step = 0; GC_get_gc_no() < end; step++) {
    hide_awhile(slots, step % 7);
    for (size_t i = 0; i <= step % 5; i++)
      make_garbage();
  }
  return unused;
}

static void hidden_pointers_are_safe_at_any_moment(void) {
  hide_through_collections(NULL);
}

/* It has to offer the chance, since a pointer may stay hidden up to the next one. */
static void a_program_that_is_nearly_always_disabled_stays_bounded(void) {
  item **slots = new_slots();
  for (size_t end = GC_get_total_bytes() + 192 * MIB; GC_get_total_bytes() < end;) {
    hide_awhile(slots, 20);
    GC_collect_a_little();
    CHECK(GC_get_heap_size() < 96 * MIB);
  }
}

static void threads_may_disable_at_once(void) {
  pthread_t other = start_thread(hide_through_collections, NULL);
  hide_through_collections(NULL);
  join_thread(other);
  CHECK(!GC_is_disabled());
}

int main(void) {
  GC_INIT();
  RUN(disabling_nests);
  keep_ballast();
  RUN(hidden_pointers_are_safe_at_any_moment);
  RUN(a_program_that_is_nearly_always_disabled_stays_bounded);
  RUN(threads_may_disable_at_once);
}
