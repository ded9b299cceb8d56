#include "collector/admission.h"

#include "collector/collector.h"
#include "collector/payment.h"
#include "collector/schedule.h"
#include "collector/side_tables.h"
#include "runtime/os/clock.h"
#include "sweeper/pool.h"
#include "sweeper/retire.h"

enum { MOST_TIGHT_COLLECTIONS = 3 };

typedef struct {
  neap_mutator *mutator;
  size_t bytes;
  void *(*take)(void *context);
  void *context;
} request;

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

/* A lazy heap does without its container's limits until it is too large to do so safely, and
 * without the tables for collecting until a cycle could come unasked. False if it cannot have them.
 */
static bool finish_starting(neap_mutator *mutator, const np_directory *directory, size_t bytes) {
  neap_heap *heap = mutator->heap;
  uint64_t held = np_held_pages(&heap->counters);
  if (atomic_load(&heap->allowance.is_unread) && bytes > np_excess(NP_LEAST_LIMIT / 2, held)) {
    if (mutator->defer_depth == 0)
      np_world_blocking(mutator, read_limit, heap);
    else
      read_limit(heap);
  }
  bool is_tiny = bytes <= np_excess(NP_FIRST_LOOK, held);
  return (is_tiny && !np_type_shows_deaths(directory->type)) || np_side_tables_open(heap);
}

static bool could_fit(neap_mutator *mutator, size_t bytes) {
  neap_heap *heap = mutator->heap;
  if (bytes > NP_GET(heap->allowance.hard_limit) && mutator->defer_depth == 0)
    np_world_blocking(mutator, read_limit, heap);
  return bytes <= NP_GET(heap->allowance.hard_limit);
}

static void *await_finalizers(void *context) {
  const neap_mutator *mutator = context;
  np_collector *collector = mutator->heap->collector;
  uint64_t enqueued = NP_GET(collector->finalizers.enqueued);
  np_lock_collector(collector);
  while (NP_GET(collector->finalizers.taken) < enqueued && np_ledger_awaits_finalizers(mutator))
    np_wait(&collector->progress, &collector->lock, np_now() + NP_MILLISECOND);
  np_unlock_collector(collector);
  return NULL;
}

/* Waits its turn, and then keeps every other thread from taking blocks: see np_pay. */
static void *become_admitted(void *mutator) {
  np_collector *collector = ((neap_mutator *)mutator)->heap->collector;
  np_lock_collector(collector);
  while (NP_GET(collector->admitted))
    np_wait(&collector->progress, &collector->lock, NP_NEVER);
  NP_SET(collector->admitted, mutator);
  np_unlock_collector(collector);
  return NULL;
}

static void end_admission(np_collector *collector) {
  np_lock_collector(collector);
  NP_SET(collector->admitted, NULL);
  np_unlock_collector(collector);
  np_wake_all(&collector->progress);
}

static void stall(neap_mutator *mutator, void *(*wait)(void *), void *arg) {
  uint64_t start_ns = np_now();
  np_world_blocking(mutator, wait, arg);
  np_emit_stall(mutator->heap, NEAP_EVENT_STALL, "heap limit", start_ns);
}

/* False if the program would only thrash: collections keep making next to no room. */
static bool collect(neap_mutator *mutator) {
  neap_heap *heap = mutator->heap;
  np_collector *collector = heap->collector;
  uint64_t start_ns = np_now();
  uint64_t freed = NP_GET(heap->counters.freed_bytes);
  np_collect(mutator, np_plan_for(NP_FULL, NP_GIVE_FREE_PAGES, "heap limit"));
  np_emit_stall(heap, NEAP_EVENT_STALL, "heap limit", start_ns);
  uint64_t gained = np_max(NP_GET(heap->counters.freed_bytes) - freed, np_pool_room(heap));
  np_lock_collector(collector);
  unsigned *tight = &collector->ledger.tight_collections;
  *tight = gained < np_least_useful_room(heap) ? *tight + 1 : 0;
  bool thrashing = *tight >= MOST_TIGHT_COLLECTIONS;
  np_unlock_collector(collector);
  return !thrashing;
}

/* No other thread can take what this collection frees, so a refusal after it is a true one. */
static void *collect_and_take(const request *wanted) {
  neap_mutator *mutator = wanted->mutator;
  stall(mutator, become_admitted, mutator);
  void *object = wanted->take(wanted->context); /* the last to be admitted may have made room */
  if (!object && collect(mutator))
    object = wanted->take(wanted->context);
  end_admission(mutator->heap->collector);
  return object;
}

/* What a collection has only queued for finalizing takes another, once the finalizers have run. */
static bool finalizers_may_help(neap_mutator *mutator, uint64_t taken_before) {
  const np_finalizers *finalizers = &mutator->heap->collector->finalizers;
  if (NP_GET(finalizers->enqueued) == taken_before)
    return false;
  stall(mutator, await_finalizers, mutator);
  return NP_GET(finalizers->taken) != taken_before;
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

/* The remedies, from the cheapest on. */
static void *take_at_limit(const request *wanted) {
  neap_mutator *mutator = wanted->mutator;
  uint64_t finalized = NP_GET(mutator->heap->collector->finalizers.taken);
  stall(mutator, await_retiring_blocks, mutator->heap);
  void *object = collect_and_take(wanted);
  if (!object && finalizers_may_help(mutator, finalized))
    object = collect_and_take(wanted);
  if (!object && shed_caches(mutator, wanted->bytes))
    object = collect_and_take(wanted);
  return object;
}

void *np_admit(neap_mutator *mutator, np_directory *directory, size_t bytes,
               void *(*take)(void *context), void *context) {
  neap_heap *heap = mutator->heap;
  if (!finish_starting(mutator, directory, bytes) || !could_fit(mutator, bytes))
    return NULL;
  if (mutator->uncounted_bytes > 0)
    np_mutator_count(mutator);
  np_pay(mutator, directory, bytes > NP_BLOCK_SIZE ? bytes : 0);
  void *object = take(context);
  if (!object && mutator->defer_depth > 0)
    np_request(heap, np_plan_for(NP_FULL, NP_GIVE_FREE_PAGES, "heap limit"));
  else if (!object)
    object = take_at_limit(&(request){mutator, bytes, take, context});
  while (!object && np_allowance_stretch(heap, bytes))
    object = take(context);
  return object;
}
