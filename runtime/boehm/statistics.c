/* Programs call these from their callbacks too, so they take no lock. */
#include "runtime/boehm/entry.h"

#include <stdio.h>
#include <string.h>

static nb_profile read_profile(void) {
  const neap_heap *heap = nb_heap();
  if (!heap)
    return (nb_profile){0};
  if (nb_self && NP_GET(nb_self->depth) == 0) {
    nb_call call = nb_enter();
    np_mutator_count_runs(call.self->mutator);
    nb_leave(call);
  }
  const np_counters *counters = &heap->counters;
  uint64_t freed = NP_GET(counters->freed_bytes);
  uint64_t before = NP_GET(nb.bytes_at_collection);
  uint64_t total = NP_GET(counters->allocated_bytes);
  uint64_t size = NP_GET(counters->committed_bytes);
  uint64_t obtained = np_max(np_block_offset(NP_GET(heap->high_water) - 1), size);
  return (nb_profile){.heap = obtained,
                      .free = np_excess(obtained, np_excess(total, freed)),
                      .unmapped = obtained - size,
                      .since_collection = np_excess(total, before),
                      .before_collection = before,
                      .collections = GC_get_gc_no(),
                      .reclaimed_before = freed,
                      .obtained = obtained};
}

nb_word GC_get_gc_no(void) {
  return __atomic_load_n(&GC_gc_no, __ATOMIC_RELAXED);
}

void GC_get_heap_usage_safe(nb_word *heap, nb_word *unused, nb_word *unmapped,
                            nb_word *since_collection, nb_word *total) {
  nb_profile now = read_profile();
  if (heap)
    *heap = now.heap - now.unmapped;
  if (unused)
    *unused = np_excess(now.free, now.unmapped);
  if (unmapped)
    *unmapped = now.unmapped;
  if (since_collection)
    *since_collection = now.since_collection;
  if (total)
    *total = now.before_collection + now.since_collection;
}

size_t GC_get_heap_size(void) {
  nb_profile now = read_profile();
  return now.heap - now.unmapped;
}

size_t GC_get_free_bytes(void) {
  nb_profile now = read_profile();
  return np_excess(now.free, now.unmapped);
}

size_t GC_get_unmapped_bytes(void) {
  return read_profile().unmapped;
}

size_t GC_get_bytes_since_gc(void) {
  return read_profile().since_collection;
}

size_t GC_get_total_bytes(void) {
  nb_profile now = read_profile();
  return now.before_collection + now.since_collection;
}

/* The caller's struct may be longer, and all ones is how it is told that a field is unknown. */
size_t GC_get_prof_stats(nb_profile *profile, size_t size) {
  nb_profile now = read_profile();
  memset(profile, 0xff, size);
  memcpy(profile, &now, np_min(size, sizeof now));
  return np_min(size, sizeof now);
}

void GC_dump(void) {
  nb_profile now = read_profile();
  (void)fprintf(stderr,
                "neap: after %lu collections the heap has %lu bytes, of which %lu are free and %lu "
                "unmapped\n",
                now.collections, now.heap, now.free, now.unmapped);
}
