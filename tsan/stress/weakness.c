/* Weak references, a weak table that all workers race on, and ephemerons. */
#include "tsan/stress/stress.h"

enum { LONGEST_EPHEMERON_CHAIN = 6 };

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

void make_weak(worker *self) {
  make_reference(self);
  look_up_symbols(self);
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
