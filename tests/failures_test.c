/* Each request that the library makes of the system fails in turn. The result is an error, NULL or
 * slower progress: never a crash, a hang, a leak or a lost object. */
/* wraps: mmap munmap madvise pthread_create eventfd */
/* wraps: malloc calloc realloc aligned_alloc strdup free */
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

typedef enum { NOTHING, MAPPING, ADVICE, MEMORY, THREAD, DESCRIPTOR } resource;

static struct {
  _Atomic resource failing;
  _Atomic size_t first, last; /* the calls that fail, counted from 0 */
  _Atomic size_t calls;
  _Atomic long allocations, mappings; /* outstanding */
} plan;

static bool refuses(resource asked) {
  if (asked != plan.failing)
    return false;
  size_t call = plan.calls++;
  if (call < plan.first || call > plan.last)
    return false;
  errno = asked == DESCRIPTOR ? EMFILE : ENOMEM;
  return true;
}

static void *counted(void *memory) {
  plan.allocations += memory != NULL;
  return memory;
}

#define WRAP(type, name, ...)                                                                      \
  type __real_##name(__VA_ARGS__);                                                                 \
  type __wrap_##name(__VA_ARGS__);                                                                 \
  type __wrap_##name(__VA_ARGS__)

WRAP(void *, mmap, void *start, size_t bytes, int protection, int flags, int file, off_t offset) {
  void *mapped =
      refuses(MAPPING) ? MAP_FAILED : __real_mmap(start, bytes, protection, flags, file, offset);
  plan.mappings += mapped != MAP_FAILED;
  return mapped;
}

WRAP(int, munmap, void *start, size_t bytes) {
  plan.mappings--;
  return __real_munmap(start, bytes);
}

WRAP(int, madvise, void *start, size_t bytes, int advice) {
  enum { DONTNEED_LOCKED = 24 };
  if (advice == DONTNEED_LOCKED && is_emulated())
    return -1; /* qemu-user reports success for advice that it ignores */
  return refuses(ADVICE) ? -1 : __real_madvise(start, bytes, advice);
}

WRAP(void *, malloc, size_t bytes) {
  return refuses(MEMORY) ? NULL : counted(__real_malloc(bytes));
}

WRAP(void *, calloc, size_t count, size_t bytes) {
  return refuses(MEMORY) ? NULL : counted(__real_calloc(count, bytes));
}

WRAP(void *, realloc, void *old, size_t bytes) {
  void *moved = refuses(MEMORY) ? NULL : __real_realloc(old, bytes);
  return old ? moved : counted(moved);
}

WRAP(void *, aligned_alloc, size_t alignment, size_t bytes) {
  return refuses(MEMORY) ? NULL : counted(__real_aligned_alloc(alignment, bytes));
}

WRAP(char *, strdup, const char *text) {
  return refuses(MEMORY) ? NULL : counted(__real_strdup(text));
}

WRAP(void, free, void *memory) {
  plan.allocations -= memory != NULL;
  __real_free(memory);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *arg) {
  return refuses(THREAD) ? EAGAIN : __real_pthread_create(thread, attributes, run, arg);
}

WRAP(int, eventfd, unsigned count, int flags) {
  return refuses(DESCRIPTOR) ? -1 : __real_eventfd(count, flags);
}

/* A program that checks every result, and goes on with whatever it was given. */
typedef struct {
  neap_mutator *mutator;
  const neap_type *node_type, *bytes_type;
  void *list, *weak, *ephemeron, *stack;
  size_t length, made, finalizers;
  _Atomic size_t destroyed;
} program;

static bool anything_was_refused(void) {
  return plan.calls > plan.first;
}

/* Nothing may fail without cause. */
static bool granted(bool succeeded) {
  assert_true(succeeded || anything_was_refused());
  return succeeded;
}

static bool explained(const void *result, const neap_error *error) {
  if (!granted(result != NULL)) {
    assert_int_equal(error->code, plan.failing == THREAD ? EAGAIN : ENOMEM);
    assert_at_least(strlen(error->message), 10);
  }
  return result != NULL;
}

static void count_destruction(void *object, void *data) {
  (void)object;
  ((program *)data)->destroyed++;
}

static void visit_program(neap_visitor *visitor, void *data) {
  const program *self = data;
  const void *roots[] = {self->list, self->weak, self->ephemeron, self->stack};
  neap_visit(visitor, roots, LENGTH(roots));
}

static bool register_types(program *self, neap_heap *heap) {
  static const neap_field fields[] = {{"next", offsetof(node, next)}, {"id", offsetof(node, id)}};
  neap_error error;
  self->node_type = neap_type_register(heap,
                                       &(neap_type_info){.size = sizeof(node),
                                                         .refs = NEAP_SLOT(node, next),
                                                         .weak_refs = NEAP_SLOT(node, other),
                                                         .element_size = 8,
                                                         .element_refs = 1,
                                                         .fields = fields,
                                                         .field_count = LENGTH(fields),
                                                         .destroy = count_destruction,
                                                         .data = self},
                                       &error);
  if (!explained(self->node_type, &error))
    return false;
  self->bytes_type = neap_type_register(heap, &(neap_type_info){.element_size = 1}, &error);
  return explained(self->bytes_type, &error);
}

static void allocate(program *self) {
  size_t grown = list_grow(self->mutator, self->node_type, &self->list, 1500);
  granted(grown == 1500);
  self->length += grown;
  self->made += grown;
  static const size_t sizes[] = {100, 5000, 70 * KIB, 3 * MIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    char *data = neap_alloc_array(self->mutator, self->bytes_type, sizes[i]);
    if (granted(data != NULL)) {
      assert_int_equal(data[0] | data[sizes[i] - 1], 0); /* even if its release was refused */
      data[0] = data[sizes[i] - 1] = 1;
    }
  }
}

static void use_weakness(program *self) {
  granted((self->weak = neap_weak_new(self->mutator, self->list)) != NULL);
  granted((self->ephemeron = neap_ephemeron_new(self->mutator, self->list, self->weak)) != NULL);
  granted((self->stack = neap_stack_new(self->mutator, 4)) != NULL);
  node *doomed = node_new(self->mutator, self->node_type, 9);
  self->made += granted(doomed != NULL);
  if (doomed)
    self->finalizers += granted(neap_finalizer_add(self->mutator, doomed));
}

static void check_survivors(program *self) {
  assert_true(list_is_intact(self->list, self->length));
  if (self->weak)
    assert_ptr_equal(neap_weak_get(self->mutator, self->weak), self->list);
  if (self->ephemeron)
    assert_ptr_equal(neap_ephemeron_value(self->mutator, self->ephemeron), self->weak);
  for (; self->finalizers > 0; self->finalizers--)
    assert_true(node_is(neap_finalizer_next(self->mutator), 9));
}

static void observe_nothing(const neap_event *event, void *data) {
  (void)event, (void)data;
}

static void work(program *self, neap_heap *heap) {
  granted(neap_subscribe(heap, observe_nothing, NULL));
  granted(neap_handle_new(self->mutator, NULL) != NULL);
  if (!granted(neap_finalizer_fd(heap) >= 0))
    assert_int_equal(errno, EMFILE);
  for (size_t round = 0; round < 2; round++) {
    allocate(self);
    neap_collect(self->mutator, NEAP_EDEN);
    use_weakness(self);
    neap_collect(self->mutator, NEAP_REDUCE);
    check_survivors(self);
  }
}

static void run_program(const char *options) {
  program self = {0};
  neap_error error;
  neap_heap *heap =
      neap_heap_create(&(neap_config){.options = options, .precise_stacks = true}, &error);
  if (!explained(heap, &error))
    return;
  self.mutator = neap_attach(heap);
  if (granted(self.mutator != NULL)) {
    if (register_types(&self, heap) && granted(neap_roots_add(self.mutator, visit_program, &self)))
      work(&self, heap);
    neap_detach(self.mutator);
  } else {
    assert_int_equal(errno, ENOMEM);
  }
  neap_heap_destroy(heap);
  assert_int_equal(self.destroyed, self.made);
}

static void start_refusing(resource failing, size_t first, size_t last) {
  plan.calls = 0;
  plan.first = first;
  plan.last = last;
  plan.failing = failing;
}

static bool run_with_refusals(const char *options, resource failing, size_t first, size_t last) {
  plan.allocations = plan.mappings = 0;
  start_refusing(failing, first, last);
  run_program(options);
  plan.failing = NOTHING;
  assert_int_equal(plan.allocations, 0);
  assert_int_equal(plan.mappings, 0);
  return anything_was_refused();
}

/* Each call fails alone, and then with all that follow it. */
static void refuse_each(resource failing) {
  static const char *const modes[] = {"heap-limit=32M,markers=3", "heap-limit=32M,concurrent=off",
                                      "heap-limit=32M,verify=on"};
  size_t refused = 0;
  for (size_t i = 0; i < LENGTH(modes); i++)
    for (size_t call = 0; run_with_refusals(modes[i], failing, call, call); call++, refused++)
      run_with_refusals(modes[i], failing, call, SIZE_MAX);
  assert_at_least(refused, LENGTH(modes));
}

static void each_mapping_may_fail(void **state) {
  (void)state;
  refuse_each(MAPPING);
}

static void each_advice_may_fail(void **state) {
  (void)state;
  refuse_each(ADVICE);
}

static void each_allocation_may_fail(void **state) {
  (void)state;
  refuse_each(MEMORY);
}

static void each_thread_may_fail(void **state) {
  (void)state;
  refuse_each(THREAD);
}

static void the_descriptor_may_fail(void **state) {
  (void)state;
  refuse_each(DESCRIPTOR);
}

static void collect_in_child(void *data) {
  fixture *f = data;
  new_mortal(f, 0);
  churn_through(f, 2);
  collect(f, NEAP_REDUCE);
  assert_true(anything_was_refused());
  assert_dead(f, 0);
  assert_true(list_is_intact(f->roots[0], 1000));
  fixture_close(f);
}

static void a_forked_child_that_gets_no_threads_still_collects(void **state) {
  fixture *f = *state;
  grow(f, 0, 1000);
  collect(f, NEAP_FULL);
  for (size_t first = 0; first < 2; first++) {
    start_refusing(THREAD, first, SIZE_MAX);
    assert_child_succeeds(collect_in_child, f);
    plan.failing = NOTHING;
  }
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_mapping_may_fail),
      cmocka_unit_test(each_advice_may_fail),
      cmocka_unit_test(each_allocation_may_fail),
      cmocka_unit_test(each_thread_may_fail),
      cmocka_unit_test(the_descriptor_may_fail),
      WITH(a_forked_child_that_gets_no_threads_still_collects, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
