#include "audit/snapshots/ids.h"

#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <stdlib.h>

typedef struct np_ids {
  np_mutex lock; /* guards the rest */
  np_id_table table;
  uint64_t next_id;
} np_ids;

static void prune(neap_heap *heap, np_scope scope) {
  if (scope != NP_FULL)
    return;
  np_lock(&heap->ids->lock);
  NP_ADD(heap->counters.id_words_visited[scope], heap->ids->table.roll.word_count);
  np_roll_strike_dead(&heap->ids->table.roll, &heap->space);
  np_unlock(&heap->ids->lock);
}

static const np_auditor auditor = {.before_sweep = prune};

bool np_ids_create(neap_heap *heap, neap_error *error) {
  np_ids *ids = heap->ids = calloc(1, sizeof *ids);
  if (!ids)
    return np_fail(error, ENOMEM, "no memory for the heap");
  np_mutex_init(&ids->lock);
  ids->next_id = NP_FIRST_OBJECT_ID;
  return true;
}

void np_ids_destroy(neap_heap *heap) {
  if (heap->ids)
    np_id_table_free(&heap->ids->table);
  free(heap->ids);
}

static uint64_t id_at(const np_id_table *table, size_t offset) {
  uint32_t rank;
  return np_roll_find(&table->roll, offset, &rank) ? table->ids[rank] : 0;
}

typedef struct {
  np_ids *known;
  uint64_t *ids;
} numbering;

static void give_id(void *context, size_t offset, uint32_t rank) {
  const numbering *pass = context;
  pass->ids[rank] = id_at(&pass->known->table, offset);
  if (pass->ids[rank] == 0) {
    pass->ids[rank] = pass->known->next_id;
    pass->known->next_id += NP_ID_STEP;
  }
}

/* Mapped, because malloc might keep it from the kernel when the table is dropped. */
static size_t mapped_bytes(const np_id_table *table) {
  return (table->roll.count + 1) * sizeof *table->ids;
}

int np_id_table_build(np_id_table *table, neap_heap *heap, size_t most_objects) {
  table->ids = NULL;
  if (!np_roll_take(&table->roll, heap))
    return ENOMEM;
  if (table->roll.count > most_objects)
    return EOVERFLOW;
  table->ids = np_map(mapped_bytes(table));
  if (!table->ids)
    return ENOMEM;
  np_lock(&heap->ids->lock);
  np_roll_each(&table->roll, &heap->space, give_id, &(numbering){heap->ids, table->ids});
  np_unlock(&heap->ids->lock);
  return 0;
}

void np_id_table_free(np_id_table *table) {
  np_unmap(table->ids, mapped_bytes(table));
  table->ids = NULL;
  np_roll_free(&table->roll);
}

void np_ids_exchange(neap_heap *heap, np_id_table *table) {
  np_lock(&heap->ids->lock);
  np_id_table old = heap->ids->table;
  heap->ids->table = *table;
  atomic_store(&heap->observers.auditors[NP_SNAPSHOTS], table->ids ? &auditor : NULL);
  np_unlock(&heap->ids->lock);
  *table = old;
}

uint64_t np_ids_find(neap_heap *heap, uint64_t word) {
  size_t offset;
  if (!np_decode(&heap->space.decoder, word, &offset))
    return 0;
  np_lock(&heap->ids->lock);
  uint64_t id = id_at(&heap->ids->table, offset);
  np_unlock(&heap->ids->lock);
  return id;
}
