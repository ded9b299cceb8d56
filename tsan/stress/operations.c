/* The random program's instruction set. */
#include "runtime/os/clock.h"
#include "tsan/stress/stress.h"

#include <sched.h>
#include <string.h>

enum { LONGEST_COPY = 300, DEEPEST_NESTING = 2, GARBAGE_PER_PHASE = 64 };

#define SNAPSHOT_PATIENCE (50 * NP_MILLISECOND)

/* Mostly small, sometimes any size class, and now and then a span of several blocks. */
static size_t random_tail_words(worker *self) {
  if (chance(self, 400))
    return below(self, chance(self, 4) ? 36000 : 12000);
  return below(self, chance(self, 24) ? UINT64_C(16) << below(self, 8) : 12);
}

static void make_any(worker *self) {
  object_kind kind = (object_kind)below(self, LAID_OUT_KINDS);
  size_t tail_words = random_tail_words(self);
  if (kind == WIDE_ELEMENTS || kind == BYTES || kind == UNZEROED)
    tail_words *= 1 + below(self, 12);
  shadow *model = make_object(self, kind, tail_words);
  /* Plain stores, which are allowed until the next safepoint. */
  for (size_t left = below(self, 3); left > 0 && model->slot_count > 0; left--) {
    size_t slot = below(self, model->slot_count);
    model->slots[slot] = fit_for_slot(model, slot, self->registers[below(self, REGISTERS)]);
    *laid_out_slot(model, slot) = model->slots[slot].word;
  }
  hold(self, model);
}

/* The type and size change in phases, so that whole blocks empty and are retyped. */
void make_garbage(worker *self, size_t bytes) {
  static const object_kind kinds[] = {VECTOR, BYTES, UNZEROED, RECORDS};
  uint64_t phase = scramble(self->garbage_phase++ / GARBAGE_PER_PHASE);
  size_t elements = phase % (UINT64_C(8) << (phase >> 32) % 7);
  for (size_t made = 0; made < bytes; made += 64 + elements * 8)
    *(uint64_t *)allocate(self, kinds[phase >> 62], elements) = phase | 1;
}

static void churn(worker *self) {
  make_garbage(self, below(self, 32768));
}

static void drop_owners(worker *self) {
  size_t tail_words = below(self, 128);
  for (size_t left = below(self, 64); left > 0; left--)
    make_object(self, OWNER, tail_words);
}

/* Long objects get most of their traffic at a few slots, so that what is stored is loaded again. */
static shadow *pick_slot(worker *self, size_t *slot) {
  shadow *model = pick_object(self);
  if (!model || model->slot_count == 0)
    return NULL;
  *slot = chance(self, 2) ? below(self, model->slot_count)
                          : below(self, 4) * (model->slot_count - 1) / 3;
  return model;
}

static void store(worker *self) {
  size_t slot;
  shadow *model = pick_slot(self, &slot);
  if (!model)
    return;
  size_t source = below(self, REGISTERS);
  write_slot(self, model, slot, self->registers[source]);
  if (chance(self, 2))
    set_register(self, source, (value){0});
}

/* A dead object's address, a pointer just past an object, or any bits at all. */
static void store_junk(worker *self) {
  size_t slot;
  shadow *model = pick_slot(self, &slot);
  if (!model)
    return;
  uint64_t words[] = {PEEK(run.sightings[below(self, SIGHTINGS)]),
                      word_of(model->object) + model->words * 8, random_bits(&self->random)};
  write_slot(self, model, slot, (value){words[below(self, 3)], NULL});
}

/* Half the time this moves the reference, so that the marker can find it only in a register. */
static void load(worker *self) {
  size_t slot;
  shadow *model = pick_slot(self, &slot);
  if (!model)
    return;
  value content = read_slot(self, model, slot);
  if (!content.target)
    return;
  check_object(self, content.target);
  self->frame->scratch = model->object;
  set_register(self, below(self, REGISTERS), content);
  if (chance(self, 2))
    write_slot(self, model, slot, (value){0});
  self->frame->scratch = NULL;
}

static void swap_with_handle(worker *self) {
  size_t handle = below(self, HANDLES);
  size_t index = below(self, REGISTERS);
  value taken = read_handle(self, handle);
  if (self->registers[index].target)
    set_handle(self, handle, self->registers[index]);
  set_register(self, index, taken);
}

static shadow *pick_vector(worker *self) {
  for (size_t tries = 0; tries < REGISTERS; tries++) {
    shadow *model = pick_object(self);
    if (model && (model->kind == VECTOR || model->kind == OWNER) && model->slot_count > 0)
      return model;
  }
  return NULL;
}

static size_t least(size_t left, size_t right) {
  return left < right ? left : right;
}

/* Often within one array, overlapping. */
static void copy_slots(worker *self) {
  const shadow *from = pick_vector(self);
  shadow *to = pick_vector(self);
  if (!from || !to)
    return;
  size_t source = below(self, from->slot_count);
  size_t target = below(self, to->slot_count);
  size_t room = least(from->slot_count - source, to->slot_count - target);
  size_t count = below(self, least(room, LONGEST_COPY) + 1);
  neap_copy(self->mutator, laid_out_slot(to, target), laid_out_slot(from, source), count * 8);
  memmove(&to->slots[target], &from->slots[source], count * sizeof(value));
}

void *run_nested(void *arg) {
  worker *self = arg;
  self->nesting++;
  for (size_t left = below(self, 8); left > 0; left--)
    random_operation(self);
  self->nesting--;
  return self;
}

static void *dawdle(void *arg) {
  worker *self = arg;
  if (chance(self, 4))
    nap(below(self, 200));
  if (chance(self, 2))
    EXPECT(neap_enter(self->mutator, run_nested, self) == self, "neap_enter lost its result");
  if (chance(self, 4))
    sched_yield();
  return self;
}

static void block(worker *self) {
  EXPECT(neap_blocking(self->mutator, dawdle, self) == self, "neap_blocking lost its result");
}

static void attach_again(worker *self) {
  EXPECT(neap_attach(run.heap) == self->mutator, "a nested attach gave another mutator");
  neap_enter(self->mutator, run_nested, self);
  neap_detach(self->mutator);
}

static void run_or_block(worker *self) {
  if (chance(self, 2))
    run_nested(self);
  else
    block(self);
}

static void stash(worker *self) {
  with_stash(self, run_or_block);
}

/* The root callback fails the run if a pause happens in here. */
static void defer(worker *self) {
  if (PEEK(run.hoarding))
    return;
  neap_defer_begin(self->mutator);
  self->defer_depth++;
  const shadow *unrooted = make_object(self, NODE, 0);
  run_nested(self);
  check_object(self, unrooted);
  self->defer_depth--;
  neap_defer_end(self->mutator);
}

static void collect(worker *self) {
  static const neap_collection kinds[] = {NEAP_EDEN, NEAP_EDEN, NEAP_EDEN, NEAP_FULL, NEAP_REDUCE};
  if (!PEEK(run.may_collect))
    return;
  bool only_request = !chance(self, 4); /* so that this thread runs on beside the cycle */
  if (only_request)
    neap_defer_begin(self->mutator);
  neap_collect(self->mutator, kinds[below(self, sizeof kinds / sizeof *kinds)]);
  if (only_request)
    neap_defer_end(self->mutator);
}

void start_cycle(worker *self) {
  if (!PEEK(run.may_collect))
    return;
  neap_defer_begin(self->mutator); /* which makes it a request */
  uint64_t visits = PEEK(self->root_visits);
  neap_collect(self->mutator, chance(self, 2) ? NEAP_FULL : NEAP_EDEN);
  neap_defer_end(self->mutator);
  uint64_t deadline_ns = np_now() + SNAPSHOT_PATIENCE;
  while (PEEK(self->root_visits) == visits && np_now() < deadline_ns) {
    sched_yield();
    neap_safepoint(self->mutator);
  }
}

void outlast_cycle(worker *self) {
  if (PEEK(run.may_collect))
    neap_collect(self->mutator, chance(self, 4) ? NEAP_FULL : NEAP_EDEN);
}

static void idle(worker *self) {
  neap_idle(self->mutator);
}

static void suspend_stack(worker *self) {
  resume_value_stack(self, NULL);
}

static void poll_safepoint(worker *self) {
  neap_safepoint(self->mutator);
}

enum { NOT_IN_DEFERRAL = 1, NESTS = 2, OUTERMOST = 4 };

static const struct {
  void (*perform)(worker *self);
  unsigned weight, flags;
} operations[] = {
    {load, 600, 0},
    {store, 400, 0},
    {make_any, 200, 0},
    {swap_with_handle, 150, 0},
    {race_on_board, 50, 0},
    {churn, 40, 0},
    {poll_safepoint, 40, 0},
    {copy_slots, 30, 0},
    {store_junk, 30, 0},
    {use_pigeonhole, 30, 0},
    {make_weak, 25, 0},
    {rehash, 25, 0},
    {resize_any, 25, 0},
    {alter_value_stack, 25, 0},
    {visit_coroutine, 20, NOT_IN_DEFERRAL},
    {make_ephemerons, 8, 0},
    {make_finalizable, 8, 0},
    {make_value_stack, 8, 0},
    {suspend_stack, 8, 0},
    {cancel_finalizer, 8, 0},
    {make_coroutine, 6, NOT_IN_DEFERRAL},
    {defer, 6, NESTS},
    {block, 4, NOT_IN_DEFERRAL | NESTS},
    {drain_finalizers, 4, 0},
    {attach_again, 2, NOT_IN_DEFERRAL | NESTS},
    {drop_owners, 2, 0},
    {collect, 3, 0},
    {take_step, 3, 0},
    {make_big, 2, 0},
    {run_without_automatic, 2, NESTS},
    {trade_mutators, 2, OUTERMOST},
    {lend_mutator, 1, OUTERMOST},
    {rehash_while_marking, 1, NOT_IN_DEFERRAL},
    {resize_while_marking, 1, NOT_IN_DEFERRAL},
    {copy_while_clearing, 1, NOT_IN_DEFERRAL},
    {intern_during_revival, 1, NOT_IN_DEFERRAL},
    {stash, 1, NOT_IN_DEFERRAL | NESTS},
    {copy_long, 1, NOT_IN_DEFERRAL},
    {fill_shelf, 1, NOT_IN_DEFERRAL},
    {idle, 1, NOT_IN_DEFERRAL},
    {take_snapshot, 1, NOT_IN_DEFERRAL},
    {fork_and_check, 1, OUTERMOST},
};

enum { OPERATIONS = sizeof operations / sizeof *operations };

static _Atomic size_t tour_begun, tour_ended;

/* Chance alone could keep a slow cell waiting long for a rare operation. The tour starts once they
 * may request collections, since many do little before that. */
bool continue_tour(worker *self) {
  if (!PEEK(run.may_collect) || PEEK(tour_begun) >= OPERATIONS)
    return false;
  size_t next = BUMP(tour_begun, 1);
  if (next >= OPERATIONS)
    return false;
  operations[next].perform(self);
  BUMP(tour_ended, 1);
  return true;
}

bool has_tour_ended(void) {
  return PEEK(tour_ended) == OPERATIONS;
}

void random_operation(worker *self) {
  uint64_t total = 0;
  for (size_t i = 0; i < OPERATIONS; i++)
    total += operations[i].weight;
  size_t chosen = 0;
  for (uint64_t ticket = below(self, total); ticket >= operations[chosen].weight; chosen++)
    ticket -= operations[chosen].weight;
  unsigned barred = (self->defer_depth > 0 ? NOT_IN_DEFERRAL : 0U) |
                    (self->nesting >= DEEPEST_NESTING ? NESTS : 0U) |
                    (self->nesting > 0 ? OUTERMOST : 0U);
  if (!(operations[chosen].flags & barred))
    operations[chosen].perform(self);
}
