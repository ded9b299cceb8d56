#include "audit/bench/retainers/groups.h"

#include "audit/bench/hash.h"

#include <stdlib.h>

/* Bounds the work for each object. */
enum { LONGEST_LOOP = 32 };

/* The labels that are not names. */
#define ANY_ELEMENT NO_INDEX
#define EPHEMERON_VALUE (NO_INDEX - 1)

typedef struct {
  uint32_t before; /* the shape without its last step, or NO_INDEX for a kind of root */
  uint32_t label, type;
} shape;

typedef struct {
  shape *shapes;
  uint32_t count;
  uint32_t *slots; /* a hash table of the shapes, at most half full */
  size_t slot_count;
} shape_set;

static uint32_t *slot_of(const shape_set *set, shape wanted) {
  uint64_t hash =
      bench_hash(bench_hash((uint64_t)wanted.label << 32 | wanted.type) + wanted.before);
  for (;; hash++) {
    uint32_t *slot = &set->slots[hash & (set->slot_count - 1)];
    if (*slot == NO_INDEX || memcmp(&set->shapes[*slot], &wanted, sizeof wanted) == 0)
      return slot;
  }
}

static void set_slot_count(shape_set *set, size_t slot_count) {
  free(set->slots);
  set->slots = new_indexes(slot_count);
  set->slot_count = slot_count;
  set->shapes = resize(set->shapes, slot_count / 2, sizeof *set->shapes);
  for (uint32_t i = 0; i < set->count; i++)
    *slot_of(set, set->shapes[i]) = i;
}

static uint32_t intern(shape_set *set, shape wanted) {
  if (set->count == set->slot_count / 2)
    set_slot_count(set, 2 * set->slot_count);
  uint32_t *slot = slot_of(set, wanted);
  if (*slot == NO_INDEX) {
    set->shapes[set->count] = wanted;
    *slot = set->count++;
  }
  return *slot;
}

static uint32_t take_step(shape_set *set, uint32_t from, uint32_t label, uint32_t type) {
  const shape *shapes = set->shapes;
  uint32_t from_type = shapes[from].type;
  if (from_type == type && shapes[from].before != NO_INDEX)
    return from;
  uint32_t at = from;
  for (int back = 0; back < LONGEST_LOOP && shapes[at].before != NO_INDEX; back++) {
    if (shapes[at].label == label && shapes[at].type == type &&
        shapes[shapes[at].before].type == from_type)
      return at;
    at = shapes[at].before;
  }
  return intern(set, (shape){from, label, type});
}

uint32_t step_label(const snapshot *heap, const path_tree *tree, uint32_t node) {
  uint32_t edge = tree->edges[node];
  if (edge == NO_INDEX || heap->edges[edge].kind == EDGE_ELEMENT)
    return ANY_ELEMENT;
  return heap->edges[edge].kind == EDGE_WEAK ? EPHEMERON_VALUE : heap->edges[edge].label;
}

static bool is_of_type(const snapshot *heap, uint32_t node, uint32_t type) {
  return !heap->nodes[node].is_root && heap->nodes[node].name == type;
}

/* By node, from malloc. The rest of the heap need not be given shapes. */
static bool *mark_paths_to(const snapshot *heap, const path_tree *tree, uint32_t type) {
  bool *on_path = new_zeroed(heap->node_count, sizeof *on_path);
  for (uint32_t i = tree->count; i-- > 0;) {
    uint32_t node = tree->order[i];
    if (on_path[node] || is_of_type(heap, node, type))
      on_path[node] = on_path[tree->holders[node]] = true;
  }
  return on_path;
}

/* Returns the length of each path, by node and from malloc. */
static uint32_t *assign_shapes(grouping *grouped, const snapshot *heap, const path_tree *tree,
                               uint32_t type) {
  bool *on_path = mark_paths_to(heap, tree, type);
  uint32_t *steps = new_zeroed(heap->node_count, sizeof *steps);
  shape_set set = {0};
  set_slot_count(&set, 16);
  for (uint32_t i = 0; i < tree->count; i++) {
    uint32_t node = tree->order[i];
    if (!on_path[node])
      continue;
    uint32_t holder = tree->holders[node];
    uint32_t name = heap->nodes[node].name;
    if (holder == node) {
      grouped->shapes[node] = intern(&set, (shape){NO_INDEX, ANY_ELEMENT, name});
    } else {
      grouped->shapes[node] =
          take_step(&set, grouped->shapes[holder], step_label(heap, tree, node), name);
      steps[node] = steps[holder] + 1;
    }
  }
  grouped->shape_count = set.count;
  free(set.shapes);
  free(set.slots);
  free(on_path);
  return steps;
}

static void join(path_group *group, uint32_t node, uint64_t bytes, uint32_t steps) {
  group->count++;
  group->bytes += bytes;
  if (steps < group->least_steps) {
    group->least_steps = steps;
    group->nearest = node;
  }
  if (steps > group->most_steps) {
    group->most_steps = steps;
    group->farthest = node;
  }
}

static int biggest_first(const void *a, const void *b) {
  const path_group *left = a;
  const path_group *right = b;
  if (left->bytes != right->bytes)
    return left->bytes > right->bytes ? -1 : 1;
  if (left->least_steps != right->least_steps)
    return left->least_steps < right->least_steps ? -1 : 1;
  return (left->nearest > right->nearest) - (left->nearest < right->nearest);
}

grouping group_by_shape(const snapshot *heap, const path_tree *tree, uint32_t type) {
  grouping grouped = {.shapes = new_indexes(heap->node_count)};
  uint32_t *steps = assign_shapes(&grouped, heap, tree, type);
  uint32_t *groups_by_shape = new_indexes(grouped.shape_count);
  grouped.groups = resize(NULL, grouped.shape_count, sizeof *grouped.groups);
  for (uint32_t i = 0; i < tree->count; i++) {
    uint32_t node = tree->order[i];
    if (!is_of_type(heap, node, type))
      continue;
    uint32_t *group = &groups_by_shape[grouped.shapes[node]];
    if (*group == NO_INDEX) {
      *group = grouped.group_count++;
      grouped.groups[*group] = (path_group){.least_steps = UINT32_MAX};
    }
    join(&grouped.groups[*group], node, heap->nodes[node].bytes, steps[node]);
  }
  qsort(grouped.groups, grouped.group_count, sizeof *grouped.groups, biggest_first);
  free(groups_by_shape);
  free(steps);
  return grouped;
}

void grouping_free(grouping *grouped) {
  free(grouped->groups);
  free(grouped->shapes);
}
