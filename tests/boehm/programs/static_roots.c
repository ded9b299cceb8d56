/* Static data is a root: the program's, and that of each library while it is loaded. */
#include "tests/boehm/support/client.h"

#include <dlfcn.h>
#include <string.h>

static item placeholder;
static item *initialised[WATCHED] = {&placeholder};
static item *zeroed[WATCHED];
static item *large[4 * MIB / sizeof(item *)];

static void keeps_until_cleared(item **slots) {
  const watch *group = fill(slots, WATCHED);
  CHECK(all_live(group));
  explicit_bzero(slots, WATCHED * sizeof(item *));
  CHECK(most_die(group));
}

static void data_and_bss_are_roots(void) {
  keeps_until_cleared(initialised);
  keeps_until_cleared(zeroed);
}

static void a_small_array_may_change_during_marking(void) {
  juggle(zeroed, COUNT(zeroed), 1);
}

static void a_large_array_may_change_during_marking(void) {
  enum { STRIDE = 129 };
  juggle(large, COUNT(large) / STRIDE, STRIDE);
}

static item **load(void **library) {
  *library = dlopen(PLUGIN, RTLD_NOW);
  CHECK(*library);
  item **slots = dlsym(*library, "plugin_slots");
  CHECK(slots);
  return slots;
}

static void a_library_is_a_root_until_it_is_closed(void) {
  void *library;
  item **slots = load(&library);
  juggle(slots, WATCHED, 1);
  const watch *group = fill(slots, WATCHED);
  CHECK(all_live(group));
  CHECK(dlclose(library) == 0);
  CHECK(most_die(group));
}

/* As a rule it comes back at the same address, on pages that no one has been watching. */
static void a_library_may_come_and_go_during_marking(void) {
  item *held = new_item(1);
  for (GC_word end = GC_get_gc_no() + 3; GC_get_gc_no() < end;) {
    void *library;
    item *volatile *slots = load(&library);
    slots[0] = held;
    slots[1] = new_item(2);
    for (int i = 0; i < 8; i++)
      make_garbage();
    CHECK(is_item(slots[0], 1) && is_item(slots[1], 2));
    held = new_item(1);
    CHECK(dlclose(library) == 0);
  }
}

int main(void) {
  GC_INIT();
  RUN(data_and_bss_are_roots);
  keep_ballast();
  RUN(a_small_array_may_change_during_marking);
  RUN(a_large_array_may_change_during_marking);
  RUN(a_library_is_a_root_until_it_is_closed);
  RUN(a_library_may_come_and_go_during_marking);
}
