/* Moving the entries of private weak tables. An entry is a strong slot and then a weak one. */
#include "tsan/stress/stress.h"

#include <sched.h>
#include <string.h>

enum { DYING_ENTRIES = 24, MOST_ROUNDS = 8, MOST_LOOKS = 2000 };

static object_kind any_table_kind(worker *self) {
  return chance(self, 2) ? TABLE : LATE_TABLE;
}

/* Nothing is read, so a target that has died moves on in the model, until a read finds it gone. */
static void move_weak(worker *self, shadow *to, size_t target, shadow *from, size_t source) {
  value moved = from->slots[source];
  if (fit_for_slot(to, target, moved).word != moved.word)
    return;
  neap_weak_move(self->mutator, laid_out_slot(to, target), laid_out_slot(from, source));
  from->slots[source] = (value){0};
  to->slots[target] = moved;
}

static void move_some(worker *self, shadow *to, shadow *from) {
  for (size_t left = 1 + below(self, 8); left > 0; left--)
    move_weak(self, to, 1 + 2 * below(self, to->slot_count / 2), from,
              1 + 2 * below(self, from->slot_count / 2));
}

static void copy_some(worker *self, shadow *to, const shadow *from) {
  size_t source = 2 * below(self, from->slot_count / 2);
  size_t target = 2 * below(self, from->slot_count / 2);
  size_t count = from->slot_count - (source > target ? source : target);
  neap_copy(self->mutator, laid_out_slot(to, target), laid_out_slot(from, source), count * 8);
  memmove(&to->slots[target], &from->slots[source], count * sizeof(value));
}

static shadow *pick_table(worker *self) {
  size_t first = below(self, REGISTERS);
  for (size_t i = 0; i < REGISTERS; i++) {
    shadow *model = self->registers[(first + i) % REGISTERS].target;
    if (model && is_table(model) && model->slot_count > 0)
      return model;
  }
  return NULL;
}

void rehash(worker *self) {
  shadow *from = pick_table(self);
  if (!from)
    return;
  bool is_new = chance(self, 2);
  shadow *to;
  if (chance(self, 2)) {
    to = is_new ? make_object(self, from->kind, from->slot_count) : from;
    copy_some(self, to, from);
  } else {
    to = is_new ? make_object(self, any_table_kind(self), from->slot_count) : pick_table(self);
    move_some(self, to, from);
  }
  hold(self, to);
}

static shadow *make_rooted_table(worker *self, void **root) {
  shadow *table = make_object(self, any_table_kind(self), 2 * (size_t)DYING_ENTRIES);
  *root = table->object;
  return table;
}

/* Those that are in a strong slot too must stay. */
static void fill_with_owners(worker *self, shadow *table) {
  for (size_t slot = 1; slot < table->slot_count; slot += 2) {
    store_new_owner(self, table, slot);
    if (chance(self, 4))
      write_slot(self, table, slot - 1, table->slots[slot]);
  }
}

static void move_all(worker *self, shadow *to, shadow *from) {
  size_t shift = 2 * below(self, DYING_ENTRIES);
  for (size_t slot = 1; slot < from->slot_count; slot += 2)
    move_weak(self, to, (slot + shift) % to->slot_count, from, slot);
}

/* The cycle has no reason of its own to look at the second table: it is newer than the snapshot,
 * or old and unchanged. A word that stayed there would lead to an owner that was destroyed. */
void rehash_while_marking(worker *self) {
  root_frame *frame = self->frame;
  shadow *second = NULL;
  if (chance(self, 3)) {
    second = make_rooted_table(self, &frame->second_scratch);
    outlast_cycle(self);
  }
  shadow *first = make_rooted_table(self, &frame->scratch);
  fill_with_owners(self, first);
  start_cycle(self);
  if (!second)
    second = make_rooted_table(self, &frame->second_scratch);
  move_all(self, second, first);
  for (size_t left = chance(self, 2) ? below(self, MOST_ROUNDS) : 0; left > 0; left--) {
    move_all(self, first, second);
    sched_yield();
    neap_safepoint(self->mutator);
    move_all(self, second, first);
  }
  outlast_cycle(self);
  check_with_owners(self, second);
  check_with_owners(self, first); /* which fails if one of those that it holds was cleared */
  frame->scratch = frame->second_scratch = NULL;
  BUMP(run.rehashes, 1);
}

static bool has_cleared_slot(const shadow *table) {
  for (size_t slot = 1; slot < table->slot_count; slot += 2)
    if (neap_weak_cleared(laid_out_slot(table, slot)))
      return true;
  return false;
}

/* To the stack or to an array of bytes, where the words need not be aligned. */
static void copy_out(worker *self, const shadow *table, char *array) {
  uint64_t words[2 * DYING_ENTRIES];
  char local[sizeof words + 8];
  char *to = (chance(self, 2) ? local : array) + below(self, 8);
  neap_copy(self->mutator, to, laid_out_slot(table, 0), sizeof words);
  memcpy(words, to, sizeof words);
  for (size_t slot = 0; slot < table->slot_count; slot++)
    if (words[slot] != 0 || !is_weak_slot(table, slot))
      EXPECT_EQUAL(words[slot], table->slots[slot].word);
}

void copy_while_clearing(worker *self) {
  char *array = self->frame->second_scratch = allocate(self, BYTES, 2 * (size_t)DYING_ENTRIES);
  shadow *table = make_rooted_table(self, &self->frame->scratch);
  fill_with_owners(self, table);
  start_cycle(self);
  for (size_t looks = 0; looks < MOST_LOOKS && !has_cleared_slot(table); looks++) {
    sched_yield();
    neap_safepoint(self->mutator);
  }
  if (chance(self, 2))
    copy_out(self, table, array);
  else
    table = resize(self, table, below(self, 3 * (uint64_t)DYING_ENTRIES));
  self->frame->scratch = table->object;
  outlast_cycle(self);
  check_with_owners(self, table);
  self->frame->scratch = self->frame->second_scratch = NULL;
}
