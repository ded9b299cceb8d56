#include "audit/bench/backends/gc.h"

gc_type gc_register(const char *name, size_t size, uint64_t slots) {
  (void)name;
  (void)slots;
  return size;
}

void gc_blocking(gc_thread *gc, void *(*call)(void *), void *arg) {
  (void)gc;
  call(arg);
}

void gc_enter(gc_thread *gc) {
  (void)gc;
}

void gc_finish(void) {}
