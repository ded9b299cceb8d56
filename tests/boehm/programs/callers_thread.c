/* With one thread, Boehm never does anything beside the program, and programs rely on that. */
#include "tests/boehm/support/client.h"

#include <gc/gc_mark.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

enum { COLLECTIONS = 6, ENTRIES = 4000 };

static _Thread_local item *local_items[WATCHED];
static GC_push_other_roots_proc push_the_rest;

static void push_local_items(void) {
  CHECK(gettid() == getpid());
  GC_push_all(local_items, local_items + WATCHED);
  push_the_rest();
}

static item **unrooted;
static item *volatile copies[WATCHED];

static void copy_to_roots(void) {
  for (size_t i = 0; i < WATCHED; i++)
    copies[i] = unrooted[i];
}

static void push_no_more(void) {
  push_the_rest();
}

static void the_start_callback_comes_before_the_roots(void) {
  unrooted = calloc(WATCHED, sizeof(item *));
  CHECK(unrooted);
  push_the_rest = GC_get_push_other_roots();
  GC_set_push_other_roots(push_no_more);
  GC_set_start_callback(copy_to_roots);
  CHECK(all_live(fill(unrooted, WATCHED)));
  GC_set_start_callback(NULL);
  GC_set_push_other_roots(push_the_rest);
}

static void a_root_callback_sees_the_threads_own_variables(void) {
  push_the_rest = GC_get_push_other_roots();
  GC_set_push_other_roots(push_local_items);
  const watch *group = fill(local_items, WATCHED);
  churn(COLLECTIONS);
  CHECK(all_live(group));
  GC_set_push_other_roots(push_the_rest);
}

static int grow_and_stop(struct dl_phdr_info *library, size_t size, void *unused) {
  (void)library, (void)size, (void)unused;
  for (int i = 0; i < 20; i++)
    keep_ballast(); /* faster than it can be marked, so that the thread has to wait */
  collect();
  return 1;
}

static void it_may_allocate_under_the_loaders_lock(void) {
  CHECK(dl_iterate_phdr(grow_and_stop, NULL) == 1);
}

static void leave_registry(void *object, void *entry) {
  if (*(void **)entry == object)
    *(void **)entry = NULL;
}

/* The registry is no root, so a child that is taken from an entry may be in no other's reach. */
static void an_object_is_whole_until_it_is_finalized(void) {
  static item *taken[ENTRIES];
  static item **registry; /* finalizers use it to the end */
  registry = calloc(ENTRIES, sizeof(item *));
  CHECK(registry);
  GC_word end = GC_get_gc_no() + 4 * (GC_word)COLLECTIONS;
  for (size_t step = 0; GC_get_gc_no() < end; step++) {
    size_t i = step * step / 3 % ENTRIES;
    if (registry[i] && registry[i]->next && !taken[i]) {
      taken[i] = registry[i]->next;
      registry[i]->next = NULL;
      continue;
    }
    CHECK(!taken[i] || is_item(taken[i], i));
    taken[i] = NULL;
    item *parent = new_item(i);
    parent->next = new_item(i);
    GC_REGISTER_FINALIZER_NO_ORDER(parent, leave_registry, &registry[i], NULL, NULL);
    registry[i] = parent;
    CHECK(GC_MALLOC_ATOMIC(200));
  }
}

static void nothing_dies_until_the_allocation_after_enabling(void) {
  static item *volatile root;
  for (GC_word end = GC_get_gc_no() + COLLECTIONS; GC_get_gc_no() < end;) {
    static void *link;
    GC_disable();
    for (int i = 0; i < 10; i++)
      make_garbage();
    volatile GC_hidden_pointer hidden = GC_HIDE_POINTER(new_item(1));
    link = &link;
    CHECK(GC_general_register_disappearing_link(&link, GC_REVEAL_POINTER(hidden)) == GC_SUCCESS);
    make_garbage();
    GC_enable();
    root = GC_REVEAL_POINTER(hidden);
    make_garbage();
    CHECK(is_item(root, 1) && GC_unregister_disappearing_link(&link));
  }
}

int main(void) {
  GC_INIT();
  keep_ballast();
  RUN(the_start_callback_comes_before_the_roots);
  RUN(a_root_callback_sees_the_threads_own_variables);
  RUN(nothing_dies_until_the_allocation_after_enabling);
  RUN(an_object_is_whole_until_it_is_finalized);
  RUN(it_may_allocate_under_the_loaders_lock);
}
