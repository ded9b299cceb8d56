#include "collector/weak.h"

#include "collector/barrier.h"
#include "collector/cards.h"
#include "runtime/os/clock.h"

typedef struct {
  const np_space *space;
  np_scope scope;
} clearing;

static void clear_if_dead(void *context, uint64_t *slot) {
  const clearing *pass = context;
  _Atomic uint64_t *shared = (_Atomic uint64_t *)slot;
  uint64_t word = atomic_load_explicit(shared, memory_order_acquire); /* see settle_slot */
  /* If a mutator stores first, what it stores is alive. */
  if (np_is_white(pass->space, pass->scope, word))
    atomic_compare_exchange_strong(shared, &word, 0);
}

static void clear_words(void *context, const np_block *block, uint64_t *object, size_t first,
                        size_t end) {
  np_layout_each(&np_block_type(block)->weak, object, first, end, clear_if_dead, context);
}

static void clear_block(clearing *pass, np_block_index index) {
  const np_block *block = &pass->space->blocks[index];
  if (!np_layout_has_slots(&np_block_type(block)->weak))
    return;
  np_step(NP_STEP_CLEAR_WEAK);
  char *start = np_block_start(pass->space, index);
  for (size_t cell = 0; cell < block->cell_count; cell++)
    if (np_bit_test(pass->space->allocated + np_bitmap_of(index), cell))
      clear_words(pass, block, (void *)(start + cell * block->cell_size), 0, block->cell_size / 8);
}

static void clear_all(neap_heap *heap, np_scope scope) {
  clearing pass = {&heap->space, scope};
  np_block_index end = NP_GET(heap->high_water);
  for (np_block_index index = 0;
       (index = np_next_block_with(heap->space.condemned[scope], NP_CONDEMNED, index + 1, end));) {
    np_share_processor(heap);
    clear_block(&pass, index);
  }
  if (scope == NP_EDEN)
    np_cards_drain(heap, false, clear_words, &pass);
}

void np_weak_clear_slots(neap_heap *heap, np_scope scope) {
  np_weak_state *weak = &heap->collector->weak;
  if (NP_GET(heap->types.any_weak))
    clear_all(heap, scope);
  /* Sequentially consistent, like help_to_clear: it sees this store, or this loop sees it. */
  np_phase_enter(heap->phases, scope, NP_PHASE_REVIVE, NULL);
  while (atomic_load(&weak->helpers) > 0)
    np_yield();
}

/* If the phase has ended, the collector has been to the slot already. */
static void help_to_clear(const neap_heap *heap, np_scope scope, uint64_t *slot) {
  np_weak_state *weak = &heap->collector->weak;
  atomic_fetch_add(&weak->helpers, 1);
  if (np_heap_phase(heap, scope) == NP_PHASE_CLEAR_WEAK) {
    np_step(NP_STEP_CLEAR_WEAK);
    clear_if_dead(&(clearing){&heap->space, scope}, slot);
  }
  atomic_fetch_sub(&weak->helpers, 1);
}

/* NP_SCOPES if there is none. There is at most one, and none begins before the next pause. */
static np_scope clearing_scope(const neap_heap *heap) {
  np_scope scope = 0;
  while (scope < NP_SCOPES && np_heap_phase(heap, scope) != NP_PHASE_CLEAR_WEAK)
    scope++;
  return scope;
}

static uint64_t read_while_clearing(const np_space *space, np_scope scope, const uint64_t *slot) {
  for (;;) {
    uint64_t word = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    np_step(NP_STEP_WEAK_READ);
    bool dead = np_is_white(space, scope, word);
    if (__atomic_load_n(slot, __ATOMIC_ACQUIRE) == word)
      return dead ? 0 : word;
  }
}

static void keep_what_was_read(neap_mutator *mutator, uint64_t word) {
  if (mutator->logs)
    np_changes_note(&mutator->heap->collector->changes, NP_CHANGE_WEAK_READ);
  np_log_word(mutator, word);
}

uint64_t np_weak_read(neap_mutator *mutator, const uint64_t *slot) {
  const neap_heap *heap = mutator->heap;
  np_scope scope = clearing_scope(heap);
  uint64_t word = scope < NP_SCOPES ? read_while_clearing(&heap->space, scope, slot)
                                    : __atomic_load_n(slot, __ATOMIC_ACQUIRE);
  keep_what_was_read(mutator, word);
  return word;
}

static void settle_slot(void *context, uint64_t *slot) {
  neap_mutator *mutator = context;
  np_scope scope = clearing_scope(mutator->heap);
  /* The acquire pairs with clear_if_dead, so that a memmove of the slot does not race with it. */
  if (np_weak_read(mutator, slot) == 0 && scope < NP_SCOPES &&
      __atomic_load_n(slot, __ATOMIC_ACQUIRE) != 0)
    help_to_clear(mutator->heap, scope, slot);
}

void np_weak_settle(neap_mutator *mutator, const void *start, size_t bytes) {
  const np_space *space = &mutator->heap->space;
  if ((!mutator->logs && clearing_scope(mutator->heap) == NP_SCOPES) ||
      np_fault(NP_FAULT_UNSETTLED_WEAK_SLOT))
    return;
  /* Only the layout tells a dead weak word from an integer that looks like one. The caller holds
   * the object, so its descriptor is constant. */
  size_t offset = np_offset_of(space, start);
  np_cell cell = np_cell_of(space, offset);
  const np_block *block = &space->blocks[cell.block];
  size_t object = np_cell_offset(space, cell);
  size_t end = np_min(offset - object + bytes, block->cell_size);
  np_layout_each(&np_block_type(block)->weak, (void *)(space->base + object), (offset - object) / 8,
                 np_divide_up(end, 8), settle_slot, mutator);
}

/* The scope that found the ephemeron's key white and has still to decide on it, or NP_SCOPES. */
static np_scope deciding_scope(const neap_heap *heap, const neap_ephemeron *ephemeron) {
  for (np_scope scope = 0; scope < NP_SCOPES; scope++)
    if (np_phase_resolves_ephemerons(np_heap_phase(heap, scope)) &&
        NP_GET(ephemeron->waiting_tag) == np_waiting_tag(heap->collector->queues[scope].epoch))
      return scope;
  return NP_SCOPES;
}

/* The key's block keeps its type, since the caller has no safepoint. The forecast is erased only
 * after revival, so a key that is still white once its bit has been found clear was never in it, or
 * is dead. */
static bool is_doomed(const neap_heap *heap, np_scope scope, const neap_ephemeron *ephemeron) {
  np_outlook revival = heap->collector->weak.revival;
  if (revival != NP_REVIVES_AS_FORECAST)
    return revival == NP_REVIVES_NOTHING;
  uint64_t key = np_slot_read(&ephemeron->key);
  np_cell cell;
  return key == 0 ||
         (np_find_white(&heap->space, scope, key, &cell) && !np_is_revivable(&heap->space, cell) &&
          np_is_white(&heap->space, scope, key));
}

uint64_t np_ephemeron_read(neap_mutator *mutator, const neap_ephemeron *ephemeron,
                           const uint64_t *field) {
  np_scope scope = deciding_scope(mutator->heap, ephemeron);
  if (scope < NP_SCOPES) {
    if (is_doomed(mutator->heap, scope, ephemeron))
      return 0;
    /* This is no safepoint, but the collector needs no pause to finish. */
    uint64_t start_ns = np_now();
    while (deciding_scope(mutator->heap, ephemeron) < NP_SCOPES)
      np_yield();
    np_emit_stall(mutator->heap, NEAP_EVENT_STALL, "revival", start_ns);
  }
  uint64_t word = np_slot_read(field);
  keep_what_was_read(mutator, word);
  return word;
}
