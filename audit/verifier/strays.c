#include "audit/verifier/strays.h"

#include "audit/cells.h"
#include "audit/verifier/verifier.h"
#include "runtime/heap/objects.h"

typedef struct {
  neap_visitor visitor;
  neap_heap *heap;
} finder;

static void found(neap_visitor *visitor, size_t offset) {
  const neap_heap *heap = ((finder *)visitor)->heap;
  np_verifier *verifier = heap->verifier;
  np_cell cell;
  if (offset >= np_extent(&heap->space.decoder)) { /* the table is not open there yet */
    verifier->far_strays_start =
        verifier->far_strays_end ? np_min(verifier->far_strays_start, offset) : offset;
    verifier->far_strays_end = np_max(verifier->far_strays_end, offset + 1);
  } else if (!np_find_allocated(&heap->space, (uintptr_t)heap->space.base + offset, &cell)) {
    np_bits_assign(verifier->written, offset / 8, 1, true);
  }
}

static void look_at_slot(void *visitor, uint64_t *slot) {
  np_visit_word(visitor, np_slot_read(slot));
}

static void look_at_cell(neap_heap *heap, np_cell cell, void *visitor) {
  const np_block *block = &heap->space.blocks[cell.block];
  const neap_type *type = np_block_type(block);
  void *object = np_cell_address(&heap->space, cell);
  np_layout_each(&type->strong, object, 0, block->cell_size / 8, look_at_slot, visitor);
  if (type->kind == NP_EPHEMERON)
    look_at_slot(visitor, &((neap_ephemeron *)object)->value);
}

void np_note_strays(const np_stopped_world *stopped) {
  neap_heap *heap = stopped->heap;
  const np_decoder *own = &heap->space.decoder;
  np_decoder whole = {own->tag_mask, own->tag_value,   own->address_mask,
                      own->base,     heap->space.size, NULL};
  finder state = {{.decoder = &whole, .found = found}, heap};
  np_roots_visit_callbacks(stopped, &state.visitor);
  np_handles_visit(heap, 0, &state.visitor);
  np_each_allocated_cell(heap, look_at_cell, &state.visitor);
}

bool np_was_stray(const neap_heap *heap, size_t offset) {
  const np_verifier *verifier = heap->verifier;
  return (offset >= verifier->far_strays_start && offset < verifier->far_strays_end) ||
         np_bit_test(verifier->written, offset / 8);
}

void np_forget_strays(neap_heap *heap) {
  heap->verifier->far_strays_end = 0;
  np_verifier_forget_writes(heap);
}
