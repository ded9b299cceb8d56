#include "collector/delegation.h"

#include "runtime/heap/heap.h"

void np_rest_from_marking(np_delegation *delegation, np_mark_queue *queue, uint64_t deadline_ns) {
  neap_heap *heap = queue->heap;
  uint64_t payments = NP_GET(delegation->payments);
  if (np_crowding_of(heap) != NP_SPARE) /* some may have blocked since they were counted */
    np_world_count_blocked(heap);
  /* If it is only the releaser that is in the way, mutators need not pay until they are in debt. */
  bool delegates = np_crowding_of(heap) != NP_SPARE;
  if (np_collector_has_processor(heap) || (delegates && delegation->ignored_at == payments + 1) ||
      !np_phase_shares_marking(np_heap_phase(heap, queue->scope)) || !np_has_grey(queue)) {
    np_give_way(heap);
    return;
  }
  NP_SET(delegation->queue, delegates ? queue : NULL);
  bool ignored = !np_step_aside(heap, deadline_ns) && NP_GET(delegation->payments) == payments;
  NP_SET(delegation->queue, NULL);
  delegation->ignored_at = ignored ? payments + 1 : 0;
}
