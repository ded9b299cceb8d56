#include "tsan/stress/context.h"

#include "tsan/support/expect.h"

/* Null unless that sanitizer's runtime is in the process. */
__attribute__((weak)) void *__tsan_get_current_fiber(void);
__attribute__((weak)) void *__tsan_create_fiber(unsigned flags);
__attribute__((weak)) void __tsan_destroy_fiber(void *fiber);
__attribute__((weak)) void __tsan_switch_to_fiber(void *fiber, unsigned flags);
__attribute__((weak)) void __sanitizer_start_switch_fiber(void **fake_stack, const void *stack,
                                                          size_t bytes);
__attribute__((weak)) void __sanitizer_finish_switch_fiber(void *fake_stack, const void **old_stack,
                                                           size_t *old_bytes);

/* makecontext passes only ints. */
static _Thread_local native_context *entering;

static void arrive_inside(native_context *context, void *fake_stack) {
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(fake_stack, &context->outside_stack, &context->outside_bytes);
}

/* With no place to save it, ASan frees the context's fake stack. */
static void go_outside(native_context *context, void **fake_stack) {
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(fake_stack, context->outside_stack, context->outside_bytes);
  if (__tsan_switch_to_fiber)
    __tsan_switch_to_fiber(context->tsan_outside, 0);
  swapcontext(&context->inside, &context->outside);
}

static void start(void) {
  native_context *context = entering;
  arrive_inside(context, NULL);
  context->body(context->arg);
}

void context_prepare(native_context *context) {
  EXPECT(getcontext(&context->inside) == 0, "getcontext failed");
  context->inside.uc_stack = (stack_t){.ss_sp = context->stack, .ss_size = context->stack_bytes};
  context->inside.uc_link = NULL;
  makecontext(&context->inside, start, 0);
  if (__tsan_create_fiber)
    context->tsan_inside = __tsan_create_fiber(0);
}

void context_enter(void *context) {
  native_context *target = entering = context;
  void *fake_stack = NULL;
  if (__sanitizer_start_switch_fiber)
    __sanitizer_start_switch_fiber(&fake_stack, target->stack, target->stack_bytes);
  if (__tsan_switch_to_fiber) {
    target->tsan_outside = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(target->tsan_inside, 0);
  }
  swapcontext(&target->outside, &target->inside);
  if (__sanitizer_finish_switch_fiber)
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
}

void context_yield(void *context) {
  void *fake_stack = NULL;
  go_outside(context, &fake_stack);
  arrive_inside(context, fake_stack);
}

void context_exit(native_context *context) {
  go_outside(context, NULL);
}

void context_discard(native_context *context) {
  if (__tsan_destroy_fiber)
    __tsan_destroy_fiber(context->tsan_inside);
}
