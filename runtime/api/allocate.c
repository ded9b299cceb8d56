/* The allocation slow path. Every safepoint in it comes before the cell is taken, because the
 * caller may fill the new object with plain stores. */
#include "runtime/api/allocate.h"

#include "audit/verifier/verifier.h"
#include "collector/admission.h"
#include "collector/collector.h"
#include "collector/payment.h"
#include "collector/schedule.h"
#include "runtime/api/runs.h"
#include "runtime/api/safepoints.h"
#include "runtime/heap/probes.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"
#include "sweeper/reclaimer.h"

#include <string.h>

#define MOST_FRESH_CARDS_FOR (4 * NP_MIB)
#define SMALLEST_PADDED (256 * NP_KIB)

enum { FORCED_CYCLES_PER_FULL = 8 };

typedef struct {
  neap_mutator *mutator;
  np_directory *directory;
  size_t run;       /* unless the object is large */
  size_t cell_size; /* bytes */
} order;

static void freshen_cards(const neap_heap *heap, const neap_type *type, np_block_index index) {
  np_block *block = &heap->space.blocks[index];
  block->fresh_cards &= (np_type_is_traced(type) || np_layout_has_slots(&type->weak)) &&
                        block->cell_size <= MOST_FRESH_CARDS_FOR && !heap->no_barriers;
  if (block->fresh_cards)
    memset(heap->space.cards[heap->epoch % 2] + (size_t)index * NP_CARDS_PER_BLOCK, NP_CARD_FRESH,
           np_block_span(block) * NP_CARDS_PER_BLOCK);
}

/* How many blocks a new span should have, if it can. An object that ends with its last block is
 * kept by a stack's pointer to the next object. Where that would waste much, it gets a block more.
 */
static size_t best_span(const np_directory *directory, size_t cell_size) {
  bool padded = cell_size >= SMALLEST_PADDED && cell_size % NP_BLOCK_SIZE == 0;
  return np_divide_up(directory->span_cells * cell_size, NP_BLOCK_SIZE) + padded;
}

/* An object that fits the heap only in a span of its own, with no padding, gets that. */
static np_block_index take_from_pool(neap_heap *heap, np_directory *directory, size_t cell_size,
                                     bool busy, bool *chores) {
  size_t least = np_divide_up(cell_size, NP_BLOCK_SIZE);
  size_t count = best_span(directory, cell_size);
  np_block_index index = np_pool_take(heap, count, busy, chores);
  if (!index && count > least) {
    count = least;
    index = np_pool_take(heap, count, busy, chores);
  }
  if (index)
    np_directory_adopt(heap, directory, index, count, cell_size);
  return index;
}

/* 0 at the heap limit. */
static np_block_index take_block(neap_mutator *mutator, np_directory *directory, size_t cell_size) {
  neap_heap *heap = mutator->heap;
  bool busy;
  bool chores = false;
  np_block_index index = np_directory_take(heap, directory, np_pool_room(heap), &busy);
  if (!index)
    index = take_from_pool(heap, directory, cell_size, busy, &chores);
  if (!index)
    index = np_directory_take_any(heap, directory, np_pool_room(heap));
  if (!index)
    return 0;
  np_list_push(heap->space.blocks, &mutator->young, index);
  freshen_cards(heap, directory->type, index);
  if (chores)
    np_worker_poke(&heap->reclaimer->releaser);
  return index;
}

static void *take_cell(neap_run *run) {
  char *cell = run->cursor;
  run->cursor += run->cell_size;
  return cell;
}

static bool has_cell(neap_mutator *mutator, neap_run *run, const neap_type *type) {
  return run->cursor != run->limit || (run->block && np_run_advance(mutator, run, type));
}

/* The run may have a cell after all, if the callback for the heap limit has allocated. */
static void *take_from_run(void *context) {
  const order *wanted = context;
  neap_mutator *mutator = wanted->mutator;
  while (!has_cell(mutator, &mutator->head.runs[wanted->run], wanted->directory->type)) {
    np_block_index block = take_block(mutator, wanted->directory, wanted->cell_size);
    if (!block)
      return NULL;
    np_run_open(mutator, wanted->run, block);
  }
  return take_cell(&mutator->head.runs[wanted->run]);
}

static void *allocate_from_run(neap_mutator *mutator, const neap_type *type, size_t index) {
  np_directory *directory = np_directory_of(type, index - type->head.run);
  if (!directory || !np_runs_reserve(mutator, index))
    return NULL;
  if (has_cell(mutator, &mutator->head.runs[index], type))
    return take_cell(&mutator->head.runs[index]);
  return np_admit(mutator, directory, directory->cell_size, take_from_run,
                  &(order){mutator, directory, index, directory->cell_size});
}

static void *take_large(void *context) {
  const order *wanted = context;
  neap_heap *heap = wanted->mutator->heap;
  size_t cell_size = wanted->cell_size;
  np_block_index index = take_block(wanted->mutator, wanted->directory, cell_size);
  if (!index)
    return NULL;
  NP_ADD(heap->counters.allocated_bytes, cell_size);
  NP_ADD(heap->counters.charged_bytes, np_block_span(&heap->space.blocks[index]) * NP_BLOCK_SIZE);
  char *object = np_block_start(&heap->space, index);
  np_asan_unpoison(object, cell_size);
  if (!wanted->directory->type->no_zeroing)
    np_zero_cells(wanted->mutator, np_block_offset(index), cell_size);
  return object;
}

static void *allocate_large(neap_mutator *mutator, const neap_type *type, size_t bytes) {
  np_directory *directory = np_directory_of(type, type->run_count);
  if (!directory)
    return NULL;
  return np_admit(mutator, directory, bytes, take_large,
                  &(order){mutator, directory, 0, np_round_up(bytes, NP_GRANULE)});
}

static void *allocate_bytes(neap_mutator *mutator, const neap_type *type, size_t bytes) {
  const np_size_classes *sizes = type->sizes;
  if (bytes <= NP_MAX_CLASS_CELL) {
    size_t size_class = np_size_class_of(sizes, bytes);
    if (sizes->classes[size_class].span_cells > 1)
      return allocate_from_run(mutator, type, type->head.class_base + size_class);
  }
  return allocate_large(mutator, type, bytes);
}

static void collect_every_nth(neap_mutator *mutator) {
  uint64_t every = mutator->heap->options.collect_every;
  uint64_t count = NP_ADD(mutator->heap->counters.allocations, 1) + 1;
  if (count % every == 0)
    np_collect(mutator, np_plan_for(count / every % FORCED_CYCLES_PER_FULL ? NP_EDEN : NP_FULL,
                                    NP_GIVE_SURPLUS, "collect-every"));
}

/* The cell, if a block that the mutator holds already has one. That takes no safepoint. */
static void *take_from_open_block(neap_mutator *mutator, const neap_type *type, size_t count) {
  const neap_type_head *head = &type->head;
  if (count >= head->count_bound || mutator->heap->options.collect_every)
    return NULL;
  size_t granules = np_divide_up(head->size + count * head->element_size, NP_GRANULE);
  size_t index = head->class_base + head->size_classes[granules];
  return index < neap_run_bound(mutator) && has_cell(mutator, &mutator->head.runs[index], type)
             ? take_cell(&mutator->head.runs[index])
             : NULL;
}

static bool size_of(const neap_type *type, size_t count, size_t *bytes) {
  return !__builtin_mul_overflow(count, type->head.element_size, bytes) &&
         !__builtin_add_overflow(*bytes, type->head.size, bytes) && *bytes <= PTRDIFF_MAX;
}

/* The safepoint that an allocation begins with. */
static void poll_for(neap_mutator *mutator, const neap_type *type) {
  NP_REQUIRE(type->heap == mutator->heap, "neap_alloc was given type \"%s\" of another heap",
             type->name);
  np_poll(mutator);
  if (mutator->heap->options.collect_every && NP_GET(mutator->heap->collector->automatic))
    collect_every_nth(mutator);
  if (np_type_shows_deaths(type))
    np_watch_the_clock(mutator->heap);
}

static void *allocate_after_safepoint(neap_mutator *mutator, const neap_type *type, size_t count) {
  size_t bytes;
  if (!size_of(type, count, &bytes))
    return NULL;
  poll_for(mutator, type);
  return allocate_bytes(mutator, type, bytes);
}

typedef struct {
  order anew; /* for when the blocks have gone */
  np_block_index head;
} extension;

/* An object with no padding stops short of its last block's end, so a pointer there is its own. */
static size_t extended_size(const np_block *head, size_t bytes) {
  size_t slack = head->padded ? 0 : NP_GRANULE;
  return np_round_up(bytes + slack, NP_BLOCK_SIZE) - slack;
}

/* Blocks that were added to a marked object would be neither condemned nor scanned. */
static bool is_marking_in_rounds(const neap_heap *heap) {
  np_phase phase = np_heap_phase(heap, NP_FULL);
  return heap->options.track_writes && phase >= NP_PHASE_START && phase <= NP_PHASE_MARK;
}

static void *extend_or_take(void *context) {
  extension *wanted = context;
  neap_mutator *mutator = wanted->anew.mutator;
  neap_heap *heap = mutator->heap;
  const np_block *head = &heap->space.blocks[wanted->head];
  size_t size = head->cell_size;
  size_t new_size = extended_size(head, wanted->anew.cell_size);
  size_t span = np_block_span(head);
  size_t more = np_large_span(head, new_size) - span;
  bool chores = false;
  if (more > 0 && (is_marking_in_rounds(heap) ||
                   !np_pool_take_at(heap, (np_block_index)(wanted->head + span), more, &chores)))
    return take_large(&wanted->anew);
  if (chores)
    np_worker_poke(&heap->reclaimer->releaser);
  NP_ADD(heap->counters.charged_bytes, more * NP_BLOCK_SIZE);
  char *object = np_block_start(&heap->space, wanted->head);
  np_asan_unpoison(object + size, new_size - size);
  if (!wanted->anew.directory->type->no_zeroing)
    np_zero_cells(mutator, np_block_offset(wanted->head) + size, new_size - size);
  np_verifier_extended(heap, object + size, new_size - size);
  np_step(NP_STEP_EXTEND);
  np_directory_extend(heap, wanted->head, new_size);
  return object;
}

void *np_extend_or_allocate(neap_mutator *mutator, np_block_index index, size_t count) {
  neap_heap *heap = mutator->heap;
  const np_block *head = &heap->space.blocks[index];
  const neap_type *type = np_block_type(head);
  size_t bytes;
  if (!size_of(type, count, &bytes))
    return NULL;
  poll_for(mutator, type);
  size_t span = np_block_span(head);
  if (!np_block_is_large(head) ||
      !np_pool_has_at(heap, (np_block_index)(index + span),
                      np_large_span(head, extended_size(head, bytes)) - span))
    return allocate_bytes(mutator, type, bytes);
  np_directory *directory = NP_GET(head->directory);
  if (bytes <= NP_GET(heap->allowance.hard_limit))
    np_note_live_object(heap, bytes);
  return np_admit(mutator, directory, bytes - head->cell_size, extend_or_take,
                  &(extension){{mutator, directory, 0, np_round_up(bytes, NP_GRANULE)}, index});
}

void *np_allocate(neap_mutator *mutator, const neap_type *type, size_t count) {
  void *cell = take_from_open_block(mutator, type, count);
  return cell ? cell : allocate_after_safepoint(mutator, type, count);
}

static void *alloc_body(const np_call *call) {
  return allocate_after_safepoint(np_begin_call(call, "neap_alloc"),
                                  (const neap_type *)call->words[0], call->words[1]);
}

void *neap_alloc_slow(neap_mutator *mutator, const neap_type *type, size_t count) {
  void *cell = take_from_open_block(mutator, type, count);
  return cell ? cell : np_capture(mutator, (uintptr_t)type, count, 0, 0, alloc_body);
}
