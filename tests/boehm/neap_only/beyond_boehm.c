/* Things that programs do, and that on Boehm lose an object, leak or crash. */
#include "tests/boehm/support/client.h"

#include <sched.h>
#include <unistd.h>

/* From here on these two are the C library's. */
#undef pthread_create
#undef pthread_join

static atomic_int thread_id;
static watch *results;

static void *exit_with_result(void *unused) {
  (void)unused;
  thread_id = gettid();
  GC_pthread_exit(watched(results, new_item(1)));
}

static void what_a_thread_exits_with_lives_until_it_is_joined(void) {
  pthread_t threads[8];
  results = new_watch();
  for (size_t i = 0; i < COUNT(threads); i++) {
    thread_id = 0;
    threads[i] = start_thread(exit_with_result, NULL);
    await_exit(&thread_id);
  }
  CHECK(all_live(results));
  for (size_t i = 0; i < COUNT(threads); i++)
    CHECK(is_item(join_thread(threads[i]), 1));
}

static void *allocate_and_vanish(void *registers) {
  struct GC_stack_base base;
  if (registers)
    CHECK(GC_get_stack_base(&base) == GC_SUCCESS && GC_register_my_thread(&base) == GC_SUCCESS);
  item *mine = new_item(1);
  for (int i = 0; i < 20; i++)
    make_garbage();
  CHECK(is_item(mine, 1));
  return NULL;
}

static void a_thread_need_neither_register_nor_unregister(void) {
  for (GC_word end = GC_get_gc_no() + 3; GC_get_gc_no() < end;) {
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
      CHECK(pthread_create(&threads[i], NULL, allocate_and_vanish, i % 2 ? threads : NULL) == 0);
    for (size_t i = 0; i < COUNT(threads); i++)
      CHECK(pthread_join(threads[i], NULL) == 0);
  }
}

static void one_small_allocation_between_disabled_spells_bounds_the_heap(void) {
  for (size_t end = GC_get_total_bytes() + 192 * MIB; GC_get_total_bytes() < end;) {
    GC_disable();
    for (int i = 0; i < 20; i++)
      make_garbage();
    GC_enable();
    new_item(0);
    CHECK(GC_get_heap_size() < 96 * MIB);
  }
}

static atomic_bool is_over;

static void *sleep_for_ever(void *unused) {
  for (;;)
    pause();
  return unused;
}

static void *collect_until_over(void *unused) {
  while (!is_over)
    GC_gcollect();
  return unused;
}

static void a_thread_may_be_cancelled_as_it_is_stopped(void) {
  pthread_t collector = start_thread(collect_until_over, NULL);
  for (GC_word end = GC_get_gc_no() + 100; GC_get_gc_no() < end;) {
    pthread_t sleepers[4];
    for (size_t i = 0; i < COUNT(sleepers); i++)
      sleepers[i] = start_thread(sleep_for_ever, NULL);
    sched_yield();
    for (size_t i = 0; i < COUNT(sleepers); i++)
      CHECK(pthread_cancel(sleepers[i]) == 0);
    for (size_t i = 0; i < COUNT(sleepers); i++)
      CHECK(join_thread(sleepers[i]) == PTHREAD_CANCELED);
  }
  is_over = true;
  join_thread(collector);
}

int main(void) {
  GC_INIT();
  RUN(a_thread_may_be_cancelled_as_it_is_stopped);
  keep_ballast();
  RUN(one_small_allocation_between_disabled_spells_bounds_the_heap);
  RUN(what_a_thread_exits_with_lives_until_it_is_joined);
  RUN(a_thread_need_neither_register_nor_unregister);
}
