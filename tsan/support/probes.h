/* The other end of the library's probes. Set these before creating a heap. */
#ifndef TSAN_SUPPORT_PROBES_H
#define TSAN_SUPPORT_PROBES_H

#include "runtime/heap/probes.h"

#include <stdint.h>

/* False if no fault has that name. */
bool plant_fault(const char *name);
/* Of the random yields and naps at the protocol's steps. */
void seed_delays(uint64_t seed);

#endif
