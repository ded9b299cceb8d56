/* Sorts the objects of one type by the shape of their paths.
 *
 * A *shape* is a kind of root and a series of steps, each a field and the type that it leads to.
 * Indexes are no part of it, and neither are loops, so that a list or a tree of any size has few
 * shapes. A step to the same type leaves the shape as it is. A step that the shape already has,
 * from the same type, takes it back to there. Meeting a type again is not enough: two owners that
 * each keep a vector would lose what tells them apart. */
#ifndef NEAP_BENCH_GROUPS_H
#define NEAP_BENCH_GROUPS_H

#include "audit/bench/retainers/search.h"

typedef struct {
  uint64_t bytes;
  uint32_t count;
  uint32_t nearest, farthest; /* nodes */
  uint32_t least_steps, most_steps;
} path_group;

typedef struct {
  path_group *groups; /* most bytes first */
  uint32_t group_count;
  uint32_t *shapes; /* by node, for those on a path to the type */
  uint32_t shape_count;
} grouping;

/* Of the step to the node. Equal for the same field, for any two elements, and for ephemerons. */
uint32_t step_label(const snapshot *heap, const path_tree *tree, uint32_t node);

grouping group_by_shape(const snapshot *heap, const path_tree *tree, uint32_t type);
void grouping_free(grouping *grouped);

#endif
