/* Churn beside `size` suspended coroutines, each with the only reference to an object. The mode is
 * "native" for C stacks, "vm" for value stacks, or "none". */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/ring.h"
#include "audit/bench/workloads/stamp.h"

#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

enum { OBJECT_BYTES = 64, NATIVE_STACK_BYTES = 64 * 1024, VM_STACK_WORDS = 64 };

typedef struct {
  ucontext_t context;
  uint64_t stamp;
  bool done;
  char stack[NATIVE_STACK_BYTES];
} fiber;

static ucontext_t scheduler;
static fiber *running;

static void swap_in(void *to) {
  running = to;
  swapcontext(&scheduler, &running->context);
}

static void swap_out(void *from) {
  swapcontext(&((fiber *)from)->context, &scheduler);
}

static void fiber_main(void) {
  fiber *self = running;
  gc_thread *gc = neap_current(gc_heap);
  const uint64_t *object = stamped_new(gc, OBJECT_BYTES, self->stamp);
  gc = neap_coroutine_switch(gc, NULL, swap_out, self);
  stamped_check(object, OBJECT_BYTES, self->stamp);
  self->done = true;
  neap_coroutine_switch(gc, NULL, swap_out, self);
}

static neap_coroutine *fiber_start(gc_thread *gc, fiber *fresh, uint64_t stamp) {
  fresh->stamp = stamp;
  getcontext(&fresh->context);
  fresh->context.uc_stack = (stack_t){.ss_sp = fresh->stack, .ss_size = sizeof fresh->stack};
  makecontext(&fresh->context, fiber_main, 0);
  neap_coroutine *coroutine =
      allocated(neap_coroutine_new(gc, fresh->stack, sizeof fresh->stack, NULL, NULL));
  neap_coroutine_switch(gc, coroutine, swap_in, fresh);
  return coroutine;
}

static void measure(bench_thread *thread) {
  bench_restart(thread);
  ring_churn(thread);
  bench_stop(thread);
}

static void run_native(bench_thread *thread, size_t count) {
  gc_thread *gc = thread->gc;
  fiber *fibers = allocated(calloc(count, sizeof *fibers));
  neap_coroutine **coroutines = gc_alloc_slots(gc, count);
  for (size_t i = 0; i < count; i++)
    gc_store(gc, &coroutines[i], fiber_start(gc, &fibers[i], i));
  thread->peak_live_bytes += count * (size_t)getpagesize(); /* the least that a stack can touch */
  measure(thread);
  for (size_t i = 0; i < count; i++) {
    neap_coroutine_switch(gc, coroutines[i], swap_in, &fibers[i]);
    bench_check(fibers[i].done, "a coroutine did not resume");
    neap_coroutine_finish(gc, coroutines[i]);
  }
  free(fibers);
}

static void run_vm(bench_thread *thread, size_t count) {
  gc_thread *gc = thread->gc;
  neap_stack **stacks = gc_alloc_slots(gc, count);
  for (size_t i = 0; i < count; i++) {
    neap_stack *stack = allocated(neap_stack_new(gc, VM_STACK_WORDS));
    gc_store(gc, &stacks[i], stack);
    neap_stack_resume(gc, stack);
    const uint64_t *object = stamped_new(gc, OBJECT_BYTES, i);
    *stack->top++ = (uintptr_t)object;
    neap_stack_suspend(gc, stack);
  }
  thread->peak_live_bytes += count * VM_STACK_WORDS * sizeof(uint64_t);
  measure(thread);
  for (size_t i = 0; i < count; i++, gc_poll(gc))
    stamped_check(neap_load(stacks[i]->base), OBJECT_BYTES, i);
}

static void run(bench_thread *thread) {
  if (bench_mode_is(thread, "none")) {
    measure(thread);
    return;
  }
  size_t count = bench_share(thread, thread->request->size);
  thread->peak_live_bytes = count * (OBJECT_BYTES + sizeof(void *));
  if (bench_mode_is(thread, "vm"))
    run_vm(thread, count);
  else
    run_native(thread, count);
}

const bench_program coroutines_program = {.name = "coroutines", .run = run};
