/* The object graph, as a list of records: each node, and then its edges.
 *
 * Mutators run meanwhile, so two readings of a slot may differ, and a count of edges or a path from
 * the roots that one pass found would not hold in the next. So each slot is read once, in one walk
 * from the roots, and the records wait in a scratch file until the totals are known. */
#ifndef NP_AUDIT_SNAPSHOTS_GRAPH_H
#define NP_AUDIT_SNAPSHOTS_GRAPH_H

#include "audit/buffer.h"
#include "audit/snapshots/roll.h"

/* The nodes that are not objects. They rank after the roll's cells. */
typedef enum {
  NP_GROUP_NATIVE_STACKS = NP_ROOT_NATIVE_STACK,
  NP_GROUP_VALUE_STACKS = NP_ROOT_VALUE_STACK,
  NP_GROUP_CALLBACKS = NP_ROOT_CALLBACK,
  NP_GROUP_HANDLES,
  NP_GROUP_FINALIZER_QUEUE,
  NP_GROUP_UNATTRIBUTED, /* survived the collection, but the walk found no path to it */
  NP_GROUP_ALL,          /* the first node, which holds the other groups */
  NP_GROUPS
} np_group;

typedef enum {
  NP_RECORD_OBJECT,    /* a node: `index` is its block, and `target` its cell */
  NP_RECORD_GROUP,     /* a node: `index` is an np_group */
  NP_RECORD_SLOT,      /* the rest are edges to the rank in `target`. `index` is the slot's word */
  NP_RECORD_WEAK_SLOT, /* likewise */
  NP_RECORD_MEMBER,    /* of a group, a stack, or what a trace callback visits. `index` counts */
  NP_RECORD_LINK,      /* `index` is an np_link */
  NP_RECORD_WEAK_LINK  /* likewise */
} np_record_kind;

typedef enum { NP_LINK_OBJECT, NP_LINK_KEY, NP_LINK_VALUE, NP_LINK_KEYED, NP_LINKS } np_link;

enum { NP_RANK_BITS = 29, NP_MOST_GRAPH_OBJECTS = (1 << NP_RANK_BITS) - 1 - NP_GROUPS };

typedef struct {
  uint32_t index;
  unsigned target : NP_RANK_BITS;
  unsigned kind : 3;
} np_record;

typedef struct {
  /* Given. Start the rest zeroed. */
  neap_heap *heap;
  const np_roll *roll;
  int scratch;

  uint32_t *positions; /* by rank: where the node comes among the nodes */
  uint64_t node_count, edge_count;
} np_graph;

/* With the turn held, by a thread that is blocked. These two return 0 or an errno value. Either
 * way, finish with np_graph_free. */
int np_graph_record(np_graph *graph);
/* Stops early if `visit` returns an errno value. */
int np_graph_replay(const np_graph *graph,
                    int (*visit)(void *context, const np_record *records, size_t count),
                    void *context);
void np_graph_free(np_graph *graph);

#endif
