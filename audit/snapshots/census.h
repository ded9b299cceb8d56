/* Allocated cells by type, from the blocks' descriptors alone. */
#ifndef NP_AUDIT_SNAPSHOTS_CENSUS_H
#define NP_AUDIT_SNAPSHOTS_CENSUS_H

#include <neap/neap.h>

/* With the turn held. Returns the types that have cells, most bytes first, for the caller to free.
 * NULL if memory is short. */
neap_census_entry *np_census_take(const neap_heap *heap, size_t *count);

#endif
