#include "runtime/heap/processors.h"

#include "runtime/heap/heap.h"

#define SPIN (20 * NP_MICROSECOND)
#define LONGEST_ASIDE (4 * NP_MILLISECOND)
#define LONGEST_LINGERING (500 * NP_MICROSECOND)

/* None of the library's threads keeps a processor this long. */
#define STRANGERS_SLICE NP_MILLISECOND
#define TOLERATED_LOSS (8 * NP_MILLISECOND)

enum { TIME_PER_LOSS = 16 }; /* so that much of the time, at most, is lost to strangers */

void np_processors_init(np_processors *processors) {
  *processors = (np_processors){0};
  np_mutex_init(&processors->lock);
  np_condition_init(&processors->recalled);
}

np_crowding np_crowding_of(const neap_heap *heap) {
  if (NP_GET(heap->processors.wary_until_ns) > np_now() + TIME_PER_LOSS * TOLERATED_LOSS)
    return NP_CONTENDED;
  size_t mutators = NP_GET(heap->processors.mutators);
  size_t processors = NP_GET(heap->allowance.processors);
  if (mutators < processors)
    return NP_SPARE;
  return mutators == processors ? NP_ONE_EACH : NP_CROWDED;
}

static bool has_one_each(np_crowding crowding) {
  return crowding == NP_SPARE || crowding == NP_ONE_EACH;
}

/* For a thread that ought to have a processor of its own. */
static void yield_warily(np_processors *processors) {
  uint64_t start_ns = np_now();
  np_yield();
  uint64_t lost_ns = np_now() - start_ns;
  if (lost_ns >= STRANGERS_SLICE)
    NP_SET(processors->wary_until_ns, np_max(NP_GET(processors->wary_until_ns), start_ns) +
                                          TIME_PER_LOSS * np_min(lost_ns, TOLERATED_LOSS / 2));
}

bool np_wait_awake(neap_heap *heap) {
  bool stays_awake = has_one_each(np_crowding_of(heap));
  if (stays_awake)
    yield_warily(&heap->processors);
  return stays_awake;
}

void np_linger(neap_heap *heap, const _Atomic uint64_t *value, uint64_t seen) {
  bool is_mutator = !np_works_in_slices();
  if (NP_GET(heap->allowance.processors) > 1 && (is_mutator || np_crowding_of(heap) != NP_ONE_EACH))
    np_spin_while(value, seen, SPIN);
  uint64_t end_ns = np_now() + LONGEST_LINGERING;
  while (is_mutator && NP_GET(*value) == seen && np_now() < end_ns && np_wait_awake(heap))
    continue;
}

bool np_should_give_way(const neap_heap *heap) {
  return np_slice_is_over() && NP_GET(heap->processors.stalled) == 0 &&
         !np_world_is_conductor(&heap->world) && np_crowding_of(heap) != NP_CONTENDED;
}

void np_give_way(neap_heap *heap) {
  if (np_collector_has_processor(heap))
    yield_warily(&heap->processors);
  else if (has_one_each(np_crowding_of(heap))) /* else every mutator's slice would come first */
    np_yield();
  np_begin_slice();
}

void np_share_processor(neap_heap *heap) {
  if (np_should_give_way(heap))
    np_give_way(heap);
}

bool np_collector_has_processor(const neap_heap *heap) {
  return NP_GET(heap->processors.mutators) + NP_GET(heap->processors.prefaulting) <
         NP_GET(heap->allowance.processors);
}

bool np_step_aside(neap_heap *heap, uint64_t deadline_ns) {
  np_processors *processors = &heap->processors;
  deadline_ns = np_min(deadline_ns, np_now() + LONGEST_ASIDE);
  np_lock(&processors->lock);
  NP_SET(processors->aside, true);
  while (NP_GET(processors->aside) &&
         np_wait(&processors->recalled, &processors->lock, deadline_ns))
    continue;
  bool recalled = !NP_GET(processors->aside);
  NP_SET(processors->aside, false);
  np_unlock(&processors->lock);
  return recalled;
}

void np_recall_collector(neap_heap *heap) {
  np_processors *processors = &heap->processors;
  if (!NP_GET(processors->aside))
    return;
  np_lock(&processors->lock);
  NP_SET(processors->aside, false);
  np_unlock(&processors->lock);
  np_wake_all(&processors->recalled);
  np_note_waking(heap);
}

void np_note_prefaulting(neap_heap *heap, bool prefaulting) {
  bool ends = NP_GET(heap->processors.prefaulting) && !prefaulting;
  NP_SET(heap->processors.prefaulting, prefaulting);
  if (ends)
    np_recall_collector(heap);
}

void np_begin_stall(neap_heap *heap) {
  NP_ADD(heap->processors.stalled, 1);
  np_recall_collector(heap);
}

void np_end_stall(neap_heap *heap) {
  NP_SUB(heap->processors.stalled, 1);
}

void np_note_waking(neap_heap *heap) {
  if (!np_collector_has_processor(heap))
    NP_ADD(heap->processors.wakings, 1);
}

void np_offer_processor(neap_mutator *mutator) {
  uint64_t wakings = NP_GET(mutator->heap->processors.wakings);
  if (wakings == mutator->wakings_seen)
    return;
  mutator->wakings_seen = wakings;
  np_wait_awake(mutator->heap);
}
