/* Memory that the program names as a root, once or at each collection. */
#include "tests/boehm/support/client.h"

#include <gc/gc_mark.h>
#include <sys/mman.h>

enum { SLOTS = 64 * 1024, STRIDE = 64 };

static item **pushed;
static GC_push_other_roots_proc push_before;

static item **map_slots(void) {
  void *slots = mmap(NULL, SLOTS * sizeof(item *), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(slots != MAP_FAILED);
  return slots;
}

static void other_memory_is_no_root(void) {
  CHECK(most_die(fill(map_slots(), WATCHED)));
}

static void a_range_is_a_root_until_it_is_removed(void) {
  item **slots = map_slots();
  item **others = slots + 2 * WATCHED;
  GC_add_roots(slots, slots + WATCHED);
  GC_add_roots(others, others + WATCHED);
  const watch *removed = fill(slots, WATCHED);
  const watch *kept = fill(others, WATCHED);
  CHECK(all_live(removed));
  GC_remove_roots(slots, slots + WATCHED);
  CHECK(most_die(removed));
  CHECK(all_live(kept));
}

static void a_range_may_change_during_marking(void) {
  item **slots = map_slots();
  GC_add_roots(slots, slots + SLOTS);
  juggle(slots, SLOTS / STRIDE, STRIDE);
  GC_remove_roots(slots, slots + SLOTS);
}

static void a_removed_range_may_be_unmapped_during_marking(void) {
  for (GC_word end = GC_get_gc_no() + 3; GC_get_gc_no() < end;) {
    item **slots = map_slots();
    GC_add_roots(slots, slots + SLOTS);
    for (size_t i = 0; i < SLOTS; i += SLOTS / 8) {
      slots[i] = new_item(i);
      make_garbage();
    }
    for (size_t i = 0; i < SLOTS; i += SLOTS / 8)
      CHECK(is_item(slots[i], i));
    GC_remove_roots(slots, slots + SLOTS);
    CHECK(munmap(slots, SLOTS * sizeof(item *)) == 0);
  }
}

/* Boehm finds the threads' stacks with the callback that was there before. */
static void push_slots(void) {
  if (pushed) {
    GC_push_all(pushed, pushed + WATCHED / 2);
    GC_push_all_eager(pushed + WATCHED / 2, pushed + WATCHED);
  }
  push_before();
}

static void what_a_callback_pushes_is_a_root(void) {
  pushed = map_slots();
  push_before = GC_get_push_other_roots();
  GC_set_push_other_roots(push_slots);
  juggle(pushed, WATCHED, 1);
  const watch *group = fill(pushed, WATCHED);
  CHECK(all_live(group));
  pushed = NULL;
  CHECK(most_die(group));
}

int main(void) {
  GC_INIT();
  RUN(other_memory_is_no_root);
  RUN(a_range_is_a_root_until_it_is_removed);
  keep_ballast();
  RUN(a_range_may_change_during_marking);
  RUN(a_removed_range_may_be_unmapped_during_marking);
  RUN(what_a_callback_pushes_is_a_root);
}
