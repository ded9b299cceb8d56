#include "collector/weak.h"

#include "collector/barrier.h"
#include "collector/clearing.h"
#include "runtime/os/clock.h"
#include "runtime/os/report.h"
#include "sweeper/pool.h"

#include <string.h>

/* NP_SCOPES if there is none. There is at most one, and none begins before the next pause. */
static np_scope clearing_scope(const neap_heap *heap) {
  np_scope scope = 0;
  while (scope < NP_SCOPES && !np_phase_clears(np_heap_phase(heap, scope)))
    scope++;
  return scope;
}

/* NP_WEAKNESSES if it is no weak slot. The caller holds its object, whose type therefore stays. */
static np_weakness weakness_of(const np_space *space, const uint64_t *slot) {
  size_t offset = np_offset_of(space, slot);
  if (offset >= np_extent(&space->decoder) || offset % 8 != 0 ||
      !NP_GET(space->blocks[np_block_of(offset)].directory))
    return NP_WEAKNESSES;
  np_cell cell = np_cell_of(space, offset);
  const neap_type *type = np_block_type(&space->blocks[cell.block]);
  size_t word = (offset - np_cell_offset(space, cell)) / 8;
  np_weakness weakness = 0;
  while (weakness < NP_WEAKNESSES && !(np_layout_mask(&type->cleared[weakness], word) & 1))
    weakness++;
  return weakness;
}

/* This is no safepoint, but the collector needs no pause to finish. */
static void await_revival(neap_heap *heap, np_scope scope) {
  uint64_t start_ns = np_now();
  while (np_phase_awaits_revival(np_heap_phase(heap, scope)))
    np_yield();
  np_emit_stall(heap, NEAP_EVENT_STALL, "revival", start_ns);
}

/* If not, the word's white bit is final. The forecast is erased only after revival. */
static bool may_be_revived(const neap_heap *heap, np_scope scope, uint64_t word) {
  const np_space *space = &heap->space;
  np_outlook revival = heap->collector->weak.revival;
  size_t offset;
  if (revival == NP_REVIVES_NOTHING || !np_phase_awaits_revival(np_heap_phase(heap, scope)) ||
      !np_decode(&space->decoder, word, &offset) ||
      !__atomic_load_n(&space->condemned[scope][np_block_of(offset)], __ATOMIC_ACQUIRE))
    return false;
  return revival == NP_REVIVES_ANYTHING || np_is_revivable(space, np_cell_of(space, offset));
}

typedef struct {
  uint64_t word;
  bool dead;
} reading;

static reading read_while_clearing(neap_heap *heap, np_scope scope, const uint64_t *slot) {
  for (;;) {
    uint64_t word = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    np_step(NP_STEP_WEAK_READ);
    if (NP_GET(heap->types.any_late_weak) && may_be_revived(heap, scope, word) &&
        weakness_of(&heap->space, slot) == NP_LATE_WEAK && !np_fault(NP_FAULT_HASTY_LATE_READ))
      await_revival(heap, scope);
    bool dead = np_is_white(&heap->space, scope, word);
    if (__atomic_load_n(slot, __ATOMIC_ACQUIRE) == word)
      return (reading){word, dead};
  }
}

/* While a scope marks, the word may be unreachable, and this does not save it. */
static uint64_t peek(neap_heap *heap, const uint64_t *slot) {
  np_scope scope = clearing_scope(heap);
  if (scope == NP_SCOPES)
    return __atomic_load_n(slot, __ATOMIC_ACQUIRE);
  reading found = read_while_clearing(heap, scope, slot);
  return found.dead ? 0 : found.word;
}

static void keep_what_was_read(neap_mutator *mutator, uint64_t word) {
  if (mutator->logs)
    np_changes_note(&mutator->heap->collector->changes, NP_CHANGE_WEAK_READ);
  np_log_word(mutator, word);
}

uint64_t np_weak_read(neap_mutator *mutator, const uint64_t *slot) {
  uint64_t word = peek(mutator->heap, slot);
  keep_what_was_read(mutator, word);
  return word;
}

static void note_move(const neap_heap *heap, np_scope scope, const uint64_t *slot) {
  const np_space *space = &heap->space;
  np_cell cell = np_cell_of(space, np_offset_of(space, slot));
  _Atomic uint64_t *notes = np_moved_into(space, scope, cell.block) + cell.cell / 64;
  if (NP_GET(*notes) & np_bit(cell.cell) || np_fault(NP_FAULT_UNNOTED_WEAK_MOVE))
    return;
  atomic_fetch_or(notes, np_bit(cell.cell));
  atomic_fetch_or(&space->has_moves[cell.block], (uint8_t)np_bit(scope));
  NP_SET(heap->collector->weak.has_moves[scope], true);
}

void np_weak_put(neap_mutator *mutator, uint64_t *to, uint64_t word) {
  bool needs_notes = word && mutator->logs;
  if (needs_notes && !np_pool_want_tables(mutator->heap, NP_FOR_WEAK_MOVES)) {
    keep_what_was_read(mutator, word); /* then it is strong this once */
    needs_notes = false;
  }
  for (np_scope scope = 0; needs_notes && scope < NP_SCOPES; scope++)
    if (np_heap_logs(mutator->heap, scope))
      note_move(mutator->heap, scope, to);
  __atomic_store_n(to, word, __ATOMIC_RELEASE); /* pairs with the acquire in peek */
  np_remember(mutator, to);
}

uint64_t np_weak_take(neap_mutator *mutator, const uint64_t *to, uint64_t *from) {
  const np_space *space = &mutator->heap->space;
  NP_REQUIRE(weakness_of(space, to) < NP_WEAKNESSES && weakness_of(space, from) < NP_WEAKNESSES,
             "neap_weak_move was given %p, which is no weak slot of this heap",
             weakness_of(space, to) < NP_WEAKNESSES ? (const void *)from : (const void *)to);
  uint64_t word = peek(mutator->heap, from);
  __atomic_store_n(from, 0, __ATOMIC_RELAXED);
  return word;
}

/* If the slot's phase has ended, the collector has been to it already. */
static void help_to_clear(const neap_heap *heap, np_scope scope, uint64_t *slot, uint64_t dead) {
  np_weak_state *weak = &heap->collector->weak;
  np_phase last = np_phase_that_clears(weakness_of(&heap->space, slot));
  atomic_fetch_add(&weak->helpers, 1);
  np_phase phase = np_heap_phase(heap, scope);
  if (np_phase_clears(phase) && phase <= last) {
    np_step(NP_STEP_CLEAR_WEAK);
    atomic_compare_exchange_strong((_Atomic uint64_t *)slot, &dead, 0);
  }
  atomic_fetch_sub(&weak->helpers, 1);
}

static void settle_slot(void *context, uint64_t *slot) {
  neap_mutator *mutator = context;
  np_scope scope = clearing_scope(mutator->heap);
  if (np_weak_read(mutator, slot) != 0 || scope == NP_SCOPES)
    return;
  for (reading found; (found = read_while_clearing(mutator->heap, scope, slot)).dead;)
    help_to_clear(mutator->heap, scope, slot, found.word);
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

void np_copy_settled(void *to, const char *from, size_t bytes) {
  char *target = to;
  for (size_t done = 0; done < bytes;) {
    if ((uintptr_t)(from + done) % 8 == 0 && bytes - done >= 8) {
      uint64_t word = neap_load_word(from + done);
      memcpy(target + done, &word, sizeof word);
      done += sizeof word;
    } else {
      target[done] = __atomic_load_n(from + done, __ATOMIC_RELAXED);
      done++;
    }
  }
}

/* The scope that found the ephemeron's key white and has still to decide on it, or NP_SCOPES. */
static np_scope deciding_scope(const neap_heap *heap, const neap_ephemeron *ephemeron) {
  for (np_scope scope = 0; scope < NP_SCOPES; scope++)
    if (np_phase_awaits_revival(np_heap_phase(heap, scope)) &&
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
    await_revival(mutator->heap, scope);
  }
  uint64_t word = __atomic_load_n(field, __ATOMIC_ACQUIRE); /* pairs with neap_ephemeron_set */
  keep_what_was_read(mutator, word);
  return word;
}
