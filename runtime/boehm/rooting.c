/* Naming roots. */
#include "runtime/boehm/entry.h"
#include "runtime/boehm/roots.h"

void GC_add_roots(void *start, void *end) {
  bool is_static = nb_is_static(start, end);
  nb_call call = nb_enter();
  nb_lock();
  nb_add_roots(start, end, is_static);
  nb_unlock();
  nb_leave(call);
}

static void remove_roots(uintptr_t start, uintptr_t end) {
  nb_call call = nb_enter();
  nb_lock();
  nb_remove_roots(start, end);
  nb_unlock();
  nb_leave(call);
}

void GC_remove_roots(void *start, void *end) {
  remove_roots((uintptr_t)start, (uintptr_t)end);
}

void GC_clear_roots(void) {
  remove_roots(0, UINTPTR_MAX);
}

void GC_push_all(void *start, void *end) {
  nb_push_range(start, end, "GC_push_all");
}

void GC_push_all_eager(void *start, void *end) {
  nb_push_range(start, end, "GC_push_all_eager");
}

void GC_push_conditional(void *start, void *end, int all) {
  (void)all; /* nothing says which parts have been written */
  nb_push_range(start, end, "GC_push_conditional");
}

/* Unlike Boehm's, it also keeps what the object refers to. */
void GC_set_mark_bit(const void *object) {
  nb_push_range((const char *)&object, (const char *)(&object + 1), "GC_set_mark_bit");
}
