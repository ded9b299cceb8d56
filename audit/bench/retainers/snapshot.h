/* The graph in a file from neap_snapshot_write. */
#ifndef NEAP_BENCH_SNAPSHOT_H
#define NEAP_BENCH_SNAPSHOT_H

#include "audit/bench/retainers/indexes.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NODE_INDEX_BITS = 29 };

typedef enum { EDGE_ELEMENT, EDGE_FIELD, EDGE_INTERNAL, EDGE_WEAK } edge_kind;

typedef struct {
  uint32_t label; /* an element's index, or else a name */
  unsigned target : NODE_INDEX_BITS;
  unsigned kind : 2;
} snapshot_edge;

typedef struct {
  uint64_t id;
  uint64_t bytes : 63;
  uint64_t is_root : 1; /* a kind of root, such as "(Handles)", and not an object */
  uint32_t name;
  uint32_t edges_end; /* its edges begin where those of the node before it end */
} snapshot_node;

/* A *name* is an index into the strings. Among nodes and edges that are not weak, equal text means
 * equal names. Node 0 holds the kinds of root, and all other edges lead to objects. */
typedef struct {
  snapshot_node *nodes;
  snapshot_edge *edges;
  char *text;            /* every string, each with its terminator */
  size_t *string_starts; /* in `text` */
  uint32_t node_count, edge_count, string_count;
  uint32_t unattributed; /* the node "(Unattributed)" */
} snapshot;

/* Ends the program unless the file is a whole and consistent snapshot. */
snapshot snapshot_read(const char *path);
void snapshot_free(snapshot *heap);

static inline const char *snapshot_text(const snapshot *heap, uint32_t name) {
  return heap->text + heap->string_starts[name];
}

static inline uint32_t snapshot_first_edge(const snapshot *heap, uint32_t node) {
  return node > 0 ? heap->nodes[node - 1].edges_end : 0;
}

/* The node that the edge leaves. */
uint32_t snapshot_edge_source(const snapshot *heap, uint32_t edge);

#endif
