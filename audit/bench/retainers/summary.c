#include "audit/bench/retainers/summary.h"

#include "audit/bench/driver/results.h"
#include "audit/bench/retainers/groups.h"

#include <stdlib.h>

/* A *gap* stands for steps that are not shown, and names the first few kinds among them. */
enum { SHORTEST_GAP = 2, KINDS_IN_A_GAP = 4 };

typedef struct {
  const snapshot *heap;
  path_tree tree;
  grouping grouped;
  uint32_t *last_steps; /* by shape: where the path in hand has it last */
} analysis;

static json_t *type_json(const snapshot *heap, uint32_t node) {
  return json_string(snapshot_text(heap, heap->nodes[node].name));
}

/* Without what differs between steps of one kind. */
static json_t *kind_json(const analysis *found, uint32_t node) {
  const snapshot *heap = found->heap;
  uint32_t index = found->tree.edges[node];
  json_t *type = type_json(heap, node);
  if (index == NO_INDEX)
    return json_pack("{ss so}", "edge", "root", "type", type);
  snapshot_edge edge = heap->edges[index];
  if (edge.kind == EDGE_ELEMENT || edge.kind == EDGE_WEAK)
    return json_pack("{ss so}", "edge", edge.kind == EDGE_WEAK ? "ephemeron" : "element", "type",
                     type);
  return json_pack("{ss ss so}", "edge", "field", "field", snapshot_text(heap, edge.label), "type",
                   type);
}

static json_t *id_json(const snapshot *heap, uint32_t node) {
  return json_integer((json_int_t)heap->nodes[node].id);
}

static json_t *step_json(const analysis *found, uint32_t node) {
  const snapshot *heap = found->heap;
  uint32_t edge = found->tree.edges[node];
  json_t *step = kind_json(found, node);
  json_object_set_new(step, "id", id_json(heap, node));
  if (edge != NO_INDEX && heap->edges[edge].kind == EDGE_ELEMENT)
    json_object_set_new(step, "index", json_integer(heap->edges[edge].label));
  if (edge != NO_INDEX && heap->edges[edge].kind == EDGE_WEAK)
    json_object_set_new(step, "ephemeron_id", id_json(heap, snapshot_edge_source(heap, edge)));
  return step;
}

static bool is_same_kind(const analysis *found, uint32_t node, uint32_t other) {
  const snapshot *heap = found->heap;
  return heap->nodes[node].name == heap->nodes[other].name &&
         step_label(heap, &found->tree, node) == step_label(heap, &found->tree, other);
}

static json_t *gap_json(const analysis *found, const uint32_t *nodes, uint32_t count) {
  uint32_t samples[KINDS_IN_A_GAP + 1];
  size_t kind_count = 0;
  for (uint32_t i = 0; i < count && kind_count <= KINDS_IN_A_GAP; i++) {
    size_t kind = 0;
    while (kind < kind_count && !is_same_kind(found, samples[kind], nodes[i]))
      kind++;
    if (kind == kind_count)
      samples[kind_count++] = nodes[i];
  }
  json_t *kinds = json_array();
  for (size_t kind = 0; kind < kind_count && kind < KINDS_IN_A_GAP; kind++)
    json_array_append_new(kinds, kind_json(found, samples[kind]));
  return json_pack("{sI so sb}", "skipped", (json_int_t)count, "through", kinds, "through_others",
                   kind_count > KINDS_IN_A_GAP);
}

/* Fills in `shown` with the positions on the path that are not inside a loop, and counts them. */
static uint32_t skip_loops(const analysis *found, const uint32_t *nodes, uint32_t length,
                           uint32_t *shown) {
  const uint32_t *shapes = found->grouped.shapes;
  for (uint32_t i = 0; i < length; i++)
    found->last_steps[shapes[nodes[i]]] = i;
  uint32_t count = 0;
  for (uint32_t i = 0; i < length;) {
    shown[count++] = i;
    uint32_t loop_end = found->last_steps[shapes[nodes[i]]];
    i = loop_end > i + SHORTEST_GAP ? loop_end : i + 1;
  }
  return count;
}

static uint32_t skip_middle(uint32_t *shown, uint32_t count, uint32_t most) {
  if (count <= most)
    return count;
  uint32_t tail = most - most / 2;
  memmove(shown + most / 2, shown + count - tail, tail * sizeof *shown);
  return most;
}

static json_t *group_json(const analysis *found, const path_group *group, uint32_t most_shown) {
  uint32_t length = group->most_steps;
  uint32_t *nodes = new_indexes(length);
  uint32_t root = group->farthest;
  for (uint32_t i = length; i-- > 0; root = found->tree.holders[root])
    nodes[i] = root;
  uint32_t *shown = new_indexes(length);
  uint32_t count = skip_middle(shown, skip_loops(found, nodes, length, shown), most_shown);
  json_t *path = json_array();
  for (uint32_t i = 0, next = 0; i < count; next = shown[i++] + 1) {
    if (shown[i] > next)
      json_array_append_new(path, gap_json(found, nodes + next, shown[i] - next));
    json_array_append_new(path, step_json(found, nodes[shown[i]]));
  }
  free(shown);
  free(nodes);
  return json_pack("{sI sI so sI sI so so}", "count", (json_int_t)group->count, "total_bytes",
                   (json_int_t)group->bytes, "nearest_id", id_json(found->heap, group->nearest),
                   "least_steps", (json_int_t)group->least_steps, "most_steps", (json_int_t)length,
                   "root", type_json(found->heap, root), "path", path);
}

static json_t *totals_json(const grouping *grouped, uint32_t first_group) {
  json_int_t count = 0;
  json_int_t bytes = 0;
  for (uint32_t i = first_group; i < grouped->group_count; i++) {
    count += grouped->groups[i].count;
    bytes += (json_int_t)grouped->groups[i].bytes;
  }
  return json_pack("{sI sI sI}", "count", count, "total_bytes", bytes, "group_count",
                   (json_int_t)(grouped->group_count - first_group));
}

json_t *summarise_retainers(const snapshot *heap, uint32_t type, summary_limits most) {
  analysis found = {.heap = heap, .tree = search_from_roots(heap)};
  found.grouped = group_by_shape(heap, &found.tree, type);
  found.last_steps = new_indexes(found.grouped.shape_count);
  json_t *groups = json_array();
  uint32_t shown = 0;
  for (; shown < found.grouped.group_count && shown < most.groups; shown++)
    json_array_append_new(groups, group_json(&found, &found.grouped.groups[shown], most.steps));
  json_t *document = json_pack("{si ss so so so}", "version", RESULTS_VERSION, "type",
                               snapshot_text(heap, type), "all", totals_json(&found.grouped, 0),
                               "groups", groups, "left_out", totals_json(&found.grouped, shown));
  free(found.last_steps);
  grouping_free(&found.grouped);
  path_tree_free(&found.tree);
  return document;
}
