/* Events in Chrome's trace-event JSON: an array with one on each line. The comma comes before an
 * event, so a trace that ends after any of them lacks only the closing bracket. */
#ifndef NP_AUDIT_TRACING_TRACE_TEXT_H
#define NP_AUDIT_TRACING_TRACE_TEXT_H

#include "audit/buffer.h"
#include "runtime/heap/counters.h"

#define NP_TRACE_ENDING "\n]\n"

typedef struct {
  np_buffer buffer;
  const np_counters *counters;
  int32_t process;
  int32_t named_threads[256]; /* by id. One that is pushed out is just named again */
  neap_event safepoint;       /* waits for its pause, unless start_ns is 0 */
} np_trace_text;

/* Starts a trace, in a buffer that is new or has been freed. */
void np_trace_text_begin(np_trace_text *text, const np_counters *counters);
/* On the event's own thread. */
void np_trace_text_add(np_trace_text *text, const neap_event *event);

#endif
