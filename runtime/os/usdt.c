#include "runtime/os/usdt.h"

#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>

#ifdef __clang__ /* it finds fault with that header's macros where they are used */
#pragma clang diagnostic ignored "-Wpedantic"
#endif

#define SPAN(kind, name)                                                                           \
  case kind:                                                                                       \
    STAP_PROBE4(neap, name, event->start_ns, length_ns, event->detail, event->bytes);              \
    break

void np_usdt_fire(const neap_event *event) {
  uint64_t length_ns = event->end_ns - event->start_ns;
  switch (event->kind) {
    SPAN(NEAP_EVENT_PAUSE, pause);
    SPAN(NEAP_EVENT_SAFEPOINT, safepoint);
    SPAN(NEAP_EVENT_MARK, mark);
    SPAN(NEAP_EVENT_SWEEP, sweep);
    SPAN(NEAP_EVENT_ASSIST, assist);
    SPAN(NEAP_EVENT_STALL, stall);
    SPAN(NEAP_EVENT_DESTRUCTORS, destructors);
    SPAN(NEAP_EVENT_GRACE_PERIOD, grace_period);
    SPAN(NEAP_EVENT_RELEASE, madvise);
  case NEAP_EVENT_CYCLE:
    STAP_PROBE7(neap, cycle, event->start_ns, length_ns, event->detail, event->bytes,
                (uint64_t)event->collection, event->before_bytes, event->after_bytes);
  }
}

#else

void np_usdt_fire(const neap_event *event) {
  (void)event;
}

#endif
