#include "runtime/heap/mutator.h"

#include "runtime/heap/heap.h"
#include "runtime/heap/probes.h"
#include "runtime/os/report.h"

#include <stdlib.h>

void np_mutator_free(neap_mutator *mutator) {
  if (mutator)
    free(mutator->head.runs);
  free(mutator);
}

void np_require_running(const neap_mutator *mutator, const char *function) {
  if (np_is_callers(mutator) && np_is_running(mutator))
    return;
  NP_REQUIRE(!np_is_left(mutator), "%s was called after neap_leave: call neap_reenter first",
             function);
  NP_REQUIRE(np_is_callers(mutator),
             "%s was given another thread's mutator: each thread uses its own, from neap_attach",
             function);
  NP_REQUIRE(np_is_running(mutator),
             "%s was called inside neap_blocking or a callback of the collector's (rules 3 and 5): "
             "from blocking code, go through neap_enter",
             function);
}

neap_mutator *np_begin_call(const np_call *call, const char *function) {
  neap_mutator *mutator = call->owner;
  np_require_running(mutator, function);
  np_native_stack_set_call(&mutator->stack, call);
  return mutator;
}

void np_mutator_count(neap_mutator *mutator) {
  np_counters *counters = &mutator->heap->counters;
  if (np_fault(NP_FAULT_PLAIN_COUNTER))
    *(uint64_t *)&counters->allocated_bytes += mutator->uncounted_bytes;
  else
    NP_ADD(counters->allocated_bytes, mutator->uncounted_bytes);
  NP_ADD(counters->charged_bytes, mutator->uncounted_bytes);
  mutator->unpaid_bytes += mutator->uncounted_bytes;
  mutator->uncounted_bytes = 0;
}

uint64_t np_mutator_count_runs(neap_mutator *mutator) {
  const neap_run *runs = mutator->head.runs;
  for (uint32_t i = mutator->open_runs; i != NP_LAST_OPEN_RUN; i = runs[i].next_open)
    if (runs[i].block)
      np_run_count(mutator, &runs[i], &mutator->heap->space.blocks[runs[i].block]);
  uint64_t bytes = mutator->uncounted_bytes;
  if (bytes > 0)
    np_mutator_count(mutator);
  return bytes;
}

void np_mutator_close_runs(neap_mutator *mutator) {
  np_block *blocks = mutator->heap->space.blocks;
  while (mutator->open_runs != NP_LAST_OPEN_RUN) {
    neap_run *run = &mutator->head.runs[mutator->open_runs];
    if (run->block)
      blocks[run->block].frontier = blocks[run->block].counted;
    mutator->open_runs = run->next_open;
    *run = (neap_run){0};
  }
}

void np_mutator_set_barrier(neap_mutator *mutator) {
  const neap_heap *heap = mutator->heap;
  mutator->head.cards = heap->space.cards[heap->epoch % 2];
  mutator->has_dirty_cards =
      heap->options.generational ? heap->space.has_dirty_cards[heap->epoch % 2] : NULL;
  mutator->logs = np_heap_logs(heap, NP_EDEN) || np_heap_logs(heap, NP_FULL);
  mutator->observed = heap->verifier || heap->annotates;
  if (heap->options.verify && !heap->no_barriers)
    mutator->head.card_bound = NP_CARD_FRESH + 1;
  else if (mutator->logs)
    mutator->head.card_bound = NP_CARD_FRESH;
  else
    mutator->head.card_bound = heap->options.generational ? NP_CARD_DIRTY : NP_CARD_CLEAN;
  /* The inline switch takes no stack's lock, so nobody else may be reading suspended stacks. */
  bool stacks_are_read = mutator->logs || heap->verifier || heap->world.is_being_walked;
  mutator->head.switch_bound = stacks_are_read ? UINT8_MAX : mutator->head.card_bound;
}
