#include "collector/clearing.h"

#include "collector/cards.h"
#include "collector/collector.h"
#include "runtime/heap/probes.h"

typedef struct {
  neap_heap *heap;
  np_scope scope;
  np_weakness weakness;
  bool is_last;
} clearing;

static void clear_if_dead(void *context, uint64_t *slot) {
  const clearing *pass = context;
  _Atomic uint64_t *shared = (_Atomic uint64_t *)slot;
  uint64_t word = atomic_load_explicit(shared, memory_order_acquire);
  if (!np_is_white(&pass->heap->space, pass->scope, word))
    return;
  np_step(NP_STEP_CLEAR_SLOT);
  /* If a mutator stores first, what it stores is alive. */
  atomic_compare_exchange_strong(shared, &word, 0);
}

static void clear_words(void *context, const np_block *block, uint64_t *object, size_t first,
                        size_t end) {
  const clearing *pass = context;
  np_layout_each(&np_block_type(block)->cleared[pass->weakness], object, first, end, clear_if_dead,
                 context);
}

static void clear_cell(clearing *pass, np_cell cell) {
  const np_space *space = &pass->heap->space;
  const np_block *block = &space->blocks[cell.block];
  clear_words(pass, block, (void *)(space->base + np_cell_offset(space, cell)), 0,
              block->cell_size / 8);
}

static uint64_t clear_condemned(neap_heap *heap, np_stretch stretch, void *context) {
  clearing *pass = context;
  const np_space *space = &heap->space;
  for (np_block_index index = stretch.first - 1;
       (index = np_next_block_with(space->condemned[pass->scope], NP_CONDEMNED, index + 1,
                                   stretch.end));) {
    np_share_processor(heap);
    const np_block *block = &space->blocks[index];
    if (!np_layout_has_slots(&np_block_type(block)->cleared[pass->weakness]))
      continue;
    np_step(NP_STEP_CLEAR_WEAK);
    for (uint32_t cell = 0; cell < block->cell_count; cell++)
      if (np_bit_test(space->allocated + np_bitmap_of(index), cell))
        clear_cell(pass, (np_cell){index, cell});
  }
  return 0;
}

static uint64_t clear_on_cards(neap_heap *heap, np_stretch stretch, void *context) {
  const clearing *pass = context;
  np_cards_drain(heap, stretch, !pass->is_last, clear_words, context);
  return 0;
}

/* Only a scope that is marking gets new notes, so this one's stand still. */
static void clear_moved(clearing *pass) {
  const np_space *space = &pass->heap->space;
  _Atomic bool *any = &pass->heap->collector->weak.has_moves[pass->scope];
  uint8_t scope_bit = (uint8_t)np_bit(pass->scope);
  np_block_index end = NP_GET(*any) ? NP_GET(pass->heap->high_water) : 0;
  for (np_block_index index = 1; index < end; index++) {
    if (!(NP_GET(space->has_moves[index]) & scope_bit))
      continue;
    np_share_processor(pass->heap);
    _Atomic uint64_t *notes = np_moved_into(space, pass->scope, index);
    for (uint32_t word = 0; word < NP_BITMAP_WORDS; word++) {
      for (uint64_t bits = NP_GET(notes[word]); bits; bits &= bits - 1)
        clear_cell(pass, (np_cell){index, word * 64 + np_lowest_bit(bits)});
      if (pass->is_last)
        NP_SET(notes[word], 0);
    }
    if (pass->is_last)
      atomic_fetch_and(&space->has_moves[index], (uint8_t)~scope_bit);
  }
  if (pass->is_last)
    NP_SET(*any, false);
}

void np_clear_weak_slots(neap_heap *heap, np_scope scope, np_weakness weakness) {
  bool any_late = NP_GET(heap->types.any_late_weak);
  if (weakness == NP_LATE_WEAK ? any_late : NP_GET(heap->types.any_weak)) {
    clearing pass = {heap, scope, weakness, weakness == NP_LATE_WEAK || !any_late};
    np_crew_pass(heap, (np_pass){.visit = clear_condemned,
                                 .context = &pass,
                                 .flags = heap->space.condemned[scope]});
    clear_moved(&pass);
    if (scope == NP_EDEN)
      np_crew_pass(
          heap,
          (np_pass){.visit = clear_on_cards, .context = &pass, .flags = np_idle_card_flags(heap)});
  }
  /* Sequentially consistent, like help_to_clear: it sees this store, or this loop sees it. */
  np_phase_enter(heap->phases, scope, np_phase_that_clears(weakness) + 1, NULL);
  while (atomic_load(&heap->collector->weak.helpers) > 0)
    np_yield();
}
