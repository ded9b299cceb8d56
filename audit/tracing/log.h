/* log=gc: a line on stderr for each cycle. */
#ifndef NP_AUDIT_TRACING_LOG_H
#define NP_AUDIT_TRACING_LOG_H

#include <neap/neap.h>

bool np_gc_log_start(neap_heap *heap, neap_error *error);
/* "eden", "full" or "reduce". */
const char *np_collection_name(neap_collection collection);

#endif
