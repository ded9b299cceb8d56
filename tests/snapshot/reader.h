/* Just enough of a reader of .heapsnapshot files for the suite, which also runs where Node cannot.
 */
#ifndef TESTS_SNAPSHOT_READER_H
#define TESTS_SNAPSHOT_READER_H

#include "tests/support/suite.h"

typedef struct snapshot_node snapshot_node;

typedef struct {
  const char *name; /* NULL for an element */
  size_t index;
  bool weak;
  snapshot_node *to;
} snapshot_edge;

struct snapshot_node {
  const char *name; /* with its JSON escapes */
  uint64_t id, size;
  snapshot_edge *edges;
  size_t edge_count;
  const snapshot_node *retainer; /* on a shortest strong path from the first node */
};

typedef struct {
  char *text;
  snapshot_node *nodes;
  snapshot_edge *edges;
  size_t node_count, edge_count;
} snapshot;

/* Asserts that the counts agree, that ids are unique, and that every node has a strong path. */
snapshot snapshot_read(const char *path);
void snapshot_free(snapshot *file);

size_t count_named(const snapshot *file, const char *name);
/* These assert that there is one. */
const snapshot_node *node_named(const snapshot *file, const char *name);
const snapshot_node *node_with_id(const snapshot *file, uint64_t id);
const snapshot_edge *edge_between(const snapshot_node *from, const snapshot_node *to);

#endif
