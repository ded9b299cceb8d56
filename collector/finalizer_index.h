/* Finds an object's registrations, so that they can be cancelled wherever they are: their lists
 * belong to the collector for much of a cycle.
 *
 * Each KiB of the heap has a *bucket* in a side table, so nothing is hashed and nothing grows. It
 * holds the last of a ring of *entries*, which are handles whose words point to registrations.
 * Those leave in about the order in which they came, so the one that is sought is seldom far along.
 *
 * All of this is under the finalizers' lock. A word that points outside the heap is in no bucket.
 */
#ifndef NP_COLLECTOR_FINALIZER_INDEX_H
#define NP_COLLECTOR_FINALIZER_INDEX_H

#include "runtime/heap/handle_list.h"
#include "runtime/heap/space.h"

/* False if it had no use for the entry. */
bool np_index_add(const np_space *space, neap_handle *entry, const neap_handle *registration);
/* Takes out the oldest entry for the word or, unless that is NULL, the one for that registration.
 * NULL if there is none. */
neap_handle *np_index_take(const np_space *space, uint64_t word, const neap_handle *registration);

static inline neap_handle *np_registration_of(const neap_handle *entry) {
  return (neap_handle *)(uintptr_t)NP_GET(entry->word);
}

#endif
