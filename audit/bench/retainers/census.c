#include "audit/bench/retainers/census.h"

#include "audit/bench/driver/results.h"
#include "audit/bench/driver/units.h"

#include <stdlib.h>

static int biggest_first(const void *a, const void *b) {
  const census_entry *left = a;
  const census_entry *right = b;
  if (left->bytes != right->bytes)
    return left->bytes > right->bytes ? -1 : 1;
  return (left->name > right->name) - (left->name < right->name);
}

census census_take(const snapshot *heap) {
  census present = {new_zeroed(heap->string_count, sizeof *present.types), 0};
  for (const snapshot_node *node = heap->nodes; node < heap->nodes + heap->node_count; node++)
    if (!node->is_root) {
      census_entry *type = &present.types[node->name];
      *type = (census_entry){type->bytes + node->bytes, type->count + 1, node->name};
    }
  for (uint32_t name = 0; name < heap->string_count; name++)
    if (present.types[name].count > 0)
      present.types[present.count++] = present.types[name];
  present.types = resize(present.types, present.count, sizeof *present.types);
  qsort(present.types, present.count, sizeof *present.types, biggest_first);
  return present;
}

uint32_t census_find(const snapshot *heap, const census *present, const char *wanted) {
  uint32_t lookalike = NO_INDEX;
  uint32_t lookalikes = 0;
  for (uint32_t i = 0; i < present->count; i++) {
    uint32_t name = present->types[i].name;
    if (strcmp(snapshot_text(heap, name), wanted) == 0)
      return name;
    if (strcmp(show_name(snapshot_text(heap, name)).text, wanted) == 0) {
      lookalike = name;
      lookalikes++;
    }
  }
  return lookalikes == 1 ? lookalike : NO_INDEX;
}

json_t *census_json(const snapshot *heap, const census *present) {
  json_t *types = json_array();
  for (const census_entry *type = present->types; type < present->types + present->count; type++)
    json_array_append_new(types, json_pack("{ss sI sI}", "type", snapshot_text(heap, type->name),
                                           "count", (json_int_t)type->count, "total_bytes",
                                           (json_int_t)type->bytes));
  return json_pack("{si so}", "version", RESULTS_VERSION, "types", types);
}
