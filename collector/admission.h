/* The one question that an allocation asks when it needs another block: may it have one? */
#ifndef NP_COLLECTOR_ADMISSION_H
#define NP_COLLECTOR_ADMISSION_H

#include "runtime/heap/directory.h"

/* A safepoint. Has the mutator pay what it owes (see payment.h), and returns take(context). That
 * makes an object of `bytes` in `directory` with no safepoint, or gives NULL at the heap limit. In
 * that case this makes room and calls it again, until no remedy is left. */
void *np_admit(neap_mutator *mutator, np_directory *directory, size_t bytes,
               void *(*take)(void *context), void *context);

#endif
