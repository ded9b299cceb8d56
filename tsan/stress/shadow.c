/* Reads and writes that keep the heap and the model in step. */
#include "tsan/stress/stress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

shadow *new_shadow(worker *self, object_kind kind, void *object, size_t slot_count) {
  EXPECT(object, "cannot allocate a %s", kind_name(kind));
  shadow *model = zeroed_memory(sizeof *model + slot_count * sizeof(value));
  model->kind = kind;
  model->object = object;
  model->slot_count = slot_count;
  model->slots = model->first_slots;
  model->next = self->shadows;
  self->shadows = model;
  POKE(run.sightings[below(self, SIGHTINGS)], word_of(object));
  return model;
}

static void free_later_slots(shadow *model) {
  if (model->slots != model->first_slots)
    free(model->slots);
}

void set_slot_count(shadow *model, size_t slot_count) {
  if (slot_count > model->slot_count) {
    value *slots = zeroed_memory(slot_count * sizeof(value));
    memcpy(slots, model->slots, model->slot_count * sizeof(value));
    free_later_slots(model);
    model->slots = slots;
  }
  model->slot_count = slot_count;
}

void free_shadow(shadow *model) {
  free_later_slots(model);
  free(model);
}

static value read_register(const worker *self, size_t index) {
  EXPECT_EQUAL(self->frame->registers[index], self->registers[index].word);
  return self->registers[index];
}

shadow *pick_object(worker *self) {
  return read_register(self, below(self, REGISTERS)).target;
}

void set_register(worker *self, size_t index, value content) {
  self->registers[index] = content.target ? content : (value){0};
  self->frame->registers[index] = self->registers[index].word;
}

void hold(worker *self, shadow *model) {
  uint64_t word = word_of(model->object);
  if (model->words && chance(self, 4))
    word += below(self, model->words * 8);
  if (run.settings.boxed && chance(self, 2))
    word |= BOX_TAG;
  set_register(self, below(self, REGISTERS), (value){word, model});
}

void set_handle(worker *self, size_t index, value content) {
  self->in_handles[index] = content;
  if (self->handles[index] && content.target && chance(self, 2)) {
    neap_handle_set(self->mutator, self->handles[index], pointer_of(content.word));
    return;
  }
  neap_handle_free(self->mutator, self->handles[index]);
  self->handles[index] = NULL;
  if (!content.target)
    return;
  self->handles[index] = neap_handle_new(self->mutator, pointer_of(content.word));
  EXPECT(self->handles[index], "cannot make a handle");
}

value read_handle(const worker *self, size_t index) {
  if (self->handles[index])
    EXPECT_EQUAL(word_of(neap_handle_get(self->handles[index])), self->in_handles[index].word);
  return self->in_handles[index];
}

bool is_table(const shadow *model) {
  return model->kind == TABLE || model->kind == LATE_TABLE;
}

bool is_weak_slot(const shadow *model, size_t slot) {
  return model->kind == WEAK || model->kind == EPHEMERON || (is_table(model) && slot % 2 == 1);
}

/* Junk in a weak slot could be cleared at any time. A late one would hand out a finalizable object
 * while another worker finalized it. */
value fit_for_slot(const shadow *model, size_t slot, value content) {
  bool is_unfit =
      !content.target || (model->kind == LATE_TABLE && content.target->kind == FINALIZABLE);
  return is_unfit && is_weak_slot(model, slot) ? (value){0} : content;
}

static uint64_t load_word(worker *self, const shadow *model, size_t slot) {
  switch (model->kind) {
  case WEAK:
    return word_of(neap_weak_get(self->mutator, model->object));
  case EPHEMERON:
    return word_of(slot == KEY ? neap_ephemeron_key(self->mutator, model->object)
                               : neap_ephemeron_value(self->mutator, model->object));
  case VALUE_STACK:
    return ((const neap_stack *)model->object)->base[slot];
  case COROUTINE:
    return *coroutine_local(model, slot);
  default:
    return is_weak_slot(model, slot)
               ? word_of(neap_weak_load(self->mutator, laid_out_slot(model, slot)))
               : *laid_out_slot(model, slot);
  }
}

/* The model need not know now whether the target was reachable. Death is final, so the run fails if
 * the target is ever met again, and the next audit meets all that is reachable. */
static void note_cleared(worker *self, shadow *model, size_t slot) {
  BUMP(run.weak_cleared, 1);
  if (model->kind == EPHEMERON) {
    EXPECT(!load_word(self, model, KEY) && !load_word(self, model, VALUE),
           "only half of the ephemeron at %p was cleared", model->object);
    model->slots[VALUE] = (value){0};
    slot = KEY;
  }
  model->slots[slot].target->dead = true;
  model->slots[slot] = (value){0};
}

static bool looks_cleared(const shadow *model, size_t slot) {
  if (model->kind == EPHEMERON)
    return neap_ephemeron_cleared(model->object);
  return is_table(model) && is_weak_slot(model, slot) &&
         neap_weak_cleared(laid_out_slot(model, slot));
}

value read_slot(worker *self, shadow *model, size_t slot) {
  bool cleared = looks_cleared(model, slot);
  uint64_t word = load_word(self, model, slot);
  EXPECT(!cleared || !word, "slot %zu of the %s at %p came back after it was cleared", slot,
         kind_name(model->kind), model->object);
  if (word == 0 && model->slots[slot].target && is_weak_slot(model, slot))
    note_cleared(self, model, slot);
  EXPECT(word == model->slots[slot].word,
         "lost object: slot %zu of the %s at %p is %#" PRIx64 ", not %#" PRIx64, slot,
         kind_name(model->kind), model->object, word, model->slots[slot].word);
  return model->slots[slot];
}

static void set_ephemeron(worker *self, shadow *model, value content) {
  if (neap_ephemeron_set(self->mutator, model->object, pointer_of(content.word))) {
    EXPECT(read_slot(self, model, KEY).target, "the ephemeron at %p took a value with no key",
           model->object);
    model->slots[VALUE] = content;
  } else {
    EXPECT(!read_slot(self, model, KEY).target,
           "the ephemeron at %p refused a value, but has a key", model->object);
  }
}

void write_slot(worker *self, shadow *model, size_t slot, value content) {
  if (model->kind == WEAK || (model->kind == EPHEMERON && slot == KEY) ||
      (model->kind == COROUTINE && self->defer_depth > 0))
    return;
  content = fit_for_slot(model, slot, content);
  if (model->kind == EPHEMERON) {
    set_ephemeron(self, model, content);
    return;
  }
  if (model->kind == VALUE_STACK) {
    write_stack_word(self, model, slot, content.word);
  } else if (model->kind == COROUTINE) {
    write_local(self, model, slot, content.word);
  } else if (run.settings.no_barriers) {
    write_plainly(self, laid_out_slot(model, slot), content.word);
  } else {
    neap_store_word(self->mutator, laid_out_slot(model, slot), content.word);
  }
  model->slots[slot] = content;
}

void check_object(worker *self, const shadow *model) {
  EXPECT(!model->dead, "the %s at %p is reachable, but was treated as dead", kind_name(model->kind),
         model->object);
  if (model->kind < LAID_OUT_KINDS) {
    check_laid_out(model);
  } else if (model->kind == PARCEL) {
    check_chain(model->object);
    EXPECT_EQUAL(*(const uint64_t *)model->object, model->stamp);
  } else if (model->kind == FINALIZABLE) {
    check_finalizable(self, model->object);
  } else if (model->kind == VALUE_STACK) {
    check_value_stack(self, model);
  } else if (model->kind == COROUTINE) {
    check_coroutine(model);
  }
}

void store_new_owner(worker *self, shadow *model, size_t slot) {
  shadow *owner = make_object(self, OWNER, 0);
  write_slot(self, model, slot, (value){word_of(owner->object), owner});
}

void check_with_owners(worker *self, shadow *model) {
  check_object(self, model);
  for (size_t slot = 0; slot < model->slot_count; slot++) {
    const shadow *target = read_slot(self, model, slot).target;
    if (target && target->kind == OWNER)
      check_object(self, target);
  }
}
