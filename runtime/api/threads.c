/* Attaching and detaching, and passing a mutator from thread to thread. */
#include "runtime/api/threads.h"

#include "collector/barrier.h"
#include "collector/payment.h"
#include "runtime/api/current.h"
#include "runtime/api/safepoints.h"
#include "runtime/api/stacks.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* False if memory is short. */
static bool initialise(neap_mutator *mutator, neap_heap *heap) {
  memset(mutator, 0, sizeof *mutator);
  mutator->head.heap_base = (uintptr_t)heap->space.base;
  mutator->head.heap_size = heap->space.size;
  mutator->head.finalizers_queued = &heap->collector->finalizers.pending;
  mutator->head.runs = calloc(1, sizeof(neap_run));
  mutator->run_count = 1;
  mutator->open_runs = NP_LAST_OPEN_RUN;
  mutator->heap = heap;
  mutator->attach_depth = 1;
  return mutator->head.runs != NULL;
}

neap_mutator *neap_attach(neap_heap *heap) {
  neap_mutator *mutator = neap_current(heap);
  if (mutator) {
    mutator->attach_depth++;
    return np_is_running(mutator) && neap_run_bound(mutator) == 0
               ? np_capture(mutator, 0, 0, 0, 0, np_safepoint_body)
               : mutator;
  }
  mutator = aligned_alloc(_Alignof(neap_mutator), sizeof *mutator);
  int result = mutator && initialise(mutator, heap) ? np_watch_this_thread() : ENOMEM;
  if (result != 0) {
    np_mutator_free(mutator);
    errno = result;
    return NULL;
  }
  np_self_adopt(&np_this_thread, mutator);
  mutator->stack = np_this_thread.stack;
  np_world_join(mutator);
  return mutator;
}

void np_mutator_give_up_work(neap_mutator *mutator) {
  np_stacks_abandon(mutator);
  np_mutator_count_runs(mutator);
  np_log_flush(mutator);
  np_handles_flush(mutator);
}

static void end(neap_mutator *mutator) {
  np_mutator_give_up_work(mutator);
  np_world_detach(mutator);
}

void np_detach_at_exit(neap_mutator *mutator) {
  if (np_is_blocked(mutator))
    np_world_unblock(mutator);
  if (mutator->defer_depth > 0)
    np_world_defer_end(mutator);
  end(mutator);
}

static void *detach_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_detach");
  NP_REQUIRE(mutator->defer_depth == 0, "neap_detach was called inside a deferral (rule 4)");
  np_mutator_count_runs(mutator);
  np_pay(mutator, NULL, 0);
  np_self_forget(&np_this_thread, mutator);
  np_unwatch_this_thread();
  end(mutator);
  return NULL;
}

static void *detach_blocked(void *left) {
  neap_detach(left);
  return NULL;
}

void neap_detach(neap_mutator *mutator) {
  neap_mutator *own = np_is_left(mutator) ? neap_current(mutator->heap) : NULL;
  if (own && np_is_running(own)) {
    neap_blocking(own, detach_blocked, mutator);
    return;
  }
  bool was_left = np_is_left(mutator) && neap_reenter(mutator);
  if (mutator->attach_depth == 1 || !np_is_callers(mutator)) {
    np_capture(mutator, 0, 0, 0, 0, detach_body);
    return;
  }
  mutator->attach_depth--;
  if (was_left)
    neap_leave(mutator);
  else if (np_is_running(mutator))
    neap_safepoint(mutator);
}

/* To the world a mutator that is left is a blocked one with an empty stack. Whoever takes its roots
 * may read that until it runs again, so the next thread's stack is put there only afterwards. */
void neap_leave(neap_mutator *mutator) {
  np_self *self = &np_this_thread;
  if (self->mutators != mutator || !np_is_running(mutator))
    np_require_running(mutator, "neap_leave");
  NP_REQUIRE(mutator->defer_depth == 0, "neap_leave was called inside a deferral (rule 4)");
  NP_REQUIRE(!mutator->coroutine,
             "neap_leave was called on a coroutine: switch to the thread's own stack first");
  np_self_forget(self, mutator);
  mutator->stack.pointer = mutator->stack.high;
  mutator->stack.unsafe_pointer = NULL;
  np_world_block(mutator);
  NP_SET(mutator->thread, 0);
}

/* A pause would wait for the one while its thread was stopped in the other. */
static void require_no_other_running(const np_self *self, const neap_heap *heap) {
  for (const neap_mutator *other = self->mutators; other; other = other->next_in_thread)
    NP_REQUIRE(other->heap != heap || !np_is_running(other),
               "neap_reenter was called by a thread that is running another mutator of the same "
               "heap: leave that one first (rule 3)");
}

bool neap_reenter(neap_mutator *mutator) {
  if (!np_is_left(mutator)) {
    NP_REQUIRE(np_is_callers(mutator), "neap_reenter was given a mutator that thread %d is using",
               NP_GET(mutator->thread_id));
    return false;
  }
  np_self *self = &np_this_thread;
  int result = self->is_watched ? 0 : np_watch_this_thread();
  NP_REQUIRE(result == 0, "neap_reenter cannot find this thread's stack or hook its exit: error %d",
             result);
  require_no_other_running(self, mutator->heap);
  np_self_adopt(self, mutator);
  np_world_unblock(mutator);
  if (mutator->stack.high != self->stack.high || mutator->stack.low != self->stack.low)
    mutator->stack = self->stack;
  return true;
}
