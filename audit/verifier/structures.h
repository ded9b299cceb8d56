/* The verifier's checks of directories, bit vectors and counters against the blocks. */
#ifndef NP_AUDIT_VERIFIER_STRUCTURES_H
#define NP_AUDIT_VERIFIER_STRUCTURES_H

#include "runtime/heap/heap.h"

/* At a snapshot, once its cells are condemned. Aborts at the first discrepancy. */
void np_check_structures(const np_stopped_world *stopped, np_scope scope);

#endif
