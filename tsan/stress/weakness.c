/* Weak references, weak tables, ephemerons and finalizers.
 *
 * Any worker may be handed a finalizable object, so it refers to nothing in its maker's graph and
 * is never a key there. It carries its own test of the order of weak processing instead. */
#include "tsan/stress/stress.h"

#include <string.h>

typedef struct {
  uint64_t seal; /* made from the address; 0 once finalized */
  parcel *child;
  neap_weak *weak_self;      /* cleared before revival */
  neap_ephemeron *ephemeron; /* its key is the child, so revival saves it */
} finalizable;

enum { LONGEST_EPHEMERON_CHAIN = 6 };

void register_finalizables(void) {
  register_kind(FINALIZABLE, (neap_type_info){.size = sizeof(finalizable),
                                              .refs = NEAP_SLOT(finalizable, child) |
                                                      NEAP_SLOT(finalizable, weak_self) |
                                                      NEAP_SLOT(finalizable, ephemeron)});
}

static void make_reference(worker *self) {
  size_t index = below(self, REGISTERS);
  value target = self->registers[index];
  shadow *model = new_shadow(self, WEAK, neap_weak_new(self->mutator, pointer_of(target.word)), 1);
  model->slots[0] = target;
  hold(self, model);
}

/* An element of a TABLE, in the one that all workers intern into. A symbol is replaced only once it
 * is dead, so for as long as the pin holds it, the weak slot must too. */
typedef struct {
  void *pin;
  void *symbol;
} entry;

enum { ENTRIES = 1024, LOOKUPS = 8 };

static _Atomic(uint64_t *) symbol_table;

/* The run ends by emptying the heap. */
static void visit_symbol_table(neap_visitor *visitor, void *table) {
  if (!PEEK(run.queued_all))
    neap_visit(visitor, &table, 1);
}

static entry *shared_entries(worker *self) {
  uint64_t *table = atomic_load(&symbol_table);
  if (!table) {
    uint64_t *fresh = allocate(self, TABLE, ENTRIES);
    if (atomic_compare_exchange_strong(&symbol_table, &table, fresh)) {
      table = fresh;
      EXPECT(neap_roots_add(self->mutator, visit_symbol_table, table), "cannot add a root");
    }
  }
  return (entry *)(table + 1);
}

static void *intern(worker *self, entry *place) {
  parcel *fresh = new_chain(self, 1);
  void *found = NULL;
  if (neap_compare_exchange(self->mutator, &place->symbol, &found, fresh))
    return fresh;
  EXPECT_EQUAL(check_chain(found), 1);
  return found;
}

static void look_up_symbols(worker *self) {
  entry *entries = shared_entries(self);
  for (size_t left = LOOKUPS; left > 0; left--) {
    entry *place = &entries[below(self, ENTRIES)];
    const parcel *pinned = neap_load(&place->pin);
    if (pinned) {
      EXPECT(neap_weak_load(self->mutator, &place->symbol) == pinned && check_chain(pinned) == 1,
             "lost object: the symbol at %p was handed out, and then cleared",
             (const void *)pinned);
      neap_store(self->mutator, &place->pin, NULL);
    } else if (run.settings.no_barriers || chance(self, 2)) { /* there a copy is not atomic */
      neap_store(self->mutator, &place->pin, intern(self, place));
    } else {
      neap_copy(self->mutator, &place->pin, &place->symbol, sizeof place->pin);
    }
  }
}

/* Moves whole elements of a private table, within it or into a new one. */
static void rehash(worker *self) {
  shadow *from = NULL;
  for (size_t index = 0; index < REGISTERS; index++) {
    shadow *model = self->registers[index].target;
    if (model && model->kind == TABLE && model->slot_count > 0)
      from = model;
  }
  if (!from)
    return;
  shadow *to = chance(self, 2) ? from : make_object(self, TABLE, from->slot_count);
  size_t source = 2 * below(self, from->slot_count / 2);
  size_t target = 2 * below(self, from->slot_count / 2);
  size_t count = from->slot_count - (source > target ? source : target);
  neap_copy(self->mutator, laid_out_slot(to, target), laid_out_slot(from, source), count * 8);
  memmove(&to->slots[target], &from->slots[source], count * sizeof(value));
  hold(self, to);
}

/* A weak reference, and weak slots by both of the ways that are not a plain store. */
void make_weak(worker *self) {
  make_reference(self);
  look_up_symbols(self);
  rehash(self);
}

/* Each value is the next one's key, and the marker meets them in any order. A key is never an
 * object that other workers can reach, because the model could not tell when it dies. */
void make_ephemerons(worker *self) {
  size_t index = below(self, REGISTERS);
  for (size_t left = 1 + below(self, LONGEST_EPHEMERON_CHAIN); left > 0; left--) {
    value key = self->registers[index];
    if (!key.target || key.target->kind == FINALIZABLE || key.target->kind == PARCEL)
      return;
    shadow *fresh = make_object(self, NODE, 0);
    value content = {word_of(fresh->object), fresh};
    /* With precise stacks, only the call itself keeps the value alive across its safepoint. */
    void *ephemeron = neap_ephemeron_new(self->mutator, pointer_of(key.word), fresh->object);
    shadow *model = new_shadow(self, EPHEMERON, ephemeron, 2);
    model->slots[KEY] = key;
    model->slots[VALUE] = content;
    set_handle(self, below(self, HANDLES), (value){word_of(ephemeron), model});
    index = below(self, REGISTERS);
    set_register(self, index, content);
  }
}

void make_finalizable(worker *self) {
  neap_mutator *mutator = self->mutator;
  finalizable *object = self->frame->scratch = allocate(self, FINALIZABLE, 0);
  object->seal = scramble(word_of(object));
  neap_store(mutator, &object->child, new_chain(self, 1));
  neap_store(mutator, &object->weak_self, neap_weak_new(mutator, object));
  neap_store(mutator, &object->ephemeron,
             neap_ephemeron_new(mutator, object->child, new_chain(self, 1)));
  EXPECT(object->weak_self && object->ephemeron && neap_finalizer_add(mutator, object),
         "cannot make a finalizable object");
  BUMP(run.finalizers_added, 1);
  hold(self, new_shadow(self, FINALIZABLE, object, 0));
  self->frame->scratch = NULL;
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
}

void check_finalizable(worker *self, const void *object) {
  check_parts(self, object, object);
}

void drain_finalizers(worker *self) {
  finalizable *object;
  while ((object = neap_finalizer_next(self->mutator))) {
    /* Taking it deleted the queue's reference, perhaps before the marker came to it. */
    self->frame->scratch = object;
    neap_safepoint(self->mutator);
    const void *reachable =
        PEEK(run.queued_all) ? neap_weak_get(self->mutator, object->weak_self) : NULL;
    check_parts(self, object, reachable);
    object->seal = 0;
    BUMP(run.finalizers_run, 1);
  }
  self->frame->scratch = NULL;
}
