#include "runtime/boehm/chores.h"

#include "collector/schedule.h"
#include "runtime/boehm/deaths.h"
#include "runtime/boehm/entry.h"
#include "runtime/boehm/pushing.h"

static uint64_t announced; /* collections. Under the lock */

static void announce(bool is_another) {
  nb_call call = nb_enter();
  nb_lock();
  uint64_t due = NP_GET(nb.collections_begun) + is_another;
  nb_callback *on_start = announced < due && !nb_program_pushes() ? NP_GET(nb.on_start) : NULL;
  announced = np_max(announced, due);
  if (on_start)
    on_start();
  nb_unlock();
  nb_leave(call);
}

void nb_announce_collection(void) {
  announce(true);
}

int nb_run_finalizers(void) {
  int count = 0;
  for (nb_finalization next; nb_has_ready_finalizers(); count++) {
    nb_call call = nb_enter();
    nb_await_revival();
    nb_lock();
    bool has_one = nb_take_ready(&next);
    nb_unlock();
    nb_leave(call);
    if (!has_one)
      break;
    next.finalizer(next.object, next.data);
  }
  return count;
}

/* Finalizers that allocate do not nest. One may leave by longjmp, so a flag would not do. */
static void finalize_unasked(nb_thread *self) {
  const char *frame = __builtin_frame_address(0);
  if (self->finalizing_at && frame < self->finalizing_at) {
    NP_SET(nb.has_news, true);
    return;
  }
  self->finalizing_at = frame;
  nb_run_finalizers();
  if (nb_self)
    nb_self->finalizing_at = NULL;
}

/* A program that is nearly always disabled would otherwise keep a cycle from ever ending. */
static void take_owed_pause(void) {
  np_collector *collector = nb_heap()->collector;
  while (NP_GET(collector->owes_pause) && !nb_is_disabled()) {
    nb_call call = nb_enter();
    np_lock_and_summon(nb_heap());
    neap_safepoint(call.self->mutator);
    nb_poll_and_leave(call);
    np_yield();
  }
}

void nb_do_chores(void) {
  if (!NP_GET(nb.has_news) || !atomic_exchange(&nb.has_news, false))
    return;
  take_owed_pause();
  announce(false);
  if (!nb_has_ready_finalizers())
    return;
  nb_callback *notify = NP_GET(nb.on_finalizers);
  if (!GC_finalize_on_demand)
    finalize_unasked(nb_self);
  else if (notify)
    notify();
}
