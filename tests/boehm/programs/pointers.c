/* Any address in an object, or just past it, keeps the object and leads back to its start. */
#include "tests/boehm/support/client.h"

#include <string.h>

/* Most fill a cell or a page exactly, so that the address past the end could be the next one's. */
static const size_t sizes[] = {1, 15, 16, 32, 48, 256, 2048, 4096, 8192, 32768, 65536, 300000};
enum { EACH = 8, OBJECTS = EACH * COUNT(sizes) };

static char *in_static_data[OBJECTS];

static void keep_at(char **slots, size_t halves) {
  watch *group = new_watch();
  for (size_t i = 0; i < OBJECTS; i++) {
    size_t bytes = sizes[i / EACH];
    char *object = watched(group, i % 2 ? GC_MALLOC(bytes) : GC_MALLOC_ATOMIC(bytes));
    slots[i] = (char *)memset(object, 'x', bytes) + bytes * halves / 2;
  }
  CHECK(all_live(group));
  for (size_t i = 0; i < OBJECTS; i++) {
    size_t bytes = sizes[i / EACH];
    char *object = slots[i] - bytes * halves / 2;
    CHECK(GC_base(slots[i]) == object && GC_is_heap_ptr(slots[i]));
    CHECK(GC_size(object) >= bytes && is_filled(object, 'x', bytes));
  }
  explicit_bzero(slots, OBJECTS * sizeof *slots);
  CHECK(most_die(group));
}

static void keep_from_everywhere(size_t halves) {
  char *on_stack[OBJECTS];
  keep_at(on_stack, halves);
  keep_at(in_static_data, halves);
  keep_at(GC_MALLOC(OBJECTS * sizeof(char *)), halves);
}

static void the_middle_keeps_an_object(void) {
  keep_from_everywhere(1);
}

static void the_end_keeps_an_object(void) {
  keep_from_everywhere(2);
}

static void an_atomic_object_keeps_nothing(void) {
  item **slots = GC_MALLOC_ATOMIC(WATCHED * sizeof(item *));
  CHECK(most_die(fill(slots, WATCHED)));
  GC_reachable_here(slots);
}

static void other_addresses_have_no_base(void) {
  char local = 0;
  CHECK(!GC_base(NULL) && !GC_base(&local) && !GC_base(in_static_data));
  CHECK(!GC_is_heap_ptr(&local) && !GC_is_heap_ptr(in_static_data));
}

int main(void) {
  GC_INIT();
  RUN(the_middle_keeps_an_object);
  RUN(the_end_keeps_an_object);
  RUN(an_atomic_object_keeps_nothing);
  RUN(other_addresses_have_no_base);
}
