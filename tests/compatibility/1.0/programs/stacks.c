/* Value stacks, native coroutines, and leaving and entering the runtime. */
#include "tests/compatibility/1.0/programs/common.h"

#include <ucontext.h>

static host h;

static void value_stacks(void) {
  h = host_open_exact();
  neap_stack *stack = kept(&h, neap_stack_new(h.me, 4));
  CHECK(stack->top == stack->base && stack->end >= stack->base + 4);
  neap_stack_resume(h.me, stack);
  for (uint64_t number = 1; number <= 3; number++) {
    uintptr_t word = (uintptr_t)node_new(&h, number);
    *stack->top++ = word;
  }
  CHECK(live_nodes(&h) == 3);
  stack->top--;
  neap_stack_suspend(h.me, stack);
  CHECK(live_nodes(&h) == 2 && ((node *)(uintptr_t)stack->base[1])->number == 2);
  host_close(&h);
}

static ucontext_t caller, callee;
static _Alignas(16) char native_stacks[2][256 * 1024];
static uint64_t yielded;
static int releases;

static void resume(void *unused) {
  (void)unused;
  swapcontext(&caller, &callee);
}

static void yield(void *unused) {
  (void)unused;
  swapcontext(&callee, &caller);
}

static void count_up(void) {
  CHECK(neap_current(h.heap) == h.me);
  node *counter = node_new(&h, 0); /* only this stack refers to it */
  for (;;) {
    yielded = ++counter->number;
    CHECK(neap_coroutine_switch(h.me, NULL, yield, NULL) == h.me);
  }
}

static void release(void *stack, size_t bytes) {
  CHECK(stack == native_stacks[1] && bytes == sizeof native_stacks[1]);
  releases++;
}

static void coroutines(void) {
  h = host_open((neap_config){.options = "verify=on"});
  const size_t bytes = sizeof native_stacks[0];
  CHECK(getcontext(&callee) == 0);
  callee.uc_stack = (stack_t){.ss_sp = native_stacks[0], .ss_size = bytes};
  makecontext(&callee, count_up, 0);
  neap_coroutine *counter = neap_coroutine_new(h.me, native_stacks[0], bytes, NULL, release);
  for (uint64_t round = 1; round <= 3; round++) {
    CHECK(neap_coroutine_switch(h.me, counter, resume, NULL) == h.me);
    CHECK(yielded == round && live_nodes(&h) == 1);
  }
  neap_coroutine_finish(h.me, counter);
  CHECK(neap_coroutine_new(h.me, native_stacks[1], bytes, NULL, release) != NULL);
  host_close(&h);
  CHECK(releases == 1);
}

static void *allocate(void *number) {
  return neap_handle_new(h.me, node_new(&h, *(uint64_t *)number));
}

static void *enter(void *number) {
  return neap_enter(h.me, allocate, number);
}

static void entries_and_deferrals(void) {
  h = host_open((neap_config){.options = "concurrent=off", .precise_stacks = true});
  CHECK(((node *)neap_handle_get(enter(&(uint64_t){1})))->number == 1);
  CHECK(((node *)neap_handle_get(neap_blocking(h.me, enter, &(uint64_t){2})))->number == 2);

  neap_defer_begin(h.me);
  neap_collect(h.me, NEAP_FULL);
  neap_defer_end(h.me);
  CHECK(stats_of(&h).full_collections == 0);
  neap_safepoint(h.me); /* the inline poll must see the request */
  CHECK(stats_of(&h).full_collections == 1 && live_nodes(&h) == 2);

  neap_detach(h.me);
  CHECK(!neap_current(h.heap));
  neap_heap_destroy(h.heap);
}

int main(void) {
  value_stacks();
  coroutines();
  entries_and_deferrals();
}
