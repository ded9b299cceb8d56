/* Attaching, safepoints, blocking and deferral. */
#include "runtime/api/threads.h"

#include "collector/barrier.h"
#include "collector/pacing.h"
#include "runtime/api/process.h"
#include "runtime/api/stacks.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

neap_mutator *neap_current(neap_heap *heap) {
  neap_mutator *mutator = np_thread_mutators();
  while (mutator && mutator->heap != heap)
    mutator = mutator->next_in_thread;
  return mutator;
}

void np_mutator_free(neap_mutator *mutator) {
  if (mutator)
    free(mutator->head.runs);
  free(mutator);
}

/* Returns 0 or an errno value. */
static int initialise(neap_mutator *mutator, neap_heap *heap) {
  memset(mutator, 0, sizeof *mutator);
  mutator->head.heap_base = (uintptr_t)heap->space.base;
  mutator->head.heap_size = heap->space.size;
  mutator->head.runs = calloc(1, sizeof(neap_run));
  mutator->run_count = 1;
  mutator->open_runs = NP_LAST_OPEN_RUN;
  mutator->heap = heap;
  mutator->thread = pthread_self();
  mutator->thread_id = np_thread_id();
  mutator->attach_depth = 1;
  mutator->next_in_thread = np_thread_mutators();
  int result = mutator->head.runs ? np_native_stack_find(&mutator->stack) : ENOMEM;
  return result ? result : np_set_thread_mutators(mutator);
}

neap_mutator *neap_attach(neap_heap *heap) {
  neap_mutator *mutator = neap_current(heap);
  if (mutator) {
    mutator->attach_depth++;
    if (mutator->state == NP_RUNNING)
      neap_safepoint(mutator);
    return mutator;
  }
  mutator = aligned_alloc(_Alignof(neap_mutator), sizeof *mutator);
  int result = mutator ? initialise(mutator, heap) : ENOMEM;
  if (result != 0) {
    np_mutator_free(mutator);
    errno = result;
    return NULL;
  }
  np_world_join(mutator);
  np_world_unblock(mutator);
  return mutator;
}

void np_mutator_give_up_work(neap_mutator *mutator, np_block_list *young) {
  neap_heap *heap = mutator->heap;
  np_stacks_abandon(mutator);
  /* Short-lived threads would otherwise fill the heap with blocks that pace nothing. */
  NP_ADD(heap->counters.charged_bytes, np_mutator_close_runs(mutator, young));
  np_log_flush(mutator);
  np_handles_flush(mutator);
}

static void leave(neap_mutator *mutator) {
  np_block_list young = {0};
  np_mutator_give_up_work(mutator, &young);
  np_world_leave(mutator, &young);
  np_mutator_free(mutator);
}

void np_mutator_abandon(neap_mutator *mutator) {
  if (mutator->state == NP_BLOCKED)
    np_world_unblock(mutator);
  if (mutator->defer_depth > 0)
    np_world_defer_end(mutator);
  leave(mutator);
}

void neap_detach(neap_mutator *mutator) {
  if (mutator->attach_depth > 1 && pthread_equal(mutator->thread, pthread_self())) {
    mutator->attach_depth--;
    if (mutator->state == NP_RUNNING)
      neap_safepoint(mutator);
    return;
  }
  np_require_running(mutator, "neap_detach");
  NP_REQUIRE(mutator->defer_depth == 0, "neap_detach was called inside a deferral (rule 4)");
  np_mutator_count_runs(mutator);
  np_pace(mutator, mutator->young.blocks > 0 ? NP_BLOCK_SIZE : 0);
  neap_mutator *first = np_thread_mutators();
  neap_mutator **link = &first;
  while (*link != mutator)
    link = &(*link)->next_in_thread;
  *link = mutator->next_in_thread;
  (void)np_set_thread_mutators(first); /* the key has its storage already */
  leave(mutator);
}

static void pay_debt(neap_mutator *mutator) {
  uint64_t owed = mutator->owed_bytes;
  if (owed == 0 || mutator->defer_depth > 0)
    return;
  mutator->owed_bytes = 0;
  np_pace(mutator, owed);
  np_pace_destructors(mutator, owed);
  np_pace_retirement(mutator, owed);
}

void neap_safepoint_slow(neap_mutator *mutator) {
  np_require_running(mutator, "neap_safepoint");
  np_world_poll(mutator);
  pay_debt(mutator);
}

void *neap_blocking(neap_mutator *mutator, void *(*call)(void *), void *arg) {
  if (pthread_equal(mutator->thread, pthread_self()) && mutator->state == NP_BLOCKED)
    return call(arg);
  np_require_running(mutator, "neap_blocking");
  NP_REQUIRE(mutator->defer_depth == 0, "neap_blocking was called inside a deferral (rule 4)");
  np_mutator_count_runs(mutator);
  return np_world_blocking(mutator, call, arg);
}

void *neap_enter_slow(neap_mutator *mutator, void *(*call)(void *), void *arg) {
  if (!pthread_equal(mutator->thread, pthread_self()) || mutator->state != NP_BLOCKED) {
    neap_safepoint_slow(mutator);
    return call(arg);
  }
  np_world_unblock(mutator);
  np_native_stack outer = mutator->stack; /* neap_blocking's frame still holds the registers */
  np_safepoint(mutator);
  pay_debt(mutator);
  void *result = call(arg);
  np_require_running(mutator, "neap_enter");
  NP_REQUIRE(mutator->defer_depth == 0,
             "neap_enter returned to blocking code with a deferral open (rule 4)");
  np_mutator_count_runs(mutator);
  mutator->stack = outer;
  np_world_block(mutator);
  return result;
}

void neap_defer_begin(neap_mutator *mutator) {
  np_require_running(mutator, "neap_defer_begin");
  if (mutator->defer_depth == 0) {
    pay_debt(mutator);
    np_world_defer_begin(mutator);
  }
  mutator->defer_depth++;
}

void neap_defer_end(neap_mutator *mutator) {
  NP_REQUIRE(mutator->defer_depth > 0, "neap_defer_end was called with no deferral open");
  if (--mutator->defer_depth > 0)
    return;
  np_world_defer_end(mutator);
  if (mutator->owed_bytes > 0)
    np_world_arm(mutator);
}
