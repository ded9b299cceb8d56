/* mimalloc needs no set-up, and never collects. */
#include "audit/bench/backends/gc.h"

void gc_start(const char *neap_options) {
  (void)neap_options;
}

gc_thread *gc_attach(void) {
  return NULL;
}

void gc_detach(gc_thread *gc) {
  (void)gc;
}

gc_collections gc_count_collections(void) {
  return (gc_collections){0};
}

void gc_report(void) {}
