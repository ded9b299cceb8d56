/* The ids of the objects in the latest snapshot. A snapshot is taken between cycles, when every
 * allocated cell is old, so only a full collection can kill one of them. That strikes it from the
 * table before the sweep lets its address be reused, and an eden has nothing to do. */
#ifndef NP_AUDIT_SNAPSHOTS_IDS_H
#define NP_AUDIT_SNAPSHOTS_IDS_H

#include "audit/snapshots/roll.h"

/* Ids are odd, as V8's are. Those below the first are for the nodes that stand for roots. */
enum { NP_FIRST_OBJECT_ID = 101, NP_ID_STEP = 2 };

typedef struct {
  np_roll roll;
  uint64_t *ids; /* by rank */
} np_id_table;

bool np_ids_create(neap_heap *heap, neap_error *error);
void np_ids_destroy(neap_heap *heap);

/* With the turn held: lists every allocated cell, under the id that it has or else a new one. 0 or
 * an errno value. Either way, finish with np_id_table_free. */
int np_id_table_build(np_id_table *table, neap_heap *heap, size_t most_objects);
void np_id_table_free(np_id_table *table);

/* These two are for running mutators and the turn's holder, none of which a fork can interrupt. */

/* Swaps the table with the heap's. Only the turn's holder may give one that is not empty. */
void np_ids_exchange(neap_heap *heap, np_id_table *table);
/* 0 if the word points into no object that has an id. */
uint64_t np_ids_find(neap_heap *heap, uint64_t word);

#endif
