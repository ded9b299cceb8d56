/* A child has the whole heap and goes on collecting, whatever the other threads were doing. */
#include "tests/boehm/support/client.h"

#include <stdlib.h>
#include <unistd.h>

static item *slots[WATCHED];
static const watch *kept;
static atomic_bool is_over;

static void check_heap(void) {
  make_garbage();
  for (size_t i = 0; i < WATCHED; i++)
    CHECK(is_item(slots[i], i));
}

static void collect_once(void) {
  CHECK(all_live(kept));
  check_heap();
}

static void *juggle_own(void *unused) {
  juggle(GC_MALLOC(WATCHED * sizeof(item *)), WATCHED, 1);
  return unused;
}

static void go_on_collecting(void) {
  join_thread(start_thread(juggle_own, NULL));
  in_child(collect_once);
  collect_once();
}

static void fork_through_collections(void) {
  GC_word end = GC_get_gc_no() + 2;
  for (size_t step = 0; GC_get_gc_no() < end; step++) {
    for (int i = 0; i < 100; i++)
      make_garbage();
    in_child(step % 4 ? check_heap : collect_once);
  }
  in_child(go_on_collecting);
  collect_once();
}

static void one_thread_may_fork(void) {
  fork_through_collections();
}

static void *allocate(void *unused) {
  while (!is_over) {
    void **link = GC_MALLOC_ATOMIC(sizeof *link);
    CHECK(GC_general_register_disappearing_link(link, new_item(0)) == GC_SUCCESS);
    make_garbage();
  }
  return unused;
}

/* The C library's fork takes malloc's locks, so a thread that was halted here would hang it. */
static void *use_malloc(void *unused) {
  while (!is_over) {
    void *volatile block = malloc(8 * KIB);
    free(block);
  }
  return unused;
}

static void a_thread_may_fork_while_others_are_busy(void) {
  pthread_t threads[] = {start_thread(allocate, NULL), start_thread(use_malloc, NULL)};
  for (int i = 0; i < 4; i++)
    in_child(i ? collect_once : go_on_collecting);
  is_over = true;
  for (size_t i = 0; i < COUNT(threads); i++)
    join_thread(threads[i]);
  collect_once();
}

int main(void) {
  GC_set_handle_fork(1);
  GC_INIT();
  keep_ballast();
  kept = fill(slots, WATCHED);
  RUN(one_thread_may_fork);
  RUN(a_thread_may_fork_while_others_are_busy);
}
