/* Arrays that change their length. One that moves leaves an array of zeros behind, which the rest
 * of the graph may still refer to. */
#include "tsan/stress/stress.h"

#include <string.h>

/* An array of the first length has a span to itself, so it may grow in place. */
enum { LONG_WORDS = 32 * 1024, SHORT_WORDS = 256, NEW_OWNERS = 12, MOST_RESIZES = 3 };

/* A stamp of zero makes every pattern zero. */
static shadow *follow_move(worker *self, shadow *emptied, void *object) {
  shadow *model = new_shadow(self, emptied->kind, object, emptied->slot_count);
  model->stamp = emptied->stamp;
  model->words = emptied->words;
  memcpy(model->slots, emptied->slots, model->slot_count * sizeof(value));
  memset(emptied->slots, 0, model->slot_count * sizeof(value));
  emptied->stamp = 0;
  check_with_owners(self, emptied);
  return model;
}

shadow *resize(worker *self, shadow *model, size_t elements) {
  size_t old_capacity = neap_capacity(self->mutator, model->object);
  if (model->words >= LONG_WORDS)
    POKE(run.growing_end, word_of(model->object) + model->words * 8);
  void *object = neap_resize(self->mutator, model->object, elements);
  EXPECT(object, "cannot resize a %s to %zu elements", kind_name(model->kind), elements);
  size_t capacity = neap_capacity(self->mutator, object);
  EXPECT(capacity >= elements, "the %s at %p has room for %zu elements, not %zu",
         kind_name(model->kind), object, capacity, elements);
  if (object != model->object)
    model = follow_move(self, model, object);
  else if (capacity > old_capacity)
    BUMP(run.extensions, 1);
  reshape(model, elements);
  if (chance(self, 2))
    reshape(model, capacity);
  return model;
}

/* An owner is left out, since its destructor would take the zeros for a second call. */
void resize_any(worker *self) {
  shadow *model = pick_object(self);
  if (!model || element_words(model->kind) == 0 || model->kind == OWNER)
    return;
  model = resize(self, model, below(self, elements_of(model) * 3 / 2 + 8));
  check_with_owners(self, model);
  hold(self, model);
}

static void add_owners(worker *self, shadow *array, size_t first_slot) {
  for (size_t i = 0; i < NEW_OWNERS && first_slot < array->slot_count; i++)
    store_new_owner(self, array, first_slot + below(self, array->slot_count - first_slot));
}

/* Into registers, which the marker has already read. */
static void rescue_last_owner(worker *self, const shadow *array) {
  size_t slot = array->slot_count;
  while (slot > 0 && !array->slots[slot - 1].target)
    slot--;
  if (slot > 0)
    hold(self, array->slots[slot - 1].target);
}

/* The array has the only references to its owners. Wide elements keep a long one's model light. */
void resize_while_marking(worker *self) {
  shadow *array = chance(self, 2)
                      ? make_object(self, WIDE_ELEMENTS, LONG_WORDS + below(self, LONG_WORDS))
                      : make_object(self, VECTOR, 1 + below(self, SHORT_WORDS));
  self->frame->scratch = array->object;
  add_owners(self, array, 0);
  start_cycle(self);
  for (size_t left = 1 + below(self, MOST_RESIZES); left > 0; left--) {
    size_t elements = elements_of(array);
    size_t old_slots = array->slot_count;
    if (chance(self, 4)) {
      rescue_last_owner(self, array);
      array = resize(self, array, below(self, elements));
    } else {
      array = resize(self, array, elements + 1 + below(self, elements / 3));
    }
    self->frame->scratch = array->object;
    add_owners(self, array, old_slots);
  }
  outlast_cycle(self);
  check_with_owners(self, array);
  self->frame->scratch = NULL;
}
