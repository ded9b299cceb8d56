/* Mutators that are left, and taken up by other threads. Meanwhile no C stack is a root for them,
 * so the worker's frame is visited by its callback, as with precise stacks. */
#include "tsan/stress/stress.h"

#include <stdlib.h>

enum { BERTHS = 3, LUGGAGE_LENGTH = 3 };

/* A mutator that was left with a value stack resumed, which alone holds a chain of parcels. */
typedef struct {
  neap_mutator *mutator;
  neap_stack *luggage;
  uint64_t stamp; /* of the first parcel */
} traveller;

static _Atomic(traveller *) berths[BERTHS];

static void leave(neap_mutator *mutator) {
  neap_leave(mutator);
  EXPECT(!neap_current(run.heap), "a mutator that was left is still its thread's");
}

static void reenter(neap_mutator *mutator) {
  EXPECT(neap_reenter(mutator), "a mutator that was left counted as this thread's");
  EXPECT(neap_current(run.heap) == mutator && !neap_reenter(mutator),
         "a mutator that was reentered is not its thread's");
}

static void *borrow(void *arg) {
  worker *self = arg;
  reenter(self->mutator);
  run_nested(self);
  leave(self->mutator);
  return NULL;
}

/* Sometimes just after a snapshot, while the mutator's roots are being taken for it. */
static void lend(worker *self) {
  self->is_away = true;
  if (chance(self, 4))
    start_cycle(self);
  leave(self->mutator);
  pthread_join(start_thread(borrow, self), NULL);
  reenter(self->mutator);
  self->is_away = false;
}

void lend_mutator(worker *self) {
  if (chance(self, 4))
    with_value_stash(self, lend);
  else
    lend(self);
}

static traveller *pack(worker *self) {
  traveller *packed = zeroed_memory(sizeof *packed);
  packed->mutator = self->mutator;
  resume_value_stack(self, NULL);
  packed->luggage = neap_stack_new(self->mutator, 1);
  EXPECT(packed->luggage, "cannot allocate a value stack");
  neap_stack_resume(self->mutator, packed->luggage);
  const void *chain = new_chain(self, LUGGAGE_LENGTH);
  packed->stamp = *(const uint64_t *)chain;
  *packed->luggage->top++ = word_of(chain);
  return packed;
}

static neap_mutator *unpack(traveller *arrived) {
  neap_mutator *mutator = arrived->mutator;
  reenter(mutator);
  neap_safepoint(mutator);
  const void *chain = pointer_of(arrived->luggage->base[0]);
  EXPECT_EQUAL(check_chain(chain), LUGGAGE_LENGTH);
  EXPECT_EQUAL(*(const uint64_t *)chain, arrived->stamp);
  neap_stack_suspend(mutator, arrived->luggage);
  free(arrived);
  return mutator;
}

static void dismiss(traveller *left) {
  if (left)
    neap_detach(left->mutator);
  free(left);
}

void trade_mutators(worker *self) {
  traveller *own = pack(self);
  self->is_away = true;
  leave(self->mutator);
  /* Whoever passes a mutator on must order its two users, and this orders no others. */
  traveller *other =
      atomic_exchange_explicit(&berths[below(self, BERTHS)], own, memory_order_acq_rel);
  if (other && !chance(self, 8)) {
    self->mutator = unpack(other);
    BUMP(run.trades, 1);
  } else {
    dismiss(other);
    self->mutator = neap_attach(run.heap);
    EXPECT(self->mutator, "cannot attach");
  }
  self->is_away = false;
}

void detach_left_mutators(void) {
  for (size_t i = 0; i < BERTHS; i++) {
    traveller *left = atomic_exchange(&berths[i], NULL);
    if (left)
      neap_detach(unpack(left));
  }
}
