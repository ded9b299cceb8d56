#include "runtime/boehm/entry.h"

#include "collector/payment.h"
#include "collector/schedule.h"
#include "runtime/api/control.h"
#include "runtime/api/current.h"
#include "runtime/api/threads.h"
#include "runtime/boehm/deaths.h"
#include "runtime/boehm/environment.h"
#include "runtime/boehm/kinds.h"
#include "runtime/boehm/roots.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <stdlib.h>

/* Less than this, allocated while collection was disabled, is paid for by the next allocation. More
 * would make that wait for a whole cycle. */
#define LEAST_FORGIVEN (4 * NP_MIB)

/* Changed under the lock. */
static _Atomic unsigned disablings;
static uint64_t charged_at_disabling;

void nb_step_in(nb_thread *self) {
  nb_set_depth(self, NP_GET(self->depth) + 1);
  if (NP_GET(self->halting) == NB_HALTED)
    nb_await_release(self);
}

/* One poll is not enough: another pause may have been posted while the thread was parked. */
void nb_poll_and_step_out(nb_thread *self) {
  int saved = errno;
  for (nb_set_depth(self, 0); NP_GET(self->owes_poll) || neap_run_bound(self->mutator) == 0;
       nb_set_depth(self, 0)) {
    nb_step_in(self);
    NP_SET(self->owes_poll, false);
    atomic_thread_fence(memory_order_seq_cst);
    neap_safepoint(self->mutator);
  }
  errno = saved;
}

static void leave(nb_call call, bool polls) {
  nb_thread *self = call.self;
  if (call.blocked_at) {
    self->mutator->stack.pointer = call.blocked_at;
    np_world_block(self->mutator);
  }
  unsigned depth = NP_GET(self->depth) - 1;
  nb_set_depth(self, depth);
  if (depth == 0 && !call.blocked_at && (polls || NP_GET(self->owes_poll)))
    nb_poll_and_step_out(self);
}

void nb_leave(nb_call call) {
  leave(call, false);
}

void nb_poll_and_leave(nb_call call) {
  leave(call, true);
}

static void forget_thread(nb_thread *self) {
  NP_SUB(nb.threads, 1);
  nb_self = NULL;
  atomic_signal_fence(memory_order_seq_cst);
  free(self->freed.lists);
  free(self);
}

void nb_unregister(nb_thread *self) {
  neap_detach(self->mutator);
  forget_thread(self);
}

static void accept_signal(void) {
  sigset_t halting;
  sigemptyset(&halting);
  sigaddset(&halting, NB_HALT_SIGNAL);
  pthread_sigmask(SIG_UNBLOCK, &halting, NULL);
}

static void at_thread_exit(neap_mutator *mutator) {
  nb_thread *self = nb_self;
  nb_step_in(self);
  accept_signal(); /* it may have left from inside a handler */
  np_detach_at_exit(mutator);
  forget_thread(self);
}

/* Returns inside. */
static nb_thread *register_thread(neap_heap *heap) {
  accept_signal();
  nb_thread *self = calloc(1, sizeof *self);
  neap_mutator *mutator = self ? neap_attach(heap) : NULL;
  NP_REQUIRE(mutator, "no memory to register a thread");
  self->mutator = mutator;
  self->own_bottom = (char *)(uintptr_t)mutator->stack.high;
  self->stack_bottom = &self->own_bottom;
  nb_set_depth(self, 1);
  nb_self = self;
  NP_ADD(nb.threads, 1);
  atomic_store(&mutator->guest, self);
  return self;
}

/* The heap's own handlers block the mutator and take locks, so they must run inside. */
static void before_fork(void) {
  if (nb_self)
    nb_step_in(nb_self);
}

static void after_fork(void) {
  nb_thread *self = nb_self;
  if (self && np_is_running(self->mutator))
    nb_poll_and_leave((nb_call){self, NULL});
  else if (self)
    nb_set_depth(self, NP_GET(self->depth) - 1);
}

static void after_fork_in_child(void) {
  NP_SET(nb.threads, nb_self != NULL);
  after_fork();
}

static void start(void) {
  NP_REQUIRE(np_track_threads(at_thread_exit) == 0, "GC_init cannot hook the exit of threads");
  neap_heap *heap = nb_create_heap();
  np_take_turn(heap); /* with continuous=on, cycles have begun */
  NP_REQUIRE(pthread_atfork(before_fork, after_fork, after_fork_in_child) == 0,
             "GC_init cannot hook fork");
  nb_kinds_start(heap);
  nb_signals_start(heap);
  nb_deaths_start(heap);
  NP_SET(nb.padding, GC_all_interior_pointers != 0);
  GC_least_plausible_heap_addr = heap->space.base;
  GC_greatest_plausible_heap_addr = heap->space.base + heap->space.size;
  nb_thread *self = register_thread(heap);
  GC_stackbottom = GC_stackbottom ? GC_stackbottom : self->own_bottom;
  self->stack_bottom = &GC_stackbottom;
  NP_REQUIRE(neap_roots_add(self->mutator, nb_visit_roots, NULL), "GC_init: no memory");
  atomic_store(&nb.heap, heap);
  np_end_turn(heap);
  const char *never = secure_getenv("GC_DONT_GC");
  if (never && *never)
    nb_disable();
}

static nb_call enter_first_time(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start);
  nb_thread *self = nb_self ? nb_self : register_thread(nb_heap());
  NP_SET(self->owes_poll, true); /* a pause may have passed it over while it had no record */
  return (nb_call){self, NULL};
}

nb_call nb_enter(void) {
  nb_thread *self = nb_self;
  if (!self)
    return enter_first_time();
  nb_step_in(self);
  if (!np_is_blocked(self->mutator))
    return (nb_call){self, NULL};
  nb_call call = {self, self->mutator->stack.pointer};
  np_world_unblock(self->mutator);
  return call;
}

void nb_disable(void) {
  nb_lock();
  if (NP_ADD(disablings, 1) == 0) {
    charged_at_disabling = NP_GET(nb_heap()->counters.charged_bytes);
    np_forbid_collection(nb_heap());
    neap_set_automatic(nb_heap(), false);
  }
  nb_unlock();
}

void nb_enable(nb_thread *self) {
  neap_heap *heap = nb_heap();
  nb_lock();
  if (nb_is_disabled() && NP_SUB(disablings, 1) == 1) {
    bool owes_pause = NP_GET(heap->collector->owes_pause);
    np_allow_collection(heap);
    uint64_t unpaid = NP_GET(heap->counters.charged_bytes) - charged_at_disabling;
    np_set_automatic(heap, true, unpaid >= LEAST_FORGIVEN);
    self->mutator->unpaid_bytes += unpaid < LEAST_FORGIVEN ? unpaid : 0;
    if (owes_pause) /* the next allocation sees to that */
      NP_SET(nb.has_news, true);
    if (owes_pause || np_payment_is_due(self->mutator))
      np_world_arm(self->mutator);
  }
  nb_unlock();
}

bool nb_is_disabled(void) {
  return NP_GET(disablings) > 0;
}
