/* V8's .heapsnapshot format: a header, flat arrays of numbers for the nodes and the edges, and the
 * strings that those refer to. Readers depend on that order. */
#ifndef NP_AUDIT_SNAPSHOTS_HEAPSNAPSHOT_H
#define NP_AUDIT_SNAPSHOTS_HEAPSNAPSHOT_H

#include "audit/snapshots/graph.h"

/* With the turn still held. `ids` is by rank. Returns 0 or an errno value. */
int np_heapsnapshot_write(const np_graph *graph, const uint64_t *ids, int file);

#endif
