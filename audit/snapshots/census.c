#include "audit/snapshots/census.h"

#include "runtime/heap/heap.h"

#include <stdlib.h>

static int compare_entries(const void *a, const void *b) {
  const neap_census_entry *first = a;
  const neap_census_entry *second = b;
  if (first->bytes != second->bytes)
    return first->bytes > second->bytes ? -1 : 1;
  return first->type->number < second->type->number ? -1 : 1;
}

neap_census_entry *np_census_take(const neap_heap *heap, size_t *count) {
  /* Pairs with the registering of a type. One that comes later has no allocated cells yet. */
  const neap_type *newest = atomic_load_explicit(&heap->types.newest, memory_order_acquire);
  size_t types = newest ? newest->number + 1 : 0;
  neap_census_entry *entries = calloc(types + 1, sizeof *entries);
  if (!entries)
    return NULL;
  for (np_block_index index = 1, end = NP_GET(heap->high_water); index < end; index++) {
    const np_block *block = &heap->space.blocks[index];
    if (block->live_cells == 0)
      continue;
    const neap_type *type = np_block_type(block);
    neap_census_entry *entry = &entries[type->number];
    *entry = (neap_census_entry){type, type->name, entry->count + block->live_cells,
                                 entry->bytes + block->live_cells * block->cell_size};
  }
  *count = 0;
  for (size_t i = 0; i < types; i++)
    if (entries[i].type)
      entries[(*count)++] = entries[i];
  qsort(entries, *count, sizeof *entries, compare_entries);
  return entries;
}
