/* At every safepoint the program's frames and registers are scanned, and the library's are not. */
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <sys/resource.h>

typedef struct {
  fixture *f;
  neap_stack *values;
  uintptr_t hidden; /* an object's address, inverted */
} scene;

static void *collect_elsewhere(void *data) {
  fixture *f = data;
  neap_mutator *mutator = neap_attach(f->heap);
  neap_collect(mutator, NEAP_FULL);
  neap_detach(mutator);
  return NULL;
}

static void *join_collecting_thread(void *f) {
  return thread_join(NULL, thread_start(collect_elsewhere, f));
}

static void *collect_here(void *data) {
  neap_collect(((fixture *)data)->mutator, NEAP_FULL);
  return NULL;
}

static void *enter_and_collect(void *data) {
  return neap_enter(((fixture *)data)->mutator, collect_here, data);
}

static void *nothing(void *unused) {
  return unused;
}

static void ignore_entry(const neap_census_entry *entry, void *data) {
  (void)entry, (void)data;
}

static void stay(void *unused) {
  (void)unused;
}

/* Each is a tail call, so that no frame of the test's own lies on the litter. */
#define CALL(name, expression)                                                                     \
  static void name(const scene *at) {                                                              \
    neap_mutator *me = at->f->mutator;                                                             \
    (void)(expression);                                                                            \
  }
CALL(alloc, neap_alloc_slow(me, at->f->node_type, 0))
CALL(alloc_large, neap_alloc_slow(me, at->f->bytes_type, MIB))
CALL(safepoint, neap_safepoint_slow(me))
CALL(enter, neap_enter_slow(me, nothing, NULL))
CALL(blocking, neap_blocking(me, nothing, NULL))
CALL(attach, (me ? neap_attach(at->f->heap) : NULL))
CALL(defer, neap_defer_begin(me))
CALL(idle, neap_idle(me))
CALL(external, neap_external_add(me, 1))
CALL(weak, neap_weak_new(me, NULL))
CALL(ephemeron, neap_ephemeron_new(me, NULL, NULL))
CALL(stack, neap_stack_new(me, 1))
CALL(resume, neap_stack_resume(me, at->f->roots[0]))
CALL(suspend, neap_stack_suspend(me, at->values))
CALL(coroutine, neap_coroutine_new(me, at->f->roots, 8, NULL, NULL))
CALL(switching, neap_coroutine_switch(me, NULL, stay, NULL))
CALL(collecting, neap_collect(me, NEAP_FULL))
CALL(queue_all, neap_finalizer_queue_all(me))
CALL(census, neap_census(me, ignore_entry, NULL, NULL))
CALL(snapshot, neap_snapshot_write(me, "", NULL))
CALL(reentering, neap_blocking(me, enter_and_collect, at->f))

static void (*const calls[])(const scene *) = {
    alloc,     alloc_large, safepoint,  enter,     blocking, attach,   defer,
    idle,      external,    weak,       ephemeron, stack,    resume,   suspend,
    coroutine, switching,   collecting, queue_all, census,   snapshot, reentering};

/* Leaves the word all over the dead stack, as a deep call that has returned does. */
__attribute__((noinline)) static void litter(uintptr_t hidden) {
  uintptr_t words[1024];
  for (size_t i = 0; i < LENGTH(words); i++)
    words[i] = ~hidden;
  neap_keep_alive(words);
}

/* With concurrent=off, the full collection that is pending runs at the next safepoint. */
__attribute__((noinline)) static void prepare(scene *at) {
  fixture *f = at->f;
  f->roots[0] = neap_stack_new(f->mutator, 1);
  at->values = neap_stack_new(f->mutator, 1);
  neap_stack_resume(f->mutator, at->values);
  at->hidden = ~(uintptr_t)new_mortal(f, 0);
  request_collection(f, NEAP_FULL);
}

__attribute__((noinline)) static void call_on_litter(const scene *at, size_t which) {
  litter(at->hidden);
  calls[which](at);
  neap_keep_alive(NULL);
}

__attribute__((noinline)) static void call_holding(const scene *at, size_t which) {
  const node *held = (const node *)~at->hidden;
  neap_keep_alive(held);
  calls[which](at);
  neap_keep_alive(held);
}

/* Returns how many times the object died in the one call. */
static size_t deaths_in(void (*caller)(const scene *, size_t), size_t which) {
  litter(UINTPTR_MAX);
  scene at = {.f = fixture_open_with(&(neap_config){.options = "concurrent=off,heap-limit=64M"})};
  prepare(&at);
  litter(UINTPTR_MAX);
  assert_int_equal(stats_of(at.f).full_collections, 0);
  caller(&at, which);
  assert_at_least(stats_of(at.f).full_collections, 1);
  size_t deaths = at.f->deaths;
  if (calls[which] == defer)
    neap_defer_end(at.f->mutator);
  if (calls[which] == attach)
    neap_detach(at.f->mutator);
  fixture_close(at.f);
  return deaths;
}

static void stale_words_under_the_callers_frame_keep_nothing(void **state) {
  (void)state;
  skip_if_instrumented(); /* such builds have no tail calls */
  for (size_t which = 0; which < LENGTH(calls); which++)
    if (deaths_in(call_on_litter, which) != 1)
      fail_msg("call %zu kept a dead object", which);
}

static void the_callers_locals_are_roots_in_every_call(void **state) {
  (void)state;
  for (size_t which = 0; which < LENGTH(calls); which++)
    if (deaths_in(call_holding, which) != 0)
      fail_msg("call %zu lost a live object", which);
}

static void *collect_around(void *object) {
  return join_collecting_thread(((node *)object)->other);
}

__attribute__((noinline)) static void block_with_only_an_argument(fixture *f) {
  node *only = new_mortal(f, 0);
  only->other = f;
  neap_blocking(f->mutator, collect_around, only);
}

static void the_argument_of_blocking_is_a_root(void **state) {
  fixture *f = *state;
  block_with_only_an_argument(f);
  assert_int_equal(stats_of(f).full_collections, 1);
  assert_alive(f, 0);
}

__attribute__((noinline)) static size_t descend(fixture *f, size_t depth) {
  char frame[KIB];
  neap_keep_alive(frame);
  const node *mine = new_mortal(f, depth);
  if (depth == 0)
    collect(f, NEAP_FULL);
  return (depth ? descend(f, depth - 1) : 0) + node_is(mine, depth);
}

static void raise_the_limit_and_descend(void *data) {
  fixture *f = data;
  struct rlimit limit;
  assert_int_equal(getrlimit(RLIMIT_STACK, &limit), 0);
  size_t depth = (limit.rlim_cur + 8 * MIB) / KIB;
  limit.rlim_cur += 24 * MIB;
  assert_int_equal(setrlimit(RLIMIT_STACK, &limit), 0);
  assert_int_equal(descend(f, depth), depth + 1);
  assert_int_equal(f->deaths, 0);
}

static void the_stack_limit_may_be_raised_after_attaching(void **state) {
  skip_if_instrumented();
  struct rlimit limit;
  assert_int_equal(getrlimit(RLIMIT_STACK, &limit), 0);
  if (limit.rlim_cur > 64 * MIB || limit.rlim_max < limit.rlim_cur + 24 * MIB)
    skip();
  assert_child_succeeds(raise_the_limit_and_descend, *state);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(stale_words_under_the_callers_frame_keep_nothing),
      cmocka_unit_test(the_callers_locals_are_roots_in_every_call),
      SCANNED(the_argument_of_blocking_is_a_root, "reducer=off"),
      SCANNED(the_stack_limit_may_be_raised_after_attaching, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
