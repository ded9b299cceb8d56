/* The verifier's own marking: one thread, the world stopped, division and no caches. */
#ifndef NP_AUDIT_VERIFIER_REMARK_H
#define NP_AUDIT_VERIFIER_REMARK_H

#include "runtime/heap/heap.h"

/* It takes the collector's roots, because a blocked thread's stack can change between two scans. */
void np_remark_note_root(neap_heap *heap, size_t offset);
/* Marks what the snapshot makes live. */
void np_remark(const np_stopped_world *stopped, np_scope scope);
/* Aborts if any of that is still white. */
void np_remark_compare(const np_stopped_world *stopped, np_scope scope);
/* With track-writes, in place of the first two: marks in the last pause, from its own roots. */
void np_remark_after_rounds(const np_stopped_world *stopped);

#endif
