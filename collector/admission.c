#include "collector/admission.h"

#include "collector/collector.h"
#include "collector/payment.h"
#include "collector/schedule.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "sweeper/retire.h"

enum { MOST_TIGHT_COLLECTIONS = 3, MOST_COLLECTIONS = 8 };

typedef struct {
  bool awaited, shed;
  unsigned collections;
  uint64_t charged_bytes; /* when the latest of those began */
} np_remedies;

void neap_on_limit(neap_heap *heap, void (*shed)(neap_mutator *mutator, size_t bytes, void *data),
                   void *data) {
  np_lock(&heap->roots.lock);
  heap->shed = shed;
  heap->shed_data = data;
  np_unlock(&heap->roots.lock);
}

static void *await_retiring_blocks(void *heap) {
  np_allowance_read(heap); /* the limit may have been raised */
  np_await_pooled(heap);
  return NULL;
}

static void *read_limit(void *heap) {
  np_allowance_read(heap);
  return NULL;
}

static bool could_fit(neap_mutator *mutator, size_t bytes) {
  neap_heap *heap = mutator->heap;
  if (bytes > NP_GET(heap->allowance.hard_limit) && mutator->defer_depth == 0)
    np_world_blocking(mutator, read_limit, heap);
  return bytes <= NP_GET(heap->allowance.hard_limit);
}

/* False if the program would only thrash: collections keep leaving next to no room. */
static bool collect(neap_mutator *mutator, np_remedies *tried) {
  np_collector *collector = mutator->heap->collector;
  uint64_t start_ns = np_now();
  tried->collections++;
  tried->charged_bytes = NP_GET(mutator->heap->counters.charged_bytes);
  np_collect(mutator, np_plan_for(NP_FULL, NP_GIVE_FREE_PAGES, "heap limit"));
  np_emit_stall(mutator->heap, NEAP_EVENT_STALL, "heap limit", start_ns);
  np_lock(&collector->lock);
  bool thrashing = collector->tight_collections >= MOST_TIGHT_COLLECTIONS;
  np_unlock(&collector->lock);
  return !thrashing;
}

/* Other threads may have taken what the last collection freed. */
static bool worth_collecting(const neap_heap *heap, size_t bytes, const np_remedies *tried) {
  return tried->collections == 0 ||
         (tried->collections < MOST_COLLECTIONS &&
          NP_GET(heap->counters.charged_bytes) != tried->charged_bytes &&
          NP_GET(heap->counters.live_bytes) + bytes <= np_heap_limit(heap) / 8 * 7);
}

static bool shed_caches(neap_mutator *mutator, size_t bytes) {
  neap_heap *heap = mutator->heap;
  np_lock(&heap->roots.lock);
  void (*shed)(neap_mutator *, size_t, void *) = mutator->shedding ? NULL : heap->shed;
  void *data = heap->shed_data;
  np_unlock(&heap->roots.lock);
  if (!shed)
    return false;
  mutator->shedding = true;
  np_native_stack outer = mutator->stack; /* calls from the callback move its pointer */
  shed(mutator, bytes, data);
  mutator->stack = outer;
  mutator->shedding = false;
  return true;
}

static bool make_room(neap_mutator *mutator, size_t bytes, np_remedies *tried) {
  neap_heap *heap = mutator->heap;
  if (mutator->defer_depth > 0) {
    np_request(heap, np_plan_for(NP_FULL, NP_GIVE_FREE_PAGES, "heap limit"));
    return np_allowance_stretch(heap, bytes);
  }
  if (!tried->awaited) {
    uint64_t start_ns = np_now();
    tried->awaited = true;
    np_world_blocking(mutator, await_retiring_blocks, heap);
    np_emit_stall(heap, NEAP_EVENT_STALL, "heap limit", start_ns);
    return true;
  }
  if (worth_collecting(heap, bytes, tried) && collect(mutator, tried))
    return true;
  if (!tried->shed) {
    tried->shed = true;
    if (shed_caches(mutator, bytes) && collect(mutator, tried))
      return true;
  }
  return np_allowance_stretch(heap, bytes);
}

void *np_admit(neap_mutator *mutator, size_t bytes, void *(*take)(void *context), void *context) {
  if (!could_fit(mutator, bytes))
    return NULL;
  np_mutator_count(mutator);
  uint64_t owed = mutator->unpaced_bytes + (bytes > NP_MAX_SMALL_CELL ? bytes : 0);
  if (owed >= NP_BLOCK_SIZE / 2) {
    mutator->unpaced_bytes = 0;
    np_pace(mutator, owed);
    if (NP_GET(mutator->heap->counters.unswept_bytes) > NP_MIB)
      np_pace_destructors(mutator, owed);
    np_pace_retirement(mutator, np_max(bytes, NP_BLOCK_SIZE));
  }
  np_remedies tried = {0};
  void *object;
  while (!(object = take(context)) && make_room(mutator, bytes, &tried))
    continue;
  return object;
}
