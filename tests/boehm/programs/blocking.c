/* Inside GC_do_blocking a thread gets no signal, and what its callers hold stays alive. */
#include "tests/boehm/support/client.h"

#include <poll.h>
#include <unistd.h>

static atomic_uint stage;
static int bell[2];
static const watch *outer, *inner;

/* A signal would end this call early. */
static void *sleep_once(void *result) {
  char byte;
  stage++;
  CHECK(poll(&(struct pollfd){.fd = bell[0], .events = POLLIN}, 1, -1) == 1);
  CHECK(read(bell[0], &byte, 1) == 1);
  return result;
}

static void *hold_and_sleep(void *result) {
  item *slots[WATCHED];
  inner = fill(slots, WATCHED);
  churn(1);
  result = GC_do_blocking(sleep_once, result);
  GC_reachable_here(slots);
  return result;
}

static void *sleep_around_a_callback(void *result) {
  return sleep_once(GC_call_with_gc_active(hold_and_sleep, sleep_once(result)));
}

static void *hold_and_block(void *result) {
  item *slots[WATCHED];
  outer = fill(slots, WATCHED);
  result = GC_do_blocking(sleep_around_a_callback, result);
  GC_reachable_here(slots);
  return result;
}

static void blocking_nests(void) {
  CHECK(pipe(bell) == 0);
  pthread_t thread = start_thread(hold_and_block, bell);
  for (unsigned sleeps = 1; sleeps <= 3; sleeps++) {
    await_count(&stage, sleeps);
    churn(1);
    CHECK(all_live(outer) && (sleeps != 2 || all_live(inner)));
    CHECK(write(bell[1], "", 1) == 1);
  }
  CHECK(join_thread(thread) == bell);
}

static void *prepend(void *list) {
  item *link = new_item(((item *)list)->id + 1);
  link->next = list;
  make_garbage();
  return link;
}

static void *replace_head(void *place) {
  item **head = place;
  *head = prepend(*head);
  return NULL;
}

static void *call_back(void *place) {
  return GC_call_with_gc_active(replace_head, place);
}

static void *go_in_and_out(void *unused) {
  item *list = new_item(0);
  for (GC_word end = GC_get_gc_no() + 4; GC_get_gc_no() < end;)
    GC_do_blocking(call_back, &list);
  for (uintptr_t id = list->id; id > 0; list = list->next)
    CHECK(is_item(list->next, --id));
  return unused;
}

static void threads_may_go_in_and_out_during_collections(void) {
  pthread_t other = start_thread(go_in_and_out, NULL);
  go_in_and_out(NULL);
  join_thread(other);
}

int main(void) {
  GC_INIT();
  keep_ballast();
  RUN(blocking_nests);
  RUN(threads_may_go_in_and_out_during_collections);
}
