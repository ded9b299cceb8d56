/* An array that moves is emptied. Otherwise a stale pointer to it would keep all that it once held,
 * and its destructor would free what the new one owns. The new one is newer than any snapshot, so
 * no marker reads it: the words that leave the old one are logged, like any that are overwritten.
 */
#include "runtime/api/arrays.h"

#include "collector/barrier.h"
#include "runtime/api/allocate.h"
#include "runtime/api/safepoints.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <string.h>

#define LEAST_RELEASE (256 * NP_KIB)

static np_block_index head_of(const neap_heap *heap, const void *object) {
  return heap->space.blocks[np_block_of(np_offset_of(&heap->space, object))].head;
}

size_t np_size_of_cell(const neap_heap *heap, const void *object) {
  return heap->space.blocks[head_of(heap, object)].cell_size;
}

static const neap_type *type_of(const neap_heap *heap, const void *object) {
  return np_block_type(&heap->space.blocks[head_of(heap, object)]);
}

static size_t capacity_of(const neap_heap *heap, const void *array) {
  const neap_type_head *head = &type_of(heap, array)->head;
  return (np_size_of_cell(heap, array) - head->size) / head->element_size;
}

static void require_array(const neap_heap *heap, const void *array, const char *function) {
  const np_space *space = &heap->space;
  size_t offset = np_offset_of(space, array);
  NP_REQUIRE(offset < np_extent(&space->decoder) &&
                 NP_GET(space->blocks[np_block_of(offset)].directory) &&
                 np_cell_offset(space, np_cell_of(space, offset)) == offset,
             "%s was given %p, which is not the start of an object in this heap", function, array);
  const neap_type *type = type_of(heap, array);
  NP_REQUIRE(type->kind == NP_ORDINARY && type->head.element_size > 0,
             "%s was given a \"%s\", which is no array", function, type->name);
}

size_t neap_capacity(neap_mutator *mutator, const void *array) {
  require_array(mutator->heap, array, "neap_capacity");
  return capacity_of(mutator->heap, array);
}

/* Empties some bytes of an object, a piece at a time. */
typedef struct {
  neap_mutator *mutator;
  const neap_type *type; /* NULL if it needs no barrier */
  char *object;
  size_t first, end;
  char *to;      /* where they go, or NULL */
  size_t zeroed; /* up to here */
} emptying;

static bool has_slots(const neap_type *type) {
  return type && (np_layout_has_slots(&type->strong) || np_layout_has_slots(&type->weak));
}

/* They start at a word, and may be settled slots. */
static bool is_all_zeros(const char *bytes, size_t count) {
  size_t at = 0;
  while (count - at >= 8 && np_slot_read((const void *)(bytes + at)) == 0)
    at += 8;
  return count - at < 8 && memcmp(bytes + at, &(uint64_t){0}, count - at) == 0;
}

static void drop_slot(void *context, uint64_t *slot) {
  neap_mutator *mutator = context;
  uint64_t word = np_slot_read(slot);
  if (word == 0)
    return;
  if (mutator->observed) /* the verifier must see it go */
    neap_store(mutator, slot, NULL);
  else
    np_log_word(mutator, word);
}

static void drop_slots(const emptying *job, size_t from, size_t end) {
  neap_mutator *mutator = job->mutator;
  if ((mutator->logs || mutator->observed) && !np_fault(NP_FAULT_UNLOGGED_RESIZE))
    np_layout_each(&job->type->strong, (void *)job->object, from / 8, end / 8, drop_slot, mutator);
}

/* The collector may be reading slots, and memset may tear them. */
static void zero(const emptying *job, size_t from, size_t end) {
  size_t first_word = has_slots(job->type) ? np_min(np_round_up(from, 8), end) : end;
  size_t last_word = np_max(first_word, end - end % 8);
  memset(job->object + from, 0, first_word - from);
  for (size_t at = first_word; at < last_word; at += 8)
    __atomic_store_n((uint64_t *)(void *)(job->object + at), 0, __ATOMIC_RELAXED);
  memset(job->object + last_word, 0, end - last_word);
}

static void zero_up_to(emptying *job, size_t end) {
  size_t from = job->zeroed;
  size_t page = np_page_size();
  uintptr_t origin = (uintptr_t)job->object;
  job->zeroed = end;
  if (end - from >= LEAST_RELEASE && np_release_pages(job->object + from, end - from)) {
    zero(job, from, np_round_up(origin + from, page) - origin);
    from = end - (origin + end) % page;
  }
  zero(job, from, end);
}

static void carry(const emptying *job, size_t from, size_t bytes) {
  const char *source = job->object + from;
  bool is_weak = job->type && np_layout_has_slots(&job->type->weak);
  if (is_weak)
    np_weak_settle(job->mutator, source, bytes);
  /* Pages that the old array has never touched stay untouched in the new one. */
  if (job->type && !job->type->no_zeroing && is_all_zeros(source, bytes))
    return;
  if (is_weak)
    np_copy_settled(job->to + from, source, bytes);
  else
    memcpy(job->to + from, source, bytes);
}

static void empty_piece(void *context, size_t done_before, size_t done_after) {
  emptying *job = context;
  size_t from = job->first + done_before;
  size_t end = job->first + done_after;
  if (job->to)
    carry(job, from, end - from);
  if (has_slots(job->type))
    drop_slots(job, from, end);
  /* Whole huge pages are the cheapest to release. */
  size_t beyond = ((uintptr_t)job->object + end) % NP_HUGE_PAGE;
  if (end == job->end)
    zero_up_to(job, end);
  else if (beyond < end - from)
    zero_up_to(job, end - beyond);
}

static void empty(emptying job) {
  job.zeroed = job.first;
  if (job.first < job.end)
    np_world_long_call(job.mutator, job.end - job.first, empty_piece, &job);
}

void np_move_bytes(neap_mutator *mutator, const neap_type *type, void *to, void *from,
                   size_t bytes) {
  empty((emptying){.mutator = mutator, .type = type, .object = from, .end = bytes, .to = to});
}

static void *allocate_holding(neap_mutator *mutator, void *array, size_t count) {
  const neap_heap *heap = mutator->heap;
  np_held held = {{(uintptr_t)array}, mutator->held};
  mutator->held = &held;
  void *result = count > capacity_of(heap, array)
                     ? np_extend_or_allocate(mutator, head_of(heap, array), count)
                     : np_allocate(mutator, type_of(heap, array), count);
  mutator->held = held.outer;
  return result;
}

void *np_make_room(neap_mutator *mutator, void *array, size_t count) {
  return count > capacity_of(mutator->heap, array) ? allocate_holding(mutator, array, count)
                                                   : array;
}

static size_t bytes_for(const neap_type *type, size_t count) {
  return type->head.size + count * type->head.element_size;
}

/* A smaller cell is worth the copy if it takes at most half as much. */
static bool is_worth_shrinking(const neap_type *type, size_t cell_size, size_t count) {
  return np_round_up(np_max(bytes_for(type, count), 1), type->alignment) <= cell_size / 2;
}

static void *resize_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_resize");
  const neap_heap *heap = mutator->heap;
  void *array = (void *)call->words[0];
  size_t count = call->words[1];
  require_array(heap, array, "neap_resize");
  const neap_type *type = type_of(heap, array);
  size_t capacity = capacity_of(heap, array);
  void *result = array;
  if (count > capacity || is_worth_shrinking(type, np_size_of_cell(heap, array), count))
    result = allocate_holding(mutator, array, count);
  if (count > capacity && (!result || result == array))
    return result;

  size_t kept = bytes_for(type, np_min(count, capacity));
  if (result && result != array)
    np_move_bytes(mutator, type, result, array, kept);
  np_changes_note(&heap->collector->changes, NP_CHANGE_STORE);
  empty((emptying){.mutator = mutator,
                   .type = type,
                   .object = array,
                   .first = kept,
                   .end = bytes_for(type, capacity)});
  return result ? result : array;
}

void *neap_resize(neap_mutator *mutator, void *array, size_t count) {
  return np_capture(mutator, (uintptr_t)array, count, 0, 0, resize_body);
}
