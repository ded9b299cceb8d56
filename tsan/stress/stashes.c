/* Stacks too heavy to be read in a pause, so that roots are handed over after it.
 *
 * A *stash* is a few words, spread through deep C frames or a large value stack, that hold the only
 * references to their objects. Its model is kept off the stack, where the scanner cannot see it. */
#include "tsan/stress/stress.h"

#include <stdlib.h>
#include <string.h>

enum { PLACES = 24, FRAME_WORDS = 256, LEAST_FRAMES_PER_PLACE = 2, MOST_MOVES = 64 };
/* The largest take a long call to resume while a cycle marks. */
enum { LEAST_STACK_WORDS = 12 * 1024, MOST_STACK_WORDS = 48 * 1024 };

typedef struct {
  worker *worker;
  void (*meanwhile)(worker *self);
  neap_stack *value_stack; /* NULL if the places are in C frames */
  bool is_suspended;
  size_t frames_per_place;
  uint64_t *places[PLACES];
  value contents[PLACES];
} stash;

static void put(stash *held, size_t place, value content) {
  held->contents[place] = content;
  if (held->is_suspended && !run.settings.no_barriers)
    neap_store_word(held->worker->mutator, held->places[place], content.word);
  else
    *held->places[place] = content.word;
}

static value look(const stash *held, size_t place) {
  value content = held->contents[place];
  EXPECT_EQUAL(*held->places[place], content.word);
  if (content.target)
    check_object(held->worker, content.target);
  return content;
}

/* An owner's destructor makes its loss plain to see. */
static void put_new_owner(stash *held, size_t place) {
  shadow *owner = make_object(held->worker, OWNER, 0);
  put(held, place, (value){word_of(owner->object), owner});
}

/* A scanner that ran beside these moves would miss what went from ahead of it to behind it. */
static void move_about(stash *held) {
  worker *self = held->worker;
  for (size_t left = below(self, MOST_MOVES); left > 0; left--) {
    size_t place = below(self, PLACES);
    value taken = look(held, place);
    if (chance(self, 8)) {
      put_new_owner(held, place);
    } else if (chance(self, 8)) {
      size_t index = below(self, REGISTERS);
      put(held, place, self->registers[index]);
      set_register(self, index, taken);
    } else {
      size_t other = below(self, PLACES);
      put(held, place, look(held, other));
      put(held, other, taken);
    }
    neap_safepoint(self->mutator);
  }
}

static void grow(stash *held) {
  worker *self = held->worker;
  neap_stack *outgrown = held->value_stack;
  size_t words = (size_t)(outgrown->end - outgrown->base) + below(self, LEAST_STACK_WORDS);
  neap_stack *stack = held->value_stack = neap_stack_grow(self->mutator, outgrown, words);
  EXPECT(stack, "cannot grow a value stack to %zu words", words);
  for (size_t place = 0; place < PLACES; place++)
    held->places[place] = stack->base + (held->places[place] - outgrown->base);
}

/* The markers read a suspended stack in pieces, and resuming it must give them the rest. */
static void suspend_across_snapshot(stash *held) {
  worker *self = held->worker;
  self->frame->scratch = held->value_stack;
  neap_stack_suspend(self->mutator, held->value_stack);
  held->is_suspended = true;
  start_cycle(self);
  if (chance(self, 2))
    move_about(held);
  if (chance(self, 3))
    grow(held);
  neap_stack_resume(self->mutator, held->value_stack);
  held->is_suspended = false;
  self->frame->scratch = NULL;
}

static void use(stash *held) {
  worker *self = held->worker;
  for (size_t place = 0; place < PLACES; place++)
    put_new_owner(held, place);
  held->meanwhile(self);
  move_about(held);
  if (held->value_stack && chance(self, 4))
    suspend_across_snapshot(held);
  else if (chance(self, 2))
    start_cycle(self);
  if (held->value_stack && chance(self, 4))
    grow(held);
  move_about(held);
  for (size_t place = 0; place < PLACES; place++)
    look(held, place);
}

__attribute__((noinline)) static void descend(stash *held, size_t depth) {
  /* ASan would move an array of constant size off the stack, which would then weigh nothing. */
  static const volatile size_t bytes = FRAME_WORDS * sizeof(uint64_t);
  uint64_t *words = memset(__builtin_alloca(bytes), 0, bytes);
  size_t place = depth / held->frames_per_place;
  if (place == PLACES) {
    use(held);
    return;
  }
  held->places[place] = &words[below(held->worker, FRAME_WORDS)];
  descend(held, depth + 1);
  held->places[place] = NULL;
}

static void stash_in_value_stack(stash *held) {
  worker *self = held->worker;
  size_t words = LEAST_STACK_WORDS + below(self, MOST_STACK_WORDS - LEAST_STACK_WORDS);
  neap_stack *stack = held->value_stack = neap_stack_new(self->mutator, words);
  EXPECT(stack, "cannot allocate a value stack of %zu words", words);
  neap_stack_resume(self->mutator, stack);
  stack->top = stack->base + words;
  for (size_t place = 0; place < PLACES; place++)
    held->places[place] = stack->base + place * (words / PLACES) + below(self, words / PLACES);
  use(held);
  neap_stack_suspend(self->mutator, held->value_stack);
}

static void hold_stash(worker *self, bool in_value_stack, void (*meanwhile)(worker *self)) {
  stash *held = zeroed_memory(sizeof *held);
  held->worker = self;
  held->meanwhile = meanwhile;
  held->frames_per_place = LEAST_FRAMES_PER_PLACE + below(self, 5);
  if (in_value_stack)
    stash_in_value_stack(held);
  else
    descend(held, 0);
  free(held);
  BUMP(run.stashes, 1);
}

void with_stash(worker *self, void (*meanwhile)(worker *self)) {
  hold_stash(self, run.settings.precise || chance(self, 3), meanwhile);
}

void with_value_stash(worker *self, void (*meanwhile)(worker *self)) {
  hold_stash(self, true, meanwhile);
}
