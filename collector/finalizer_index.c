#include "collector/finalizer_index.h"

static neap_handle **bucket_of(const np_space *space, uint64_t word) {
  size_t offset;
  return NP_GET(space->is_wanted[NP_FOR_FINALIZERS]) && np_decode(&space->decoder, word, &offset)
             ? &space->finalizer_buckets[offset / NP_FINALIZER_BUCKET]
             : NULL;
}

static void set_next(neap_handle *from, const neap_handle *next) {
  NP_SET(from->link, (uintptr_t)next | NP_HANDLE_WATCHED);
}

bool np_index_add(const np_space *space, neap_handle *entry, const neap_handle *registration) {
  neap_handle **bucket = bucket_of(space, NP_GET(registration->word));
  if (!bucket)
    return false;
  neap_handle *last = *bucket ? *bucket : entry;
  NP_SET(entry->word, (uintptr_t)registration);
  set_next(entry, np_handle_next(last));
  set_next(last, entry);
  *bucket = entry;
  return true;
}

neap_handle *np_index_take(const np_space *space, uint64_t word, const neap_handle *registration) {
  neap_handle **bucket = bucket_of(space, word);
  neap_handle *last = bucket ? *bucket : NULL;
  for (neap_handle *before = last, *entry; before; before = entry == last ? NULL : entry) {
    entry = np_handle_next(before);
    const neap_handle *found = np_registration_of(entry);
    if (registration ? found != registration : NP_GET(found->word) != word)
      continue;
    set_next(before, np_handle_next(entry));
    if (entry == last)
      *bucket = before == entry ? NULL : before;
    return entry;
  }
  return NULL;
}
