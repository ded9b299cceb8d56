/* Static probes for bpftrace, perf and SystemTap. Each is one nop until a tool attaches to it. */
#ifndef NP_OS_USDT_H
#define NP_OS_USDT_H

#include <neap/neap.h>

/* Does nothing if the library was built without sys/sdt.h. */
void np_usdt_fire(const neap_event *event);

#endif
