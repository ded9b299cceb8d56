/* Threads that start and end, in each of the ways that there are, during collections. */
#include "tests/boehm/support/client.h"

#include <unistd.h>

/* From here on these two are the C library's, and the collector's go by their own names. */
#undef pthread_create
#undef pthread_join

enum { THREADS = 64 };

static atomic_uint finished;
static watch *results;
static atomic_int thread_ids[THREADS];

static void *give_result(void *argument) {
  uintptr_t id = ((item *)argument)->id;
  CHECK(id < THREADS && is_item(argument, id));
  thread_ids[id] = gettid();
  return watched(results, new_item(id));
}

static void a_result_lives_until_it_is_joined(void) {
  pthread_t threads[THREADS];
  results = new_watch();
  for (size_t i = 0; i < THREADS; i++) {
    threads[i] = start_thread(give_result, new_item(i));
    await_exit(&thread_ids[i]);
  }
  CHECK(all_live(results));
  for (size_t i = 0; i < THREADS; i++)
    CHECK(is_item(join_thread(threads[i]), i));
  CHECK(most_die(results));
}

static void *build_and_check(void *unused) {
  enum { LENGTH = 40 };
  item *list = NULL;
  for (size_t i = 0; i < LENGTH; i++) {
    item *link = new_item(i);
    link->next = list;
    list = link;
    make_garbage();
  }
  for (size_t i = LENGTH; i-- > 0; list = list->next)
    CHECK(is_item(list, i));
  finished++;
  return unused;
}

static void *build_and_exit(void *unused) {
  pthread_exit(build_and_check(unused));
}

static void many_threads_allocate_and_end_unjoined(void) {
  finished = 0;
  for (size_t i = 0; i < THREADS; i++)
    CHECK(pthread_detach(start_thread(i % 2 ? build_and_check : build_and_exit, NULL)) == 0);
  await_count(&finished, THREADS);
  collect();
}

static void *register_itself(void *unused) {
  struct GC_stack_base base;
  CHECK(GC_get_stack_base(&base) == GC_SUCCESS);
  for (int i = 0; i < 2; i++) {
    CHECK(!GC_thread_is_registered() && GC_register_my_thread(&base) == GC_SUCCESS);
    CHECK(GC_thread_is_registered() && GC_register_my_thread(&base) == GC_DUPLICATE);
    build_and_check(NULL);
    CHECK(GC_unregister_my_thread() == GC_SUCCESS);
  }
  return unused;
}

static void other_threads_may_register_themselves(void) {
  pthread_t threads[12];
  GC_allow_register_threads();
  for (size_t i = 0; i < COUNT(threads); i++)
    CHECK(pthread_create(&threads[i], NULL, register_itself, NULL) == 0);
  for (size_t i = 0; i < COUNT(threads); i++)
    CHECK(pthread_join(threads[i], NULL) == 0);
  collect();
}

static void *wait_for_ever(void *unused) {
  finished++;
  while (pause())
    continue;
  return unused;
}

static void a_thread_may_be_cancelled(void) {
  finished = 0;
  for (GC_word end = GC_get_gc_no() + 2; GC_get_gc_no() < end;) {
    unsigned before = finished;
    pthread_t thread = start_thread(wait_for_ever, NULL);
    while (finished == before)
      make_garbage();
    CHECK(pthread_cancel(thread) == 0 && join_thread(thread) == PTHREAD_CANCELED);
  }
}

static void *allocate_for_ever(void *unused) {
  for (;;)
    make_garbage();
  return unused;
}

static void the_program_may_end_before_its_threads(void) {
  start_thread(allocate_for_ever, NULL);
  churn(1);
}

int main(void) {
  GC_INIT();
  keep_ballast();
  RUN(a_result_lives_until_it_is_joined);
  RUN(many_threads_allocate_and_end_unjoined);
  RUN(other_threads_may_register_themselves);
  RUN(a_thread_may_be_cancelled);
  RUN(the_program_may_end_before_its_threads);
}
