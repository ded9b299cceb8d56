/* Value stacks. To the model, each is an object whose slots are the words below its top. */
#include "tsan/stress/stress.h"

enum { MOST_STACK_WORDS = 48, LEAST_LONG_STACK_WORDS = 32 * 1024 };

/* Two stacks that share a top cannot both be resumed, so only a switch will do between those. */
void resume_value_stack(worker *self, const shadow *model) {
  neap_stack *stack = model ? model->object : NULL;
  if (self->resumed == stack)
    return;
  if (stack && self->resumed && (model->top == &self->top || chance(self, 2))) {
    neap_stack_switch(self->mutator, self->resumed, stack);
  } else {
    if (stack)
      neap_stack_resume(self->mutator, stack);
    if (self->resumed)
      neap_stack_suspend(self->mutator, self->resumed);
  }
  self->resumed = stack;
}

void write_stack_word(worker *self, const shadow *model, size_t slot, uint64_t word) {
  neap_stack *stack = model->object;
  if (chance(self, 2))
    resume_value_stack(self, model);
  if (stack == self->resumed || run.settings.no_barriers)
    stack->base[slot] = word;
  else
    neap_store_word(self->mutator, &stack->base[slot], word);
}

static uint64_t **top_of(const worker *self, const shadow *model) {
  neap_stack *stack = model->object;
  return model->top && stack == self->resumed ? model->top : &stack->top;
}

static size_t room_in(const neap_stack *stack) {
  return (size_t)(stack->end - stack->base);
}

/* A top that is bound into an object follows that object's stamp. */
void check_value_stack(const worker *self, const shadow *model) {
  const neap_stack *stack = model->object;
  EXPECT_EQUAL((uint64_t)(*top_of(self, model) - stack->base), model->slot_count);
  if (model->top && model->top != &self->top)
    EXPECT(((const uint64_t *)model->top)[-1] == model->stamp,
           "lost object: the one that holds the top of the value stack at %p", model->object);
}

static void move_top(worker *self, shadow *model) {
  const neap_stack *stack = model->object;
  size_t room = room_in(stack);
  size_t depth = below(self, 1 + (room < MOST_STACK_WORDS ? room : MOST_STACK_WORDS));
  size_t old_depth = model->slot_count;
  resume_value_stack(self, model);
  set_slot_count(model, depth);
  for (size_t slot = old_depth; slot < depth; slot++) {
    model->slots[slot] = chance(self, 8) ? self->registers[below(self, REGISTERS)] : (value){0};
    stack->base[slot] = model->slots[slot].word;
  }
  *top_of(self, model) = stack->base + depth;
}

/* To nothing, to the worker's, or into an object that only the stack keeps alive. */
static void bind_top(worker *self, shadow *model) {
  model->top = chance(self, 3) ? NULL : &self->top;
  if (chance(self, 3)) {
    uint64_t *holder = allocate(self, BYTES, 1);
    holder[0] = model->stamp = random_bits(&self->random) | 1;
    model->top = (uint64_t **)&holder[1];
  }
  neap_stack_bind_top(self->mutator, model->object, model->top);
}

void make_value_stack(worker *self) {
  neap_stack *stack = neap_stack_new(self->mutator, below(self, 2 * (size_t)MOST_STACK_WORDS));
  shadow *model = new_shadow(self, VALUE_STACK, stack, 0);
  move_top(self, model);
  if (chance(self, 2))
    bind_top(self, model);
  hold(self, model);
}

/* Returns the model of the stack that has the words now, which only the caller knows of. */
static shadow *grow(worker *self, shadow *outgrown, size_t words) {
  neap_stack *stack = neap_stack_grow(self->mutator, outgrown->object, words);
  EXPECT(stack && room_in(stack) >= words, "cannot grow a value stack to %zu words", words);
  if (stack == outgrown->object)
    return outgrown;
  shadow *model = new_shadow(self, VALUE_STACK, stack, outgrown->slot_count);
  for (size_t slot = 0; slot < model->slot_count; slot++)
    model->slots[slot] = outgrown->slots[slot];
  model->top = outgrown->top;
  model->stamp = outgrown->stamp;
  outgrown->top = NULL;
  outgrown->slot_count = 0;
  if (self->resumed == outgrown->object)
    self->resumed = stack;
  check_object(self, outgrown);
  return model;
}

static shadow *pick_value_stack(worker *self) {
  for (size_t tries = 0; tries < REGISTERS; tries++) {
    shadow *model = pick_object(self);
    if (model && model->kind == VALUE_STACK)
      return model;
  }
  return NULL;
}

/* Only a long stack can grow in place by more than its cell's slack. */
static void grow_any(worker *self, shadow *model) {
  size_t words = below(self, 4 * (size_t)MOST_STACK_WORDS);
  if (chance(self, 32)) {
    model = grow(self, model, LEAST_LONG_STACK_WORDS);
    words = LEAST_LONG_STACK_WORDS + below(self, LEAST_LONG_STACK_WORDS / 2);
  }
  self->frame->scratch = model->object;
  model = grow(self, model, words);
  self->frame->scratch = NULL;
  check_with_owners(self, model);
  hold(self, model);
}

void alter_value_stack(worker *self) {
  shadow *model = pick_value_stack(self);
  if (!model)
    return;
  if (chance(self, 2))
    move_top(self, model);
  else if (chance(self, 2))
    bind_top(self, model);
  else
    grow_any(self, model);
}
