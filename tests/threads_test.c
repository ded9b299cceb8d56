/* Attaching, blocking and entering; threads that exit, and threads that will not stop. */
#include "tests/support/child.h"
#include "tests/support/waiting.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *current_of(void *heap) {
  return neap_current(heap);
}

static void attachments_nest(void **state) {
  fixture *f = *state;
  assert_ptr_equal(neap_attach(f->heap), f->mutator);
  neap_detach(f->mutator);
  assert_ptr_equal(neap_current(f->heap), f->mutator);
  assert_null(thread_join(f->mutator, thread_start(current_of, f->heap)));
  grow(f, 0, 100);
  neap_detach(f->mutator);
  assert_null(neap_current(f->heap));
  f->mutator = neap_attach(f->heap);
  collect_both(f);
  assert_true(list_is_intact(f->roots[0], 100));
}

typedef struct {
  fixture *f;
  size_t depth;
} descent;

static void *descend(void *data);

static void *call_back(void *data) {
  const descent *level = data;
  return neap_enter(neap_current(level->f->heap), descend, data);
}

/* The runtime calls out, the foreign code calls back, and so on down, with a local at each level.
 */
static void *descend(void *data) {
  const descent *level = data;
  fixture *f = level->f;
  node *local = new_mortal(f, level->depth);
  if (level->depth > 0)
    assert_ptr_equal(neap_blocking(f->mutator, call_back, &(descent){f, level->depth - 1}), f);
  collect_both(f);
  assert_alive(f, level->depth);
  neap_keep_alive(local);
  return f;
}

static void blocking_and_entering_nest(void **state) {
  assert_ptr_equal(call_back(&(descent){*state, 20}), *state);
}

static void *allocate_one(void *data) {
  fixture *f = data;
  return neap_handle_new(f->mutator, new_mortal(f, 0));
}

static void *attach_and_enter(void *data) {
  fixture *f = data;
  neap_mutator *mutator = neap_attach(f->heap);
  neap_handle *handle = neap_enter(mutator, allocate_one, f);
  neap_detach(mutator);
  uint64_t goal = stats_of(f).full_collections + 2;
  UNTIL(stats_of(f).full_collections >= goal) { /* blocked once more, or these would hang */
    neap_memory_pressure(f->heap);
    relax(NULL);
  }
  return handle;
}

static void a_foreign_callback_may_attach_again_inside_blocking(void **state) {
  fixture *f = *state;
  assert_true(node_is(neap_handle_get(neap_blocking(f->mutator, attach_and_enter, f)), 0));
  assert_alive(f, 0);
}

static bool build_and_check(worker *self) {
  void **root = &self->f->roots[self->index];
  for (size_t round = 0; round < 10; round++) {
    *root = NULL;
    if (list_grow(self->mutator, self->f->node_type, root, 10000) != 10000 ||
        !make_garbage(self->mutator, self->f->node_type, 20000) || !list_is_intact(*root, 10000))
      return false;
    neap_collect(self->mutator, (neap_collection)((round + self->index) % 3));
  }
  return true;
}

static void many_threads_allocate_and_collect_at_once(void **state) {
  worker workers[8];
  workers_start(*state, workers, LENGTH(workers), build_and_check, NULL);
  workers_join(workers, LENGTH(workers));
}

static bool come_and_go(worker *self) {
  for (size_t i = 0; i < 1000; i++) {
    neap_detach(self->mutator);
    self->mutator = neap_attach(self->f->heap);
    if (list_grow(self->mutator, self->f->node_type, &self->f->roots[self->index], 3) != 3)
      return false;
  }
  return list_is_intact(self->f->roots[self->index], 3000);
}

static void threads_that_come_and_go_leave_their_objects(void **state) {
  fixture *f = *state;
  worker workers[3];
  workers_start(f, workers, LENGTH(workers), come_and_go, NULL);
  workers_join(workers, LENGTH(workers));
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).live_bytes, LENGTH(workers) * 3000 * sizeof(node));
}

static void *leave_attached(void *data) {
  fixture *f = data;
  neap_attach(f->heap);
  list_grow(neap_attach(f->heap), f->node_type, &f->roots[0], 10);
  return NULL;
}

static void *leave_deferring(void *data) {
  const fixture *f = data;
  leave_attached(data);
  neap_defer_begin(neap_current(f->heap));
  return NULL;
}

static void *exit_thread(void *result) {
  pthread_exit(result);
}

static void *leave_blocked(void *data) {
  const fixture *f = data;
  leave_attached(data);
  return neap_blocking(neap_current(f->heap), exit_thread, NULL);
}

static void a_thread_that_exits_attached_is_detached(void **state) {
  fixture *f = *state;
  void *(*const ways[])(void *) = {leave_attached, leave_deferring, leave_blocked};
  for (size_t i = 0; i < LENGTH(ways); i++) {
    thread_join(f->mutator, thread_start(ways[i], f));
    collect_both(f);
    assert_true(list_is_intact(f->roots[0], (i + 1) * 10));
  }
}

static bool hold_out(worker *self) {
  pthread_setname_np(pthread_self(), "busy-parser");
  fprintf(stderr, "expecting %d\n", gettid());
  gate_pass(self->data);
  return true;
}

static void outlast_a_holdout(void *options) {
  fixture *f = fixture_open(options);
  gate door = {.shut = true};
  worker holdout;
  workers_start(f, &holdout, 1, hold_out, &door);
  AWAIT(f->mutator, door.held > 0);
  grow(f, 0, 1000);
  churn(f, 100 * MIB);
  assert_int_equal(collections(f), 0);
  UNTIL(strstr(stderr_so_far(), "busy-parser")) {
    churn(f, KIB);
    relax(f->mutator);
  }
  door.shut = false;
  workers_join(&holdout, 1);
  churn_through(f, 1);
  assert_true(list_is_intact(f->roots[0], 1000));
  fixture_close(f);
}

static void check_holdout(char *options) {
  const char *text = assert_child_succeeds(outlast_a_holdout, options);
  const char *id = text + strlen("expecting ");
  char expected[80];
  snprintf(expected, sizeof expected, "neap: thread %.*s (busy-parser)", (int)strcspn(id, "\n"),
           id);
  assert_contains(text, expected);
  assert_contains(text, "rule 3");
  assert_null(strstr(strstr(text, "neap: ") + 1, "neap: "));
}

static void a_holdout_freezes_nobody_and_is_named_once(void **state) {
  (void)state;
  check_holdout((char[]){"concurrent=on"});
  check_holdout((char[]){"concurrent=off"});
}

static pthread_key_t embedder_key;

static void clean_up_thread(void *data) {
  fixture *f = data;
  neap_mutator *mutator = neap_current(f->heap);
  if (mutator) {
    list_grow(mutator, f->node_type, &f->roots[0], 1);
    neap_detach(mutator);
  }
}

static void *leave_it_to_the_key(void *data) {
  const fixture *f = data;
  neap_attach(f->heap);
  pthread_setspecific(embedder_key, f);
  return NULL;
}

/* The key is made after the library's, so its destructor runs later. */
static void a_key_destructor_of_the_embedder_still_has_its_mutator(void **state) {
  fixture *f = *state;
  assert_int_equal(pthread_key_create(&embedder_key, clean_up_thread), 0);
  thread_join(f->mutator, thread_start(leave_it_to_the_key, f));
  pthread_key_delete(embedder_key);
  collect_both(f);
  assert_true(list_is_intact(f->roots[0], 1));
}

static void *use_the_queue_while_cancelled(void *data) {
  fixture *f = data;
  neap_mutator *mutator = neap_attach(f->heap);
  pthread_cancel(pthread_self());
  neap_collect(mutator, NEAP_FULL);           /* lights the descriptor */
  f->roots[0] = neap_finalizer_next(mutator); /* and this puts it out */
  pthread_testcancel();
  return NULL;
}

static void cancellation_waits_until_the_library_returns(void **state) {
  fixture *f = *state;
  assert_true(neap_finalizer_fd(f->heap) >= 0);
  assert_true(neap_finalizer_add(f->mutator, new_node(f, 4)));
  assert_ptr_equal(thread_join(f->mutator, thread_start(use_the_queue_while_cancelled, f)),
                   PTHREAD_CANCELED);
  collect_both(f);
  assert_true(node_is(f->roots[0], 4));
  assert_null(neap_finalizer_next(f->mutator));
}

enum { MOST_REQUESTS = 100 };

typedef struct {
  neap_heap *heap;
  _Atomic size_t pauses, requests;
  _Atomic bool stop;
} nagging;

static void await_a_request(neap_visitor *visitor, void *data) {
  (void)visitor;
  nagging *monitor = data;
  size_t pause = ++monitor->pauses;
  AWAIT(NULL, monitor->stop || pause > MOST_REQUESTS || monitor->requests >= pause);
}

static void *request_in_each_pause(void *data) {
  nagging *monitor = data;
  while (!monitor->stop)
    if (monitor->requests < monitor->pauses && monitor->requests < MOST_REQUESTS) {
      neap_memory_pressure(monitor->heap);
      monitor->requests++;
    } else {
      relax(NULL);
    }
  return NULL;
}

static void a_collecting_thread_is_not_kept_serving_the_requests_of_others(void **state) {
  fixture *f = *state;
  nagging monitor = {.heap = f->heap};
  assert_true(neap_roots_add(f->mutator, await_a_request, &monitor));
  pthread_t thread = thread_start(request_in_each_pause, &monitor);
  collect(f, NEAP_FULL);
  uint64_t served = collections(f);
  monitor.stop = true;
  thread_join(f->mutator, thread);
  neap_roots_remove(f->mutator, await_a_request, &monitor);
  assert_in_range(served, 1, 5);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(attachments_nest, ""),
      SCANNED(blocking_and_entering_nest, ""),
      SCANNED(blocking_and_entering_nest, "concurrent=off"),
      WITH(a_foreign_callback_may_attach_again_inside_blocking, ""),
      EVERY_MODE(many_threads_allocate_and_collect_at_once),
      WITH(threads_that_come_and_go_leave_their_objects, "continuous=on,verify=on"),
      BOTH_WAYS(threads_that_come_and_go_leave_their_objects, ""),
      BOTH_WAYS(a_thread_that_exits_attached_is_detached, ""),
      SCANNED(a_thread_that_exits_attached_is_detached, "continuous=on"),
      cmocka_unit_test(a_holdout_freezes_nobody_and_is_named_once),
      BOTH_WAYS(a_key_destructor_of_the_embedder_still_has_its_mutator, ""),
      BOTH_WAYS(cancellation_waits_until_the_library_returns, "reducer=off"),
      WITH(a_collecting_thread_is_not_kept_serving_the_requests_of_others, "concurrent=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
