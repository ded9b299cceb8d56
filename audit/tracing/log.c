#include "audit/tracing/log.h"

#include "runtime/heap/heap.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

typedef struct {
  char text[32];
} figure;

/* With integers, because %f follows the host's locale. */
static figure in_tenths(uint64_t amount, uint64_t unit, const char *name) {
  figure shown;
  uint64_t tenths = (amount * 10 + unit / 2) / unit;
  (void)snprintf(shown.text, sizeof shown.text, "%" PRIu64 ".%" PRIu64 " %s", tenths / 10,
                 tenths % 10, name);
  return shown;
}

static figure size(uint64_t bytes) {
  return bytes < NP_MIB ? in_tenths(bytes, NP_KIB, "KiB") : in_tenths(bytes, NP_MIB, "MiB");
}

static figure duration(uint64_t ns) {
  return ns < NP_MILLISECOND ? in_tenths(ns, NP_MICROSECOND, "us")
                             : in_tenths(ns, NP_MILLISECOND, "ms");
}

const char *np_collection_name(neap_collection collection) {
  static const char *const names[] = {
      [NEAP_EDEN] = "eden", [NEAP_FULL] = "full", [NEAP_REDUCE] = "reduce"};
  return names[collection];
}

static void log_cycle(const neap_event *event, void *data) {
  neap_heap *heap = data;
  if (event->kind != NEAP_EVENT_CYCLE)
    return;
  np_warn(heap,
          "gc %" PRIu64 " %s (%s): %s -> %s in %s; %" PRIu64 " pause%s, total %s, longest %s; "
          "retired %s, committed %s, released %s so far",
          event->cycle, np_collection_name(event->collection), event->detail,
          size(event->before_bytes).text, size(event->after_bytes).text,
          duration(event->end_ns - event->start_ns).text, event->pause_count,
          event->pause_count == 1 ? "" : "s", duration(event->pause_total_ns).text,
          duration(event->pause_max_ns).text, size(event->bytes).text,
          size(NP_GET(heap->counters.committed_bytes)).text,
          size(NP_GET(heap->counters.released_bytes)).text);
}

bool np_gc_log_start(neap_heap *heap, neap_error *error) {
  return neap_subscribe(heap, log_cycle, heap) || np_fail(error, ENOMEM, "no memory for the log");
}
