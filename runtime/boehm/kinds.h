/* Boehm's kinds and descriptors, as types. Each is an array of words after a fixed part. */
#ifndef NP_BOEHM_KINDS_H
#define NP_BOEHM_KINDS_H

#include "runtime/boehm/state.h"

/* Programs know the first four by number. */
enum { NB_ATOMIC, NB_SCANNED, NB_UNCOLLECTABLE, NB_ATOMIC_UNCOLLECTABLE, NB_MOST_KINDS = 256 };

/* Each is set once, under the lock, before any thread can know its number. */
extern const neap_type *nb_kinds[NB_MOST_KINDS];

void nb_kinds_start(neap_heap *heap);

/* `caller` is named if there can be no such type, or no more. */
const neap_type *nb_type_for(nb_word descriptor, const char *caller) NP_HOLDS(nb.lock);
nb_word nb_describe(const nb_word *bitmap, size_t words) NP_HOLDS(nb.lock);
unsigned nb_add_kind(nb_word descriptor, bool adds_size) NP_HOLDS(nb.lock);
unsigned nb_add_procedure(nb_mark_procedure *procedure) NP_HOLDS(nb.lock);

static inline bool nb_is_uncollectable(const neap_type *type) {
  return type == nb_kinds[NB_UNCOLLECTABLE] || type == nb_kinds[NB_ATOMIC_UNCOLLECTABLE];
}

/* For an object that the caller holds. */
static inline const np_block *nb_block_of(const void *object) {
  const np_space *space = &nb_heap()->space;
  return &space->blocks[space->blocks[np_block_of(np_offset_of(space, object))].head];
}

#endif
