/* What one thread does while another's collection is under way. */
#include "tests/boehm/support/client.h"

#include <sched.h>
#include <unistd.h>

static atomic_uint requests_ended;

static void *collect_a_few_times(void *unused) {
  for (; requests_ended < 2; requests_ended++)
    GC_gcollect();
  return unused;
}

static void a_request_ends_beside_a_thread_that_keeps_disabling(void) {
  pthread_t collector = start_thread(collect_a_few_times, NULL);
  while (requests_ended < 2) {
    GC_disable();
    for (int i = 0; i < 1000; i++)
      sched_yield();
    GC_enable();
  }
  join_thread(collector);
}

static void collect_little_by_little(void) {
  while (GC_collect_a_little())
    sched_yield();
}

static void a_child_can_finish_its_parents_collection(void) {
  for (int i = 0; i < 8; i++) {
    keep_ballast();
    in_child(collect_little_by_little);
  }
}

static void a_child_can_allocate_just_after_enabling(void) {
  for (int i = 0; i < 8; i++) {
    keep_ballast();
    GC_disable();
    for (int j = 0; j < 200; j++)
      make_garbage();
    GC_enable();
    in_child(make_garbage);
  }
}

int main(void) {
  GC_set_handle_fork(1);
  GC_INIT();
  RUN(a_child_can_finish_its_parents_collection);
  RUN(a_child_can_allocate_just_after_enabling);
  RUN(a_request_ends_beside_a_thread_that_keeps_disabling);
}
