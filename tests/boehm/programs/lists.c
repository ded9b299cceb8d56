/* Lists of objects that the program takes in one call and hands out itself. */
#include "tests/boehm/support/client.h"

#include <gc/gc_inline.h>
#include <string.h>

enum { KEPT = 4096 };

static void each_object_is_clear_and_apart(void) {
  static const size_t sizes[] = {1, 8, 16, 24, 100, 1000, 2040, 5000, 100000};
  for (size_t i = 0; i < COUNT(sizes); i++) {
    void *list = GC_malloc_many(sizes[i]);
    CHECK(list);
    collect();
    for (char *object = list; object; object = GC_NEXT(object)) {
      size_t rest = sizes[i] > sizeof(void *) ? sizes[i] - sizeof(void *) : 0;
      CHECK(GC_base(object) == object && GC_size(object) >= sizes[i]);
      CHECK(is_filled(object + sizeof(void *), 0, rest));
      memset(object + sizeof(void *), 'x', rest);
    }
  }
}

static void objects_die_one_by_one(void) {
  static void *volatile list;
  watch *group = new_watch();
  while (group->count < WATCHED) {
    void *object = list ? list : GC_malloc_many(sizeof(item));
    list = GC_NEXT(object);
    GC_NEXT(object) = NULL;
    watched(group, object);
  }
  CHECK(most_die(group));
}

static item *take_from_list(void) {
  static item *list;
  item *object = list ? list : GC_malloc_many(sizeof(item));
  CHECK(object);
  list = object->next;
  object->next = NULL;
  return object;
}

static item *take_inline(void) {
  static void *lists[GC_TINY_FREELISTS];
  void *object;
  GC_MALLOC_WORDS(object, sizeof(item) / sizeof(void *), lists);
  return object;
}

static void keep_some(item *(*take)(void)) {
  static item *kept[KEPT];
  memset(kept, 0, sizeof kept);
  size_t step = 0;
  for (GC_word end = GC_get_gc_no() + 3; GC_get_gc_no() < end; make_garbage())
    for (size_t last = step + 256; step < last; step++) {
      size_t i = step % KEPT;
      CHECK(!kept[i] || (is_item(kept[i], i) && is_item(kept[i]->next, i + 1)));
      item *object = take();
      CHECK(object && is_filled(object, 0, sizeof *object));
      *object = (item){kept[i] ? kept[i]->next : new_item(i + 1), i, ~i};
      kept[i] = object;
    }
}

static void a_list_may_be_used_across_collections(void) {
  keep_some(take_from_list);
}

static void the_inline_allocator_works(void) {
  keep_some(take_inline);
}

int main(void) {
  GC_INIT();
  RUN(each_object_is_clear_and_apart);
  RUN(objects_die_one_by_one);
  keep_ballast();
  RUN(a_list_may_be_used_across_collections);
  RUN(the_inline_allocator_works);
}
