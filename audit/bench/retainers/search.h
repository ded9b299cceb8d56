/* A shortest path to every object: a breadth-first search from the roots that ignores weak edges.
 *
 * An ephemeron's value hangs from its key, as in the file, but only once the ephemeron has been
 * found too. Otherwise a value that holds its own ephemeron would be blamed on the key, which
 * alone keeps neither.
 *
 * "(Unattributed)" is searched last, so that it never hides a longer path from a true root. It also
 * takes whatever is left. */
#ifndef NEAP_BENCH_SEARCH_H
#define NEAP_BENCH_SEARCH_H

#include "audit/bench/retainers/snapshot.h"

typedef struct {
  uint32_t *order; /* the nodes that were found, each after its holder */
  uint32_t count;
  /* By node. A kind of root is its own holder. The edge is the holder's, or the weak one of the
   * ephemeron whose key the holder is. It is NO_INDEX for a kind of root and what that holds. */
  uint32_t *holders, *edges;
} path_tree;

path_tree search_from_roots(const snapshot *heap);
void path_tree_free(path_tree *tree);

#endif
