#include "collector/handover.h"

#include "collector/collector.h"
#include "runtime/heap/objects.h"

/* Nothing may be condemned yet, so roots are copied raw. */
typedef struct {
  neap_visitor visitor;
  np_copier copier;
  const np_auditor *verifier;
  np_changes *baseline; /* NULL unless the cycle reduces */
  const np_cycle *cycle;
} root_copier;

static void copy_roots(neap_visitor *visitor, const size_t *offsets, size_t count) {
  root_copier *roots = (root_copier *)visitor;
  for (size_t i = 0; roots->verifier && roots->verifier->at_root && i < count; i++)
    roots->verifier->at_root(roots->copier.queue->heap, offsets[i]);
  if (roots->baseline)
    np_changes_add_roots(roots->baseline, visitor->root_kind, offsets, count);
  roots->copier.visitor.found_several(&roots->copier.visitor, offsets, count);
}

static root_copier begin_copying(const np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  return (root_copier){np_batch_visitor(&heap->space.decoder, copy_roots),
                       np_copier_for(&heap->collector->queues[cycle->plan.scope]),
                       np_auditor_in(heap, NP_VERIFIER),
                       np_plan_reduces(cycle->plan) ? &heap->collector->changes : NULL, cycle};
}

static void end_copying(root_copier *roots, uint64_t words_in_cells) {
  np_copier_finish(&roots->copier);
  if (roots->cycle->rounds.count <= 1)
    np_count_roots(roots->copier.queue, roots->visitor.words, words_in_cells);
}

static void take_roots(const np_cycle *cycle, const neap_mutator *mutator) {
  root_copier roots = begin_copying(cycle);
  if (!cycle->has_c_stacks)
    np_roots_visit_c_stacks(mutator, &roots.visitor);
  np_roots_visit_other(mutator, &roots.visitor);
  uint64_t words_in_cells = 0;
  NP_EACH_RESUMED(mutator, stack)
    words_in_cells += np_stack_words(stack);
  end_copying(&roots, words_in_cells);
}

static void hand_over_young(void *context, neap_mutator *mutator) {
  np_cycle *cycle = context;
  np_collector *collector = cycle->heap->collector;
  uint64_t uncounted = np_mutator_count_runs(mutator);
  np_mutator_close_runs(mutator);
  np_lock(&collector->handover_lock);
  cycle->charged_bytes += uncounted;
  cycle->allocating_threads += mutator->young.first != 0;
  np_list_splice(cycle->heap->space.blocks, &cycle->young, &mutator->young);
  np_unlock(&collector->handover_lock);
  if (cycle->plan.scope == NP_EDEN && !np_is_detached(mutator))
    take_roots(cycle, mutator);
}

static void hand_over_everything(void *context, neap_mutator *mutator) {
  take_roots(context, mutator);
  np_handles_flush(mutator); /* or an idle thread's cache would pin a page of handles for ever */
}

void np_handover_prepare(const np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  if (cycle->plan.scope != NP_EDEN || cycle->stopped || heap->precise_stacks)
    return;
  np_lock_world(&heap->world);
  if (heap->world.roster.stack_bytes <= NP_STACKS_IN_EVERY_EDEN)
    np_roster_recall_idle(heap);
  np_unlock_world(&heap->world);
}

static void take_c_stacks(const np_stopped_world *stopped, neap_visitor *visitor) {
  uint64_t before = visitor->words;
  for (np_roster_list list = 0; list < NP_ROSTER_LISTS; list++)
    NP_EACH_IN(&stopped->heap->world.roster, list, mutator)
      if (!np_is_detached(mutator))
        np_roots_visit_c_stacks(mutator, visitor);
  np_count_pause_work(stopped, visitor->words - before);
}

static void copy_range(neap_visitor *visitor, const uint64_t *words, size_t count) {
  const np_cycle *cycle = ((root_copier *)visitor)->cycle;
  np_collector *collector = cycle->heap->collector;
  np_ranges_visit(&collector->ranges, &collector->tracking.watch, visitor, words, count,
                  cycle->rounds.is_last);
}

void np_handover_begin(const np_stopped_world *stopped, np_cycle *cycle) {
  const neap_heap *heap = stopped->heap;
  np_roster_declare_snapshot(stopped, (np_duty){hand_over_young, cycle});
  if (cycle->plan.scope == NP_FULL)
    np_roster_declare_roll_call(stopped, (np_duty){hand_over_everything, cycle});
  root_copier roots = begin_copying(cycle);
  roots.visitor.found_range = cycle->rounds.are_taken ? copy_range : NULL;
  np_roots_visit_callbacks(stopped, &roots.visitor);
  roots.visitor.found_range = NULL;
  if (cycle->rounds.are_taken)
    np_tracking_visit_opaque(stopped, &roots.visitor);
  cycle->awaits_handover = !heap->no_barriers && !cycle->stopped && !roots.verifier;
  cycle->has_c_stacks =
      cycle->awaits_handover && !heap->precise_stacks &&
      (heap->options.shared_stacks || heap->world.roster.stack_bytes <= NP_STACKS_IN_PAUSE);
  if (cycle->has_c_stacks)
    take_c_stacks(stopped, &roots.visitor);
  end_copying(&roots, 0);
  if (!cycle->awaits_handover)
    np_roster_serve_all(stopped, true);
}

void np_handover_await_blocks(np_cycle *cycle) {
  while (cycle->awaits_handover && np_roster_serve_next(cycle->heap, NP_OWING_SNAPSHOT))
    np_share_processor(cycle->heap);
  cycle->awaits_handover &= cycle->plan.scope == NP_FULL;
}

bool np_handover_step(np_cycle *cycle) {
  cycle->awaits_handover =
      cycle->awaits_handover && np_roster_serve_next(cycle->heap, NP_OWING_ROLL_CALL);
  return cycle->awaits_handover;
}
