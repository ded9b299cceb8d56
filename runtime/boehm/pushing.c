#include "runtime/boehm/pushing.h"

#include "runtime/os/report.h"

static enum { NOT_BEGUN, BEGUN, NOTHING_OWED } progress; /* in this pause */
static _Atomic bool is_pushing;
static neap_visitor *receiver;

bool nb_program_pushes(void) {
  return GC_push_other_roots && GC_push_other_roots != nb_push_nothing;
}

void nb_begin_pushing(void) {
  if (progress != NOT_BEGUN)
    return;
  /* It is decided once, since a callback that came after a halt could wait for that thread. */
  nb_callback *on_start = nb_program_pushes() ? NP_GET(nb.on_start) : NULL;
  progress = on_start ? BEGUN : NOTHING_OWED;
  if (on_start)
    on_start();
}

static void call_program(neap_visitor *visitor) {
  receiver = visitor;
  NP_SET(is_pushing, true);
  if (GC_push_other_roots)
    GC_push_other_roots();
  NP_SET(is_pushing, false);
}

void nb_push(neap_visitor *visitor) {
  call_program(visitor);
  progress = NOTHING_OWED;
}

void nb_end_pushing(void) {
  if (progress == BEGUN)
    call_program(NULL);
  progress = NOT_BEGUN;
}

neap_visitor *nb_pushing_visitor(const char *caller) {
  NP_REQUIRE(NP_GET(is_pushing), "%s is supported only inside GC_push_other_roots", caller);
  return receiver;
}
