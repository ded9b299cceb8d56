/* A hash table from addresses to a few words, under the layer's lock. Its memory is mapped and not
 * allocated, so that it can change in a pause, and so that writes to it can be tracked. */
#ifndef NP_BOEHM_TABLE_H
#define NP_BOEHM_TABLE_H

#include "runtime/boehm/state.h"

typedef struct {
  uintptr_t hidden_key; /* 0 in an entry that is free */
  void *kept;           /* a root, if the table is visited */
  uintptr_t value;
  uint32_t next, kind;
} nb_entry;

/* Starts zeroed. Entry 0 is never used. An entry keeps its number unless the table is trimmed. */
typedef struct {
  nb_entry *entries;
  uint32_t *chains;
  uint64_t *unsettled; /* a bit for each entry: the collection under way has still to look at it */
  uint32_t capacity, used, count, first_free;
} nb_table;

/* Turns an address into a word that keeps nothing alive, and back. */
static inline uintptr_t nb_hide(uintptr_t address) {
  return ~address;
}

/* The next three return what is good until the lock is let go, or the table is added to. */
nb_entry *nb_table_find(const nb_table *table, uintptr_t key);
/* Finds the entry or adds a zeroed one, and unsettles it. NULL if memory is short. */
nb_entry *nb_table_put(nb_table *table, uintptr_t key);
void nb_table_remove(nb_table *table, nb_entry *entry);

void nb_table_unsettle(nb_table *table);
/* For the collector. Calls `look` for each unsettled entry, and settles those for which it returns
 * true. It may remove its entry. The lock is shared meanwhile. */
void nb_table_sift(nb_table *table, bool (*look)(nb_entry *entry, void *context), void *context)
    NP_HOLDS(nb.lock);
/* For the collector. Gives back memory if most of it is unused. */
void nb_table_trim(nb_table *table);
void nb_table_visit(const nb_table *table, neap_visitor *visitor);

#endif
