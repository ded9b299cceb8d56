/* Finalizable objects, and the symbols that they hold.
 *
 * Any worker may be handed a finalizable object, so it refers to nothing in its maker's graph and
 * is never a key there. It carries its own test of the order of weak processing instead.
 *
 * All workers intern *symbols* by number in one table of late weak slots. If a lookup missed one
 * that was waiting to be revived, it would make a second, and the holder of the first would see. */
#include "tsan/stress/stress.h"

#include <sched.h>

typedef struct {
  uint64_t seal; /* made from the address; 0 once finalized */
  parcel *child;
  neap_weak *weak_self;      /* cleared before revival */
  neap_ephemeron *ephemeron; /* its key is the child, so revival saves it */
  parcel *symbol;            /* and its slot in the table */
  size_t name;
  bool cancelled;
} finalizable;

enum { NAMES = 512, DYING_HOLDERS = 16 };

void register_finalizables(void) {
  register_kind(
      FINALIZABLE,
      (neap_type_info){.size = sizeof(finalizable),
                       .refs = NEAP_SLOT(finalizable, child) | NEAP_SLOT(finalizable, weak_self) |
                               NEAP_SLOT(finalizable, ephemeron) | NEAP_SLOT(finalizable, symbol)});
}

void make_symbol_table(worker *self) {
  run.symbols = neap_handle_new(self->mutator, allocate(self, LATE_TABLE, NAMES));
  EXPECT(run.symbols, "cannot make a handle");
}

static void **symbol_slot(size_t name) {
  return (void **)neap_handle_get(run.symbols) + 2 + 2 * name;
}

/* Safepoint. */
static parcel *intern(worker *self, size_t name) {
  void *found = neap_weak_load(self->mutator, symbol_slot(name));
  if (!found) {
    parcel *fresh = new_chain(self, 1);
    if (neap_compare_exchange(self->mutator, symbol_slot(name), &found, fresh))
      return fresh;
  }
  EXPECT_EQUAL(check_chain(found), 1);
  return found;
}

static void add_finalizer(worker *self, finalizable *object) {
  EXPECT(neap_finalizer_add(self->mutator, object), "cannot add a finalizer");
}

static finalizable *new_finalizable(worker *self, size_t name) {
  neap_mutator *mutator = self->mutator;
  finalizable *object = self->frame->scratch = allocate(self, FINALIZABLE, 0);
  object->seal = scramble(word_of(object));
  object->name = name;
  neap_store(mutator, &object->child, new_chain(self, 1));
  neap_store(mutator, &object->symbol, intern(self, name));
  neap_store(mutator, &object->weak_self, neap_weak_new(mutator, object));
  neap_store(mutator, &object->ephemeron,
             neap_ephemeron_new(mutator, object->child, new_chain(self, 1)));
  EXPECT(object->weak_self && object->ephemeron, "cannot make a finalizable object");
  add_finalizer(self, object);
  BUMP(run.finalizers_added, 1);
  self->frame->scratch = NULL;
  return object;
}

void make_finalizable(worker *self) {
  hold(self, new_shadow(self, FINALIZABLE, new_finalizable(self, below(self, NAMES)), 0));
}

/* A lookup while the cycle marks saves its symbol, so they are spread out, for some to come after.
 */
void intern_during_revival(worker *self) {
  size_t first = below(self, NAMES - DYING_HOLDERS);
  for (size_t i = 0; i < DYING_HOLDERS; i++)
    new_finalizable(self, first + i);
  start_cycle(self);
  for (size_t i = 0; i < DYING_HOLDERS; i++) {
    sched_yield();
    neap_safepoint(self->mutator);
    intern(self, first + i);
  }
}

static shadow *pick_finalizable(worker *self) {
  for (size_t tries = 0; tries < REGISTERS; tries++) {
    shadow *model = pick_object(self);
    if (model && model->kind == FINALIZABLE)
      return model;
  }
  return NULL;
}

/* One call undoes any number of adds. Half the time the object then gets a finalizer again. */
void cancel_finalizer(worker *self) {
  shadow *model = pick_finalizable(self);
  if (!model)
    return;
  finalizable *object = model->object;
  size_t more = below(self, 3);
  for (size_t i = 0; i < more; i++)
    add_finalizer(self, object);
  EXPECT_EQUAL(neap_finalizer_cancel(self->mutator, object), !model->cancelled || more > 0);
  bool cancelled = chance(self, 2);
  BUMP(run.finalizers_cancelled, (uint64_t)cancelled - (uint64_t)model->cancelled);
  object->cancelled = model->cancelled = cancelled;
  if (!cancelled)
    add_finalizer(self, object);
}

static void check_parts(worker *self, const finalizable *object, const void *weak_target) {
  EXPECT(object->seal == scramble(word_of(object)),
         "the object at %p is lost, or was finalized twice or while reachable",
         (const void *)object);
  EXPECT_EQUAL(check_chain(object->child), 1);
  EXPECT_EQUAL(word_of(neap_weak_get(self->mutator, object->weak_self)), word_of(weak_target));
  EXPECT_EQUAL(word_of(neap_ephemeron_key(self->mutator, object->ephemeron)),
               word_of(object->child));
  EXPECT_EQUAL(check_chain(neap_ephemeron_value(self->mutator, object->ephemeron)), 1);
  EXPECT_EQUAL(check_chain(object->symbol), 1);
  const void *interned = neap_weak_load(self->mutator, symbol_slot(object->name));
  EXPECT(interned == object->symbol, "symbol %zu is held at %p, but the table has %p for it",
         object->name, (const void *)object->symbol, interned);
}

void check_finalizable(worker *self, const void *object) {
  check_parts(self, object, object);
}

void drain_finalizers(worker *self) {
  finalizable *object;
  while (neap_finalizer_pending(self->mutator) && (object = neap_finalizer_next(self->mutator))) {
    /* Taking it deleted the queue's reference, perhaps before the marker came to it. */
    self->frame->scratch = object;
    neap_safepoint(self->mutator);
    const void *reachable =
        PEEK(run.queued_all) ? neap_weak_get(self->mutator, object->weak_self) : NULL;
    check_parts(self, object, reachable);
    EXPECT(!object->cancelled, "the finalizer of %p was cancelled, but ran", (void *)object);
    object->seal = 0;
    BUMP(run.finalizers_run, 1);
  }
  self->frame->scratch = NULL;
}
