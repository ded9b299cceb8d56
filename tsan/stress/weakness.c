/* Weak references, ephemerons and finalizers.
 *
 * Any worker may be handed a finalizable object, so it refers to nothing in its maker's graph and
 * is never a key there. It carries its own test of the order of weak processing instead. */
#include "tsan/stress/stress.h"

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

void make_weak(worker *self) {
  size_t index = below(self, REGISTERS);
  value target = self->registers[index];
  shadow *model = new_shadow(self, WEAK, neap_weak_new(self->mutator, pointer_of(target.word)), 1);
  model->slots[0] = target;
  hold(self, model);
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
