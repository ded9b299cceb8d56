/* GC_free and GC_realloc give memory back with no collection, and it comes back clear. */
#include "tests/boehm/support/client.h"

#include <string.h>

static const size_t sizes[] = {8, 24, 200, 2000, 5000, 20000, 70000, MIB, 5 * MIB};

/* With no reuse, each size would take at least twice as much. */
#define ALLOWANCE (8 * MIB)

static char *dirty(char *object, size_t bytes) {
  CHECK(object && is_filled(object, 0, bytes));
  return memset(object, 'x', bytes);
}

static void freed_memory_is_reused(void) {
  GC_disable();
  for (size_t i = 0; i < COUNT(sizes); i++) {
    size_t before = GC_get_heap_size();
    for (size_t total = 0; total < 2 * ALLOWANCE; total += sizes[i] + 16)
      GC_FREE(dirty(GC_MALLOC(sizes[i]), sizes[i]));
    CHECK(GC_get_heap_size() < before + ALLOWANCE);
  }
  GC_enable();
}

static void what_resizing_leaves_is_reused(void) {
  GC_disable();
  size_t before = GC_get_heap_size();
  for (int round = 0; round < 200; round++) {
    char *object = NULL;
    for (size_t bytes = 16; bytes <= 128 * KIB; bytes *= 2)
      CHECK((object = GC_REALLOC(object, bytes)));
    CHECK(!GC_REALLOC(object, 0));
  }
  CHECK(GC_get_heap_size() < before + ALLOWANCE);
  GC_enable();
}

static void growing_keeps_the_start_and_clears_the_rest(void) {
  char *object = NULL;
  for (size_t old = 0, bytes = 1; bytes < MIB; old = bytes, bytes += bytes / 3 + 1) {
    object = GC_REALLOC(object, bytes);
    CHECK(object && is_filled(object, 'x', old));
    dirty(object + old, bytes - old);
  }
}

static void shrinking_forgets_the_rest(void) {
  for (size_t i = 2; i < COUNT(sizes) - 1; i++) {
    size_t less = sizes[i] * 3 / 4;
    char *object = GC_REALLOC(dirty(GC_MALLOC(sizes[i]), sizes[i]), less);
    object = GC_REALLOC(object, sizes[i]);
    CHECK(is_filled(object, 'x', less) && is_filled(object + less, 0, sizes[i] - less));
  }
}

static void resizing_keeps_the_kind(void) {
  item **scanned = GC_REALLOC(GC_MALLOC(8), WATCHED * sizeof(item *));
  item **atomic = GC_REALLOC(GC_MALLOC_ATOMIC(8), WATCHED * sizeof(item *));
  const watch *kept = fill(scanned, WATCHED);
  CHECK(most_die(fill(atomic, WATCHED)));
  CHECK(all_live(kept));
  GC_reachable_here(scanned);
  GC_reachable_here(atomic);
}

/* A cell that was both reused and swept would be handed out twice. */
static void freeing_may_go_on_during_collections(void) {
  static item *holders[2000];
  keep_ballast();
  size_t step = 0;
  for (GC_word end = GC_get_gc_no() + 4; GC_get_gc_no() < end; make_garbage())
    for (size_t last = step + 32; step < last; step++) {
      size_t i = step % COUNT(holders);
      item *old = holders[i];
      CHECK(!old || (is_item(old, i) && is_item(old->next, i + 1)));
      holders[i] = GC_REALLOC(new_item(i), sizeof(item) << (step % 97 ? step % 3 : 11));
      holders[i]->next = old ? old->next : new_item(i + 1);
      GC_FREE(old);
    }
}

int main(void) {
  GC_INIT();
  GC_FREE(NULL);
  RUN(freed_memory_is_reused);
  RUN(what_resizing_leaves_is_reused);
  RUN(growing_keeps_the_start_and_clears_the_rest);
  RUN(shrinking_forgets_the_rest);
  RUN(resizing_keeps_the_kind);
  RUN(freeing_may_go_on_during_collections);
}
