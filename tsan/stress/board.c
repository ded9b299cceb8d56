/* The board: an array of lock-free stacks that all workers race on. It is the run's old data too.
 * Parcels never change once published, and each vouches for the next. */
#include "tsan/stress/stress.h"

struct parcel {
  uint64_t stamp;
  parcel *next;
  uint64_t length; /* of the chain from here */
  uint64_t seal;
};

/* Slot 0 is the mailbox, which takes racing stores and so is left out of the count of parcels. */
enum { MAILBOX, HOT_SLOTS = 4, LONGEST_CHAIN = 16 };

void register_parcels(void) {
  register_kind(PARCEL, (neap_type_info){.size = sizeof(parcel), .refs = NEAP_SLOT(parcel, next)});
}

static uint64_t length_of(const parcel *chain) {
  return chain ? chain->length : 0;
}

static uint64_t seal_of(const parcel *link) {
  return scramble(link->stamp + link->length) ^ (link->next ? link->next->stamp : 0);
}

/* There has been no safepoint since `fresh` was allocated, so plain stores will do. */
static parcel *link_up(worker *self, parcel *fresh, parcel *next) {
  *fresh = (parcel){random_bits(&self->random) | 1, next, length_of(next) + 1, 0};
  fresh->seal = seal_of(fresh);
  return fresh;
}

parcel *new_chain(worker *self, size_t length) {
  parcel *chain = link_up(self, allocate(self, PARCEL, 0), NULL);
  while (chain->length < length) {
    self->frame->scratch = chain;
    chain = link_up(self, allocate(self, PARCEL, 0), chain);
    self->frame->scratch = NULL;
  }
  return chain;
}

size_t check_chain(const parcel *chain) {
  for (const parcel *link = chain; link; link = link->next)
    EXPECT(link->stamp % 2 == 1 && link->length - 1 < LONGEST_CHAIN &&
               link->length == length_of(link->next) + 1 && link->seal == seal_of(link),
           "lost object: the parcel at %p, or the next, is damaged", (const void *)link);
  return length_of(chain);
}

static void **board_slot(size_t index) {
  return (void **)neap_handle_get(run.board) + 1 + index;
}

static bool replace(worker *self, void **slot, void **expected, parcel *desired) {
  if (!neap_compare_exchange(self->mutator, slot, expected, desired))
    return false;
  BUMP(run.parcels_on_board, length_of(desired) - length_of(*expected));
  return true;
}

static parcel *exchange(worker *self, void **slot, parcel *desired) {
  void *old = neap_load(slot);
  while (!replace(self, slot, &old, desired))
    old = neap_load(slot);
  return old;
}

static void push(worker *self, void **slot) {
  parcel *fresh = allocate(self, PARCEL, 0);
  void *top;
  do
    top = neap_load(slot);
  while (length_of(top) < LONGEST_CHAIN && !replace(self, slot, &top, link_up(self, fresh, top)));
}

static parcel *pop(worker *self, void **slot) {
  void *top;
  do
    top = neap_load(slot);
  while (top && !replace(self, slot, &top, ((parcel *)top)->next));
  return top;
}

static parcel *chain_to_post(worker *self) {
  const shadow *model = pick_object(self);
  return model && model->kind == PARCEL ? model->object
                                        : new_chain(self, 1 + below(self, LONGEST_CHAIN));
}

void race_on_board(worker *self) {
  void **slot = board_slot(1 + below(self, chance(self, 2) ? HOT_SLOTS : run.settings.board_slots));
  parcel *taken = NULL;
  switch (below(self, 4)) {
  case 0:
    push(self, slot);
    break;
  case 1:
    taken = pop(self, slot);
    break;
  case 2:
    taken = exchange(self, slot, chain_to_post(self));
    break;
  default:
    neap_store(self->mutator, board_slot(MAILBOX), chain_to_post(self));
    taken = neap_load(board_slot(MAILBOX));
  }
  if (!taken)
    return;
  check_chain(taken);
  shadow *model = new_shadow(self, PARCEL, taken, 0);
  model->stamp = taken->stamp;
  hold(self, model);
}

void fill_board(worker *self) {
  run.board = neap_handle_new(self->mutator, allocate(self, VECTOR, run.settings.board_slots + 1));
  EXPECT(run.board, "cannot make a handle");
  for (size_t i = 1; i <= run.settings.board_slots; i++)
    exchange(self, board_slot(i), chain_to_post(self));
}

void check_board(void) {
  uint64_t parcels = 0;
  check_chain(*board_slot(MAILBOX));
  for (size_t i = 1; i <= run.settings.board_slots; i++)
    parcels += check_chain(*board_slot(i));
  EXPECT_EQUAL(parcels, PEEK(run.parcels_on_board));
}
