/* Attaching and detaching. */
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
    return np_is_running(mutator) && neap_run_bound(mutator) == 0
               ? np_capture(mutator, 0, 0, 0, 0, np_safepoint_body)
               : mutator;
  }
  mutator = aligned_alloc(_Alignof(neap_mutator), sizeof *mutator);
  int result = mutator ? initialise(mutator, heap) : ENOMEM;
  if (result != 0) {
    np_mutator_free(mutator);
    errno = result;
    return NULL;
  }
  np_world_join(mutator);
  return mutator;
}

void np_mutator_give_up_work(neap_mutator *mutator) {
  np_stacks_abandon(mutator);
  np_mutator_count_runs(mutator);
  np_log_flush(mutator);
  np_handles_flush(mutator);
}

static void leave(neap_mutator *mutator) {
  np_mutator_give_up_work(mutator);
  np_world_leave(mutator);
}

/* Detaches the calling thread's mutator, whatever it was in the middle of. */
static void abandon(neap_mutator *mutator) {
  if (np_is_blocked(mutator))
    np_world_unblock(mutator);
  if (mutator->defer_depth > 0)
    np_world_defer_end(mutator);
  leave(mutator);
}

void np_detach_at_exit(void *first) {
  /* The host's own key destructors may still use the mutators, and run in the same rounds as this.
   * There are only four, so one is all that can be spared for them. */
  if (((neap_mutator *)first)->exit_rounds++ == 0 && np_set_thread_mutators(first) == 0)
    return;
  for (neap_mutator *mutator = first, *next; mutator; mutator = next) {
    next = mutator->next_in_thread;
    abandon(mutator);
  }
}

static void *detach_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_detach");
  NP_REQUIRE(mutator->defer_depth == 0, "neap_detach was called inside a deferral (rule 4)");
  np_mutator_count_runs(mutator);
  np_pay(mutator, NULL, 0);
  neap_mutator *first = np_thread_mutators();
  neap_mutator **link = &first;
  while (*link != mutator)
    link = &(*link)->next_in_thread;
  *link = mutator->next_in_thread;
  (void)np_set_thread_mutators(first); /* the key has its storage already */
  leave(mutator);
  return NULL;
}

void neap_detach(neap_mutator *mutator) {
  if (mutator->attach_depth == 1 || !pthread_equal(mutator->thread, pthread_self())) {
    np_capture(mutator, 0, 0, 0, 0, detach_body);
    return;
  }
  mutator->attach_depth--;
  if (np_is_running(mutator))
    neap_safepoint(mutator);
}
