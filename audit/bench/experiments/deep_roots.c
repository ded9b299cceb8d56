/* Recursion until the roots take `size` bytes, and then churn down there. Each level keeps an
 * object and makes garbage. The mode says where the roots are: "native" for the C stack, "vm" for a
 * value stack, or "callback" for an array that a root callback visits. */
#include "audit/bench/clock.h"
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

#include <pthread.h>
#include <stdlib.h>

enum { OBJECT_BYTES = 32, GARBAGE_PER_LEVEL = 8, WORDS_PER_LEVEL = 4, CHURN_PER_ROOT_BYTE = 32 };

static uint64_t descent_start_ns;
/* Of the stalls for roots at the bottom. Only the thread that is there writes them. */
static bool at_bottom;
static uint64_t stall_count, stall_total_ns;

static void observe(const neap_event *event, void *unused) {
  (void)unused;
  if (event->kind == NEAP_EVENT_STALL && strcmp(event->detail, "roots") == 0 && at_bottom) {
    stall_count++;
    stall_total_ns += event->end_ns - event->start_ns;
  }
}

__attribute__((noinline)) static void make_garbage(bench_thread *thread) {
  for (size_t i = 0; i < GARBAGE_PER_LEVEL; i++)
    stamped_new(thread->gc, OBJECT_BYTES, i);
  bench_steps(thread, GARBAGE_PER_LEVEL);
}

__attribute__((noinline)) static void churn_at_bottom(bench_thread *thread, size_t levels) {
  size_t bytes = (size_t)thread->request->size;
  result_metric("descent_ns", now_ns() - descent_start_ns);
  thread->peak_live_bytes = bytes + levels * OBJECT_BYTES;
  at_bottom = true;
  for (size_t i = 0; i < bytes * CHURN_PER_ROOT_BYTE / OBJECT_BYTES / GARBAGE_PER_LEVEL; i++)
    make_garbage(thread);
  at_bottom = false;
  bench_stop(thread);
  if (stall_count > 0)
    result_metric("own_stall_per_mb_ns", stall_total_ns / stall_count * 1000000 / bytes);
}

static void descend(bench_thread *thread, uintptr_t bottom, size_t level) {
  const uint64_t *mine = stamped_new(thread->gc, OBJECT_BYTES, level);
  make_garbage(thread);
  if ((uintptr_t)__builtin_frame_address(0) > bottom)
    descend(thread, bottom, level + 1);
  else
    churn_at_bottom(thread, level);
  stamped_check(mine, OBJECT_BYTES, level);
}

static void *descend_attached(void *argument) {
  bench_thread *thread = argument;
  thread->gc = gc_attach();
  descent_start_ns = now_ns();
  descend(thread, (uintptr_t)__builtin_frame_address(0) - (size_t)thread->request->size, 0);
  gc_detach(thread->gc);
  return NULL;
}

static void *descend_on_large_stack(void *argument) {
  bench_thread *thread = argument;
  gc_thread *blocked = thread->gc;
  pthread_attr_t attributes;
  pthread_t deep;
  pthread_attr_init(&attributes);
  if (pthread_attr_setstacksize(&attributes, (size_t)thread->request->size + MIB) != 0 ||
      pthread_create(&deep, &attributes, descend_attached, thread) != 0)
    result_fail("cannot start a thread with a stack that large");
  pthread_join(deep, NULL);
  pthread_attr_destroy(&attributes);
  thread->gc = blocked;
  return NULL;
}

/* A level is its object and some small integers. */
static void push_levels(bench_thread *thread, neap_stack *stack, size_t levels) {
  descent_start_ns = now_ns();
  for (size_t level = 0; level < levels; level++) {
    const uint64_t *mine = stamped_new(thread->gc, OBJECT_BYTES, level);
    *stack->top++ = (uintptr_t)mine;
    for (size_t word = 1; word < WORDS_PER_LEVEL; word++)
      *stack->top++ = word;
    make_garbage(thread);
  }
  churn_at_bottom(thread, levels);
  for (size_t level = 0; level < levels; level++)
    stamped_check(neap_load(stack->base + level * WORDS_PER_LEVEL), OBJECT_BYTES, level);
}

static void visit_stack(neap_visitor *visitor, void *data) {
  const neap_stack *stack = data;
  neap_visit(visitor, stack->base, (size_t)(stack->top - stack->base));
}

static void run(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  size_t levels = bench_share(thread, thread->request->size / (double)(8 * WORDS_PER_LEVEL));
  bench_check(neap_subscribe(gc_heap, observe, NULL), "a subscriber was refused");
  if (bench_mode_is(thread, "native")) {
    gc_blocking(gc, descend_on_large_stack, thread);
  } else if (bench_mode_is(thread, "vm")) {
    neap_stack *stack = allocated(neap_stack_new(gc, levels * WORDS_PER_LEVEL));
    neap_stack_resume(gc, stack);
    push_levels(thread, stack, levels);
    neap_stack_suspend(gc, stack);
  } else {
    uint64_t *words = allocated(calloc(levels * WORDS_PER_LEVEL, sizeof *words));
    neap_stack stack = {.base = words, .top = words};
    bench_check(neap_roots_add(gc, visit_stack, &stack), "a root callback was refused");
    push_levels(thread, &stack, levels);
    neap_roots_remove(gc, visit_stack, &stack);
    free(words);
  }
}

const bench_program deep_roots_program = {.name = "deep-roots", .run = run};
