/* The first step for an existing interpreter: plain stores, and trace callbacks. */
#include "tests/support/waiting.h"

#include <stdlib.h>

#define PLAIN(test, text)                                                                          \
  CONFIGURED(test, text, .options = (text), .precise_stacks = true, .no_barriers = true)

static void plain_stores_into_old_objects_are_enough(void **state) {
  fixture *f = *state;
  enum { COUNT = 1000 };
  void **old = f->roots[0] = new_vector(f, COUNT);
  collect(f, NEAP_FULL);
  for (size_t id = 0; id < COUNT; id++) {
    old[id] = new_mortal(f, id);
    if (id % 100 == 0)
      collect(f, NEAP_EDEN);
  }
  churn_through(f, 2);
  assert_int_equal(f->deaths, 0);
  assert_int_equal(stats_of(f).eden_collections, 0);
}

/* A growable list, as interpreters have: the elements are in malloc memory. */
typedef struct {
  void *label; /* an ordinary slot */
  void **items;
  size_t count;
} list;

static void trace_list(void *object, neap_visitor *visitor, void *traces) {
  const list *self = object;
  neap_visit(visitor, self->items, self->count);
  ++*(_Atomic size_t *)traces;
}

static void destroy_list(void *object, void *data) {
  (void)data;
  free(((list *)object)->items);
}

static const neap_type *list_type(fixture *f, _Atomic size_t *traces) {
  return register_type(f, &(neap_type_info){.name = "list",
                                            .size = sizeof(list),
                                            .refs = NEAP_SLOT(list, label),
                                            .trace = trace_list,
                                            .destroy = destroy_list,
                                            .data = traces});
}

static void append(list *self, void *item) {
  void **items = realloc(self->items, (self->count + 1) * sizeof *items);
  if (!items)
    abort();
  items[self->count++] = item;
  self->items = items;
}

static void trace_callbacks_reach_through_malloc_memory(void **state) {
  fixture *f = *state;
  enum { DEPTH = 50000 };
  static _Atomic size_t traces;
  const neap_type *type = list_type(f, &traces);
  list *outer = f->roots[0] = neap_alloc(f->mutator, type);
  list *inner = outer;
  for (size_t id = 0; id < 2 * DEPTH; id += 2) {
    inner->label = new_mortal(f, id);
    append(inner, new_mortal(f, id + 1));
    append(inner, outer);
    append(inner, neap_alloc(f->mutator, type));
    inner = inner->items[2];
  }
  traces = 0;
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 0);
  assert_at_least(traces, DEPTH);
  outer->count = 2;
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 2 * DEPTH - 2);
  assert_int_equal(deaths_among(f, 0, 2), 0);
}

static bool reverse_plainly(worker *self) {
  void **root = &self->f->roots[self->index];
  list_grow(self->mutator, self->f->mortal_type, root, 5000);
  while (!self->stop) {
    node *reversed = NULL;
    for (node *at = *root, *next; at; reversed = at, at = next) {
      next = at->next;
      at->next = reversed;
    }
    *root = reversed;
    make_garbage(self->mutator, self->f->node_type, 100);
  }
  return true;
}

static void marking_never_overlaps_a_running_thread(void **state) {
  fixture *f = *state;
  worker workers[3];
  workers_start(f, workers, LENGTH(workers), reverse_plainly, NULL);
  UNTIL(collections(f) >= 50 && stats_of(f).live_bytes >= LENGTH(workers) * 5000 * sizeof(node)) {
    collect(f, NEAP_FULL);
  }
  workers_join(workers, LENGTH(workers));
  assert_int_equal(f->deaths, 0);
}

static void weakness_works_as_ever(void **state) {
  fixture *f = *state;
  static _Atomic size_t traces;
  list *owner = f->roots[0] = neap_alloc(f->mutator, list_type(f, &traces));
  assert_true(neap_finalizer_add(f->mutator, owner));
  append(owner, new_mortal(f, 0));
  f->roots[1] = neap_weak_new(f->mutator, owner);
  f->roots[2] = neap_ephemeron_new(f->mutator, owner->items[0], new_mortal(f, 1));
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 0);
  assert_null(neap_weak_get(f->mutator, f->roots[1]));
  assert_ptr_equal(neap_finalizer_next(f->mutator), owner);
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 2);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      PLAIN(plain_stores_into_old_objects_are_enough, ""),
      PLAIN(plain_stores_into_old_objects_are_enough, "concurrent=off,verify=on"),
      PLAIN(trace_callbacks_reach_through_malloc_memory, ""),
      PLAIN(trace_callbacks_reach_through_malloc_memory, "verify=on,markers=3"),
      PLAIN(trace_callbacks_reach_through_malloc_memory, "concurrent=off,mark-stack-limit=1"),
      PLAIN(marking_never_overlaps_a_running_thread, ""),
      PLAIN(marking_never_overlaps_a_running_thread, "continuous=on,markers=3"),
      PLAIN(weakness_works_as_ever, "verify=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
