/* Memory that objects own off the heap paces collection like the heap's own. */
#include "tests/support/gauge.h"

#define MODULE_BYTES (4 * MIB)

static void free_module(void *object, void *heap) {
  (void)object;
  neap_external_remove(heap, MODULE_BYTES);
}

static const neap_type *module_type(fixture *f) {
  return register_type(f, &(neap_type_info){.size = sizeof(node),
                                            .refs = NEAP_SLOT(node, next),
                                            .destroy = free_module,
                                            .data = f->heap});
}

static void *remove_some(void *heap) {
  neap_external_remove(heap, 300);
  return NULL;
}

static void the_count_follows_any_thread(void **state) {
  fixture *f = *state;
  neap_external_add(f->mutator, 1000);
  neap_external_add(f->mutator, 0);
  thread_join(f->mutator, thread_start(remove_some, f->heap));
  assert_int_equal(stats_of(f).external_bytes, 700);
  assert_int_equal(stats_of(f).allocated_bytes, 0);
  assert_int_equal(collections(f), 0);
}

typedef struct {
  fixture *f;
  const neap_type *type;
  bool deferred;
} linker;

static void *link_module(void *data) {
  const linker *job = data;
  neap_mutator *mutator = job->f->mutator;
  if (job->deferred)
    neap_defer_begin(mutator);
  job->f->roots[0] = neap_alloc(mutator, job->type);
  neap_external_add(mutator, MODULE_BYTES);
  if (job->deferred)
    neap_defer_end(mutator);
  return job->f->roots[0];
}

/* The wrappers fit in one block, so allocation never leaves its fast path. */
static void check_modules(fixture *f, bool deferred) {
  linker job = {f, module_type(f), deferred};
  for (size_t i = 0; i < 500; i++) {
    assert_non_null(neap_enter(f->mutator, link_module, &job));
    assert_at_most(stats_of(f).external_bytes, 64 * MIB);
  }
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).external_bytes, 0);
}

static void dead_modules_are_freed_as_fast_as_they_are_linked(void **state) {
  check_modules(*state, false);
}

static void so_are_those_reported_under_a_deferral(void **state) {
  check_modules(*state, true);
}

static void live_external_memory_widens_the_budget(void **state) {
  fixture *f = *state;
  const neap_type *type = module_type(f);
  for (size_t i = 0; i < 1000; i++) {
    assert_int_equal(list_grow(f->mutator, type, &f->roots[0], 1), 1);
    neap_external_add(f->mutator, MODULE_BYTES);
  }
  assert_int_equal(stats_of(f).external_bytes, 1000 * MODULE_BYTES);
  assert_at_most(stats_of(f).full_collections, 50);
}

#define BUFFER_BYTES (64 * KIB)

/* Its own allocation is excused from the queue, which must not excuse the other thread's. */
static bool finalize_and_allocate(worker *self) {
  while (!self->stop) {
    if (neap_finalizer_next(self->mutator)) {
      neap_external_remove(self->f->heap, BUFFER_BYTES);
      if (!neap_alloc_array(self->mutator, self->f->bytes_type, 16 * KIB))
        return false;
    }
    *(_Atomic bool *)self->data = true;
    compute(40000);
    neap_safepoint(self->mutator);
  }
  return true;
}

static void a_drainer_that_allocates_keeps_finalized_buffers_within_the_bound(void **state) {
  fixture *f = *state;
  gauge *meter = gauge_open(f);
  static _Atomic bool draining;
  draining = false;
  worker drainer;
  workers_start(f, &drainer, 1, finalize_and_allocate, &draining);
  AWAIT(f->mutator, draining);
  for (size_t i = 0; i < 512 * MIB / BUFFER_BYTES; i++) {
    assert_true(neap_finalizer_add(f->mutator, f->roots[0] = new_node(f, i)));
    neap_external_add(f->mutator, BUFFER_BYTES);
    gauge_sample(meter);
  }
  workers_join(&drainer, 1);
  assert_within_bound(meter, BUFFER_BYTES, 2);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(the_count_follows_any_thread, "reducer=off"),
      EVERY_MODE(dead_modules_are_freed_as_fast_as_they_are_linked),
      EVERY_MODE(so_are_those_reported_under_a_deferral),
      BOTH_WAYS(live_external_memory_widens_the_budget, ""),
      WITH(a_drainer_that_allocates_keeps_finalized_buffers_within_the_bound, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
