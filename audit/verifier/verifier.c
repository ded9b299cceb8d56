#include "audit/verifier/verifier.h"

#include "audit/cells.h"
#include "audit/verifier/remark.h"
#include "audit/verifier/strays.h"
#include "audit/verifier/structures.h"
#include "audit/verifier/suspended.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static size_t word_index(const neap_heap *heap, const uint64_t *slot) {
  return np_offset_of(&heap->space, slot) / 8;
}

/* What the program's source calls the slot at that offset. Only the fixed part has named fields. */
static void describe_slot(const neap_type *type, size_t offset, char *text, size_t capacity) {
  const neap_type_head *head = &type->head;
  text[0] = '\0';
  if (head->element_size > 0 && offset >= head->size)
    (void)snprintf(text, capacity, " (element %zu, byte %zu of it)",
                   (offset - head->size) / head->element_size,
                   (offset - head->size) % head->element_size);
  for (size_t i = 0; i < type->field_count && !text[0]; i++)
    if (type->fields[i].offset == offset)
      (void)snprintf(text, capacity, " (field \"%.80s\")", type->fields[i].name);
}

/* The old word can only be a reference if the write skipped the barrier that should have logged it;
 * the collector itself overwrites weak slots. Integers and stray pointers are nobody's business. */
static void check_slot(const neap_heap *heap, np_cell cell, const uint64_t *slot, bool weak) {
  const np_space *space = &heap->space;
  uint64_t known = heap->verifier->shadow[word_index(heap, slot)];
  uint64_t word = np_slot_read(slot);
  np_cell target;
  if (word == known || !(np_find_allocated(space, word, &target) ||
                         (!weak && np_find_allocated(space, known, &target))))
    return;
  const char *object = space->base + np_cell_offset(space, cell);
  const neap_type *type = np_block_type(&space->blocks[cell.block]);
  size_t offset = (size_t)((const char *)slot - object);
  char description[100];
  describe_slot(type, offset, description, sizeof description);
  np_fatal("verify: a store skipped the barrier (rule 1): the slot at offset %zu of \"%s\" %p went "
           "from %#llx to %#llx%s",
           offset, type->name, (const void *)object, (unsigned long long)known,
           (unsigned long long)word, description);
}

typedef struct {
  const neap_heap *heap;
  np_cell cell;
  bool shadowed, weak;
} slot_pass;

static void compare_and_copy(void *context, uint64_t *slot) {
  const slot_pass *pass = context;
  uint64_t *shadow = &pass->heap->verifier->shadow[word_index(pass->heap, slot)];
  if (pass->shadowed)
    check_slot(pass->heap, pass->cell, slot, pass->weak);
  if (*shadow != np_slot_read(slot)) /* leaves the shadow of a sparse array untouched */
    *shadow = np_slot_read(slot);
}

static void check_cell(neap_heap *heap, np_cell cell, void *context) {
  np_scope scope = *(np_scope *)context;
  const np_space *space = &heap->space;
  const np_block *block = &space->blocks[cell.block];
  const neap_type *type = np_block_type(block);
  uint64_t *object = np_cell_address(space, cell);
  slot_pass pass = {heap, cell, np_bit_test(heap->verifier->shadowed, np_cell_bit(cell)), false};
  NP_REQUIRE(np_is_white(space, scope, (uintptr_t)object) == (scope == NP_FULL || !pass.shadowed),
             "verify: \"%s\" %p was wrongly condemned or spared", type->name, (void *)object);
  np_bits_assign(heap->verifier->shadowed, np_cell_bit(cell), 1, true);
  if (heap->no_barriers)
    return;
  if (type->kind == NP_STACK)
    np_verifier_stack_at_snapshot(heap, (const np_stack_object *)object);
  np_layout_each(&type->strong, object, 0, block->cell_size / 8, compare_and_copy, &pass);
  pass.weak = true;
  np_layout_each(&type->weak, object, 0, block->cell_size / 8, compare_and_copy, &pass);
}

static void at_snapshot(const np_stopped_world *stopped, np_scope scope) {
  neap_heap *heap = stopped->heap;
  np_check_structures(stopped, scope);
  np_each_allocated_cell(heap, check_cell, &scope);
  np_remark(stopped, scope);
  np_verifier_forget_writes(heap);
}

static void at_round(const np_stopped_world *stopped, np_scope scope) {
  np_check_structures(stopped, scope);
  np_note_strays(stopped);
}

static void after_rounds(const np_stopped_world *stopped, np_scope scope) {
  np_remark_after_rounds(stopped);
  np_remark_compare(stopped, scope);
  np_forget_strays(stopped->heap);
}

static void forget_dead_cells(neap_heap *heap, np_scope scope) {
  const np_space *space = &heap->space;
  np_block_index end = NP_GET(heap->high_water);
  for (np_block_index index = 0;
       (index = np_next_block_with(space->condemned[scope], NP_CONDEMNED, index + 1, end));)
    for (size_t word = np_bitmap_of(index); word < np_bitmap_of(index + 1); word++)
      heap->verifier->shadowed[word] &= ~NP_GET(space->white[scope][word]);
}

static const np_auditor auditor = {np_remark_note_root, at_snapshot, np_remark_compare,
                                   forget_dead_cells};

static const np_auditor auditor_of_rounds = {NULL, at_round, after_rounds, NULL};

void np_verifier_begin_write(neap_heap *heap) NP_LOCKING_UNCHECKED {
  if (heap->verifier)
    np_lock(&heap->verifier->lock);
}

void np_verifier_end_write(neap_heap *heap, const uint64_t *slot) NP_LOCKING_UNCHECKED {
  np_verifier *verifier = heap->verifier;
  if (!verifier)
    return;
  if (slot && !heap->no_barriers) {
    verifier->shadow[word_index(heap, slot)] = np_slot_read(slot);
    np_bits_assign(verifier->written, word_index(heap, slot), 1, true);
  }
  np_unlock(&verifier->lock);
}

void np_verifier_extended(neap_heap *heap, const void *start, size_t bytes) {
  if (!heap->verifier)
    return;
  uint64_t *shadow = &heap->verifier->shadow[word_index(heap, start)];
  np_lock(&heap->verifier->lock);
  for (size_t i = 0; i < bytes / 8; i++)
    if (shadow[i]) /* leaves the shadow of a sparse array untouched */
      shadow[i] = 0;
  np_unlock(&heap->verifier->lock);
}

bool np_verifier_create(neap_heap *heap, neap_error *error) {
  np_verifier *verifier = heap->verifier = calloc(1, sizeof *verifier);
  if (!verifier)
    return np_fail(error, ENOMEM, "no memory for the verifier");
  np_space *space = &heap->space;
  np_mutex_init(&verifier->lock);
  verifier->shadow = np_space_add_table(space, NP_SHADOW_BITS);
  verifier->written = np_space_add_table(space, NP_SHADOW_BITS / 64);
  verifier->shadowed = np_space_add_table(space, NP_BITMAP_WORDS * 64);
  for (np_scope scope = 0; scope < NP_SCOPES; scope++)
    verifier->reached[scope] = np_space_add_table(space, NP_BITMAP_WORDS * 64);
  verifier->pending = np_space_add_table(space, NP_SHADOW_BITS / 2);
  atomic_store(&heap->observers.auditors[NP_VERIFIER],
               heap->options.track_writes ? &auditor_of_rounds : &auditor);
  return true;
}

void np_verifier_destroy(neap_heap *heap) {
  free(heap->verifier);
}
