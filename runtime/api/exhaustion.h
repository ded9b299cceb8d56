/* What an allocation does at the heap limit. */
#ifndef NP_API_EXHAUSTION_H
#define NP_API_EXHAUSTION_H

#include <neap/neap.h>

/* Start it zeroed, for each allocation. */
typedef struct {
  bool awaited, shed;
  unsigned collections;
  uint64_t charged_bytes; /* when the latest of those began */
} np_remedies;

/* A safepoint. False if an object of that size is over the limit, which may have been raised. */
bool np_could_fit(neap_mutator *mutator, size_t bytes);
/* A safepoint. Tries the next remedy; false if none is left and the allocation must fail. */
bool np_make_room(neap_mutator *mutator, size_t bytes, np_remedies *tried);

#endif
