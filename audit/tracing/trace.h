/* trace=PATH. Any thread adds its events to a buffer, and the thread that ran a cycle writes that
 * out when the cycle ends. It still has the collector's turn then, so no pause or fork can be under
 * way, and it holds no lock that a mutator needs. */
#ifndef NP_AUDIT_TRACING_TRACE_H
#define NP_AUDIT_TRACING_TRACE_H

#include <neap/neap.h>

/* Before the heap has threads. On failure, np_trace_close is still due. */
bool np_trace_open(neap_heap *heap, neap_error *error);

/* These do nothing unless the heap is traced. */

/* Once the heap has no threads. */
void np_trace_close(neap_heap *heap);
/* In a forked child: lets go of the parent's file. The child's first cycle starts another. */
void np_trace_leave_parent(neap_heap *heap);

#endif
