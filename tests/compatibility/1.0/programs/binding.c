/* As a binding from another language: the inline functions are called as the library's symbols. */
#define NEAP_INLINE NEAP_API
#define NEAP_INLINE_H
#include <neap/neap.h>

#include "tests/compatibility/1.0/programs/common.h"

/* These symbols take the library's own structs, which may have grown. */
#define WITH_ROOM(type)                                                                            \
  union {                                                                                          \
    char room[4096];                                                                               \
    type known;                                                                                    \
  }

static void *identity(void *argument) {
  return argument;
}

int main(void) {
  static WITH_ROOM(neap_config) config;
  static WITH_ROOM(neap_type_info) info;
  static WITH_ROOM(neap_stats) stats;
  config.known.options = "verify=on,heap-limit=64M";
  info.known.name = "vector";
  info.known.size = info.known.element_size = 8;
  info.known.refs = info.known.element_refs = 1;
  neap_heap *heap = neap_heap_create(&config.known, NULL);
  const neap_type *type = neap_type_register(heap, &info.known, NULL);
  neap_mutator *me = neap_attach(heap);

  void **vector = neap_alloc_array(me, type, 3);
  neap_collect(me, NEAP_FULL);
  void *child = neap_alloc(me, type);
  neap_store_word(me, child, 42);
  neap_store(me, &vector[0], child);
  void *expected = NULL;
  CHECK(!neap_compare_exchange(me, &vector[0], &expected, vector) && expected == child);
  neap_copy(me, &vector[2], &vector[0], 16);
  CHECK(neap_compare_exchange(me, &vector[0], &expected, vector));
  neap_safepoint(me);
  neap_collect(me, NEAP_EDEN);
  CHECK(neap_load(&vector[0]) == vector && neap_load_word(neap_load(&vector[2])) == 42);
  CHECK(neap_enter(me, identity, vector) == vector);
  neap_keep_alive(vector);

  neap_stats_read(heap, &stats.known);
  CHECK(stats.known.allocated_bytes == 32 + 16 && stats.known.limit_bytes == 64 * MIB);
  neap_detach(me);
  neap_heap_destroy(heap);
}
