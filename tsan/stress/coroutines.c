/* Native coroutines. To the model, each is an object whose slots are written in an odd way. */
#include "tsan/stress/context.h"
#include "tsan/stress/stress.h"

#include <stdlib.h>

enum { LOCALS = 4, NATIVE_STACK_BYTES = 256 * 1024 };

struct fiber {
  _Alignas(16) char stack[NATIVE_STACK_BYTES]; /* first, so that `release` can find the rest */
  native_context context;
  worker *worker;
  shadow *model;    /* NULL once the model has forgotten it */
  parcel *closure;  /* kept alive by the coroutine alone */
  uint64_t *locals; /* on the fiber's stack */
  size_t slot;      /* the write that it is being asked to make */
  uint64_t word;
  bool leaving;
  _Atomic bool released;
};

/* Unwinding is the owner's job. The release order pairs with the acquire in `vacate`, which must
 * not reuse a stack that the collector was still reading. */
static void release_stack(void *stack, size_t bytes) {
  EXPECT_EQUAL(bytes, NATIVE_STACK_BYTES);
  EXPECT(!atomic_exchange_explicit(&((fiber *)stack)->released, true, memory_order_release),
         "the stack at %p was released twice, or after neap_coroutine_finish", stack);
}

/* The last entry is made behind the library's back, once it has let go of the stack. */
static void yield(void *arg) {
  fiber *self = arg;
  context_yield(&self->context);
  if (self->leaving)
    context_exit(&self->context);
}

static void run_fiber(void *arg) {
  fiber *self = arg;
  uint64_t locals[LOCALS] = {0};
  self->locals = locals;
  neap_mutator *mutator = neap_current(run.heap);
  for (;;) {
    EXPECT(mutator == self->worker->mutator, "a coroutine woke with the wrong mutator");
    locals[self->slot] = self->word;
    make_garbage(self->worker, 256);
    mutator = neap_coroutine_switch(mutator, NULL, yield, self);
  }
}

void write_local(worker *self, shadow *model, size_t slot, uint64_t word) {
  model->fiber->slot = slot;
  model->fiber->word = word;
  neap_mutator *mutator =
      neap_coroutine_switch(self->mutator, model->object, context_enter, &model->fiber->context);
  EXPECT(mutator == self->mutator, "a switch returned the wrong mutator");
}

/* Frees the place if its coroutine is gone. Returns whether it is free. */
static bool vacate(fiber **place) {
  fiber *old = *place;
  if (!old)
    return true;
  if (!atomic_load_explicit(&old->released, memory_order_acquire))
    return false;
  if (old->model) {
    old->model->dead = true;
    old->model->fiber = NULL;
  }
  old->leaving = true;
  context_enter(&old->context);
  context_discard(&old->context);
  free(old);
  *place = NULL;
  return true;
}

void make_coroutine(worker *self) {
  fiber **place = &self->fibers[below(self, FIBERS)];
  if (!vacate(place))
    return;
  fiber *fresh = *place = zeroed_memory(sizeof *fresh);
  fresh->context = (native_context){
      .body = run_fiber, .arg = fresh, .stack = fresh->stack, .stack_bytes = sizeof fresh->stack};
  context_prepare(&fresh->context);
  fresh->worker = self;
  fresh->closure = new_chain(self, 2);
  neap_coroutine *coroutine = neap_coroutine_new(self->mutator, fresh->stack, sizeof fresh->stack,
                                                 fresh->closure, release_stack);
  /* With precise stacks the locals are not roots. */
  fresh->model = new_shadow(self, COROUTINE, coroutine, run.settings.precise ? 0 : LOCALS);
  fresh->model->fiber = fresh;
  hold(self, fresh->model);
  write_local(self, fresh->model, 0, 0);
}

void visit_coroutine(worker *self) {
  shadow *model = pick_object(self);
  if (!model || !model->fiber)
    return;
  write_local(self, model, 0, model->slot_count ? model->slots[0].word : 0);
  if (!chance(self, 4))
    return;
  fiber *finished = model->fiber;
  neap_coroutine_finish(self->mutator, model->object);
  forget_coroutine(model);
  model->slot_count = 0;
  release_stack(finished->stack, sizeof finished->stack);
}

uint64_t *coroutine_local(const shadow *model, size_t slot) {
  return &model->fiber->locals[slot];
}

void check_coroutine(const shadow *model) {
  if (!model->fiber)
    return;
  EXPECT(!PEEK(model->fiber->released), "the reachable coroutine at %p was released",
         model->object);
  EXPECT_EQUAL(check_chain(model->fiber->closure), 2);
}

void forget_coroutine(shadow *model) {
  model->fiber->model = NULL;
  model->fiber = NULL;
}

void free_fibers(worker *self) {
  for (size_t i = 0; i < FIBERS; i++)
    EXPECT(vacate(&self->fibers[i]), "a coroutine's stack was never released");
}
