#include "audit/bench/retainers/search.h"

#include <stdlib.h>

typedef struct {
  const snapshot *heap;
  path_tree tree;
  uint32_t visited; /* how many of the tree's order have had their edges followed */
  bool *is_visited; /* by node */
  /* For each key, a list of the ephemerons that were visited before it. Both are by node, and NULL
   * until one has to wait. */
  uint32_t *first_waiting, *next_waiting;
} search;

static void find(search *state, uint32_t node, uint32_t holder, uint32_t edge) {
  if (state->tree.holders[node] != NO_INDEX)
    return;
  state->tree.holders[node] = holder;
  state->tree.edges[node] = state->heap->nodes[holder].is_root ? NO_INDEX : edge;
  state->tree.order[state->tree.count++] = node;
}

/* Such a one has two weak edges: to its key, and then to its value. */
static bool is_keyed_ephemeron(const snapshot *heap, uint32_t node) {
  uint32_t first = snapshot_first_edge(heap, node);
  return heap->nodes[node].edges_end - first >= 2 && heap->edges[first].kind == EDGE_WEAK &&
         heap->edges[first + 1].kind == EDGE_WEAK &&
         strcmp(snapshot_text(heap, heap->nodes[node].name), "neap_ephemeron") == 0;
}

static void visit_ephemeron(search *state, uint32_t ephemeron) {
  const snapshot *heap = state->heap;
  uint32_t key_edge = snapshot_first_edge(heap, ephemeron);
  uint32_t key = heap->edges[key_edge].target;
  if (state->is_visited[key]) {
    find(state, heap->edges[key_edge + 1].target, key, key_edge + 1);
    return;
  }
  if (!state->first_waiting) {
    state->first_waiting = new_indexes(heap->node_count);
    state->next_waiting = new_indexes(heap->node_count);
  }
  state->next_waiting[ephemeron] = state->first_waiting[key];
  state->first_waiting[key] = ephemeron;
}

/* The edge from a key to a value does not say which ephemeron it stands for. */
static bool holds_by_itself(const snapshot *heap, snapshot_edge edge) {
  if (edge.kind == EDGE_INTERNAL)
    return strcmp(snapshot_text(heap, edge.label), "ephemeron value") != 0;
  return edge.kind != EDGE_WEAK;
}

static void visit(search *state, uint32_t node) {
  const snapshot *heap = state->heap;
  state->is_visited[node] = true;
  for (uint32_t edge = snapshot_first_edge(heap, node); edge < heap->nodes[node].edges_end; edge++)
    if (holds_by_itself(heap, heap->edges[edge]))
      find(state, heap->edges[edge].target, node, edge);
  if (is_keyed_ephemeron(heap, node))
    visit_ephemeron(state, node);
  if (state->first_waiting)
    for (uint32_t ephemeron = state->first_waiting[node]; ephemeron != NO_INDEX;
         ephemeron = state->next_waiting[ephemeron])
      visit_ephemeron(state, ephemeron);
}

static void visit_all_found(search *state) {
  while (state->visited < state->tree.count)
    visit(state, state->tree.order[state->visited++]);
}

path_tree search_from_roots(const snapshot *heap) {
  search state = {.heap = heap,
                  .is_visited = new_zeroed(heap->node_count, sizeof(bool)),
                  .tree = {.order = new_indexes(heap->node_count),
                           .holders = new_indexes(heap->node_count),
                           .edges = new_indexes(heap->node_count)}};
  for (uint32_t edge = 0; edge < heap->nodes[0].edges_end; edge++) {
    uint32_t root = heap->edges[edge].target;
    if (root != heap->unattributed)
      find(&state, root, root, NO_INDEX);
  }
  visit_all_found(&state);
  find(&state, heap->unattributed, heap->unattributed, NO_INDEX);
  visit_all_found(&state);
  for (uint32_t node = 0; node < heap->node_count; node++)
    if (!heap->nodes[node].is_root) {
      find(&state, node, heap->unattributed, NO_INDEX);
      visit_all_found(&state);
    }
  free(state.is_visited);
  free(state.first_waiting);
  free(state.next_waiting);
  return state.tree;
}

void path_tree_free(path_tree *tree) {
  free(tree->order);
  free(tree->holders);
  free(tree->edges);
}
