#include "runtime/boehm/deaths.h"

#include "collector/collector.h"
#include "runtime/boehm/kinds.h"
#include "runtime/os/memory.h"

#include <string.h>

enum { LEAST_READY = 512 };

nb_table nb_links, nb_finalizers;

/* Under the lock. A stack of those whose objects have been found dead; all of it is a root. */
static nb_finalization *ready;
static size_t ready_capacity;
static _Atomic size_t ready_count;
/* From the last pause until those have been revived, if there are any. */
static _Atomic bool is_reviving;

static bool is_white(uintptr_t address) {
  return np_is_white(&nb_heap()->space, NP_FULL, address);
}

/* A cell that is newer than the round is not white either, but may yet be. */
static bool will_survive(uintptr_t address) {
  const np_space *space = &nb_heap()->space;
  size_t offset = address - (uintptr_t)space->base;
  if (offset >= np_extent(&space->decoder))
    return true;
  return space->condemned[NP_FULL][np_block_of(offset)] && !is_white(address) &&
         np_bit_test(space->allocated, np_cell_bit(np_cell_of(space, offset)));
}

static void sift(nb_table *table, bool (*look)(nb_entry *, void *), void *context) {
  nb_lock();
  nb_table_sift(table, look, context);
  nb_unlock();
}

static void at_start(void) {
  nb_table_unsettle(&nb_links);
  nb_table_unsettle(&nb_finalizers);
  NP_ADD(nb.collections_begun, 1);
  NP_SET(nb.has_news, true);
}

static bool target_survives(nb_entry *link, void *unused) {
  (void)unused;
  return will_survive(nb_hide(link->value));
}

static bool object_survives(nb_entry *finalizer, void *unused) {
  (void)unused;
  return will_survive(nb_hide(finalizer->hidden_key));
}

static void after_round(void) {
  sift(&nb_links, target_survives, NULL);
  sift(&nb_finalizers, object_survives, NULL);
}

static bool clear_if_dead(nb_entry *link, void *unused) {
  (void)unused;
  if (link->kind == NB_LINKED && is_white(nb_hide(link->value))) {
    *(void **)nb_hide(link->hidden_key) = NULL;
    link->kind = NB_CLEARED;
  }
  return true;
}

static bool at_marked(void) {
  bool is_alone = NP_GET(nb.threads) <= 1;
  sift(&nb_links, clear_if_dead, NULL);
  atomic_store(&is_reviving, nb_finalizers.count > 0 && !is_alone);
  __atomic_fetch_add(&GC_gc_no, 1, __ATOMIC_RELAXED);
  NP_SET(nb.bytes_at_collection, NP_GET(nb_heap()->counters.allocated_bytes));
  return is_alone;
}

/* Passes on the words that point outside a range. */
typedef struct {
  neap_visitor visitor, *marker;
  size_t start, bytes;
} filter;

static void pass_on(neap_visitor *visitor, size_t offset) {
  const filter *state = (filter *)visitor;
  if (offset - state->start >= state->bytes)
    state->marker->found(state->marker, offset);
}

static void visit_slot(void *visitor, uint64_t *slot) {
  np_visit_word(visitor, np_slot_read(slot));
}

/* What an ordered finalizer's object leads to must wait for a later collection. */
static bool keep_successors(nb_entry *finalizer, void *marker) {
  uint64_t *object = (uint64_t *)nb_hide(finalizer->hidden_key);
  if (!is_white((uintptr_t)object))
    return true;
  if (finalizer->kind == NB_UNORDERED)
    return false;
  const np_space *space = &nb_heap()->space;
  const np_block *block = nb_block_of(object);
  const neap_type *type = np_block_type(block);
  filter others = {{.decoder = &space->decoder, .found = pass_on},
                   marker,
                   np_offset_of(space, object),
                   finalizer->kind == NB_ORDERED_BUT_FOR_ITSELF ? block->cell_size : 0};
  np_layout_each(&type->strong, object, 0, block->cell_size / 8, visit_slot, &others.visitor);
  if (type->trace)
    type->trace(object, &others.visitor, type->data);
  return false;
}

static void order_finalizers(neap_visitor *marker) {
  sift(&nb_finalizers, keep_successors, marker);
}

static bool resize_ready(size_t capacity) {
  nb_finalization *resized = np_map(capacity * sizeof *ready);
  if (!resized)
    return false;
  if (ready)
    memcpy(resized, ready, NP_GET(ready_count) * sizeof *ready);
  np_unmap(ready, ready_capacity * sizeof *ready);
  ready = resized;
  ready_capacity = capacity;
  return true;
}

/* The marker follows nothing until all have been chosen. Without memory, the object just lives on.
 */
static bool choose_if_dead(nb_entry *finalizer, void *marker) {
  uintptr_t object = nb_hide(finalizer->hidden_key);
  if (!is_white(object))
    return true;
  np_visit_word(marker, object);
  if (NP_GET(ready_count) < ready_capacity ||
      resize_ready(np_max(2 * ready_capacity, LEAST_READY))) {
    ready[NP_ADD(ready_count, 1)] =
        (nb_finalization){(nb_finalizer *)finalizer->value, (void *)object, finalizer->kept};
    nb_table_remove(&nb_finalizers, finalizer);
  }
  return true;
}

static void choose_finalizers(neap_visitor *marker) {
  sift(&nb_finalizers, choose_if_dead, marker);
}

static bool forget_if_gone(nb_entry *link, void *unused) {
  (void)unused;
  if (link->kind == NB_CLEARED || is_white(nb_hide(link->hidden_key)))
    nb_table_remove(&nb_links, link);
  return true;
}

static void before_sweep(void) {
  atomic_store(&is_reviving, false);
  nb_lock();
  if (NP_GET(ready_count) > 0)
    NP_SET(nb.has_news, true);
  else if (ready_capacity > LEAST_READY)
    resize_ready(LEAST_READY);
  nb_table_unsettle(&nb_links);
  nb_table_sift(&nb_links, forget_if_gone, NULL);
  nb_table_trim(&nb_links);
  nb_table_trim(&nb_finalizers);
  nb_unlock();
}

void nb_deaths_start(neap_heap *heap) {
  static const np_guest guest = {
      at_start, after_round, at_marked, {order_finalizers, choose_finalizers}, before_sweep};
  heap->collector->guest = &guest;
}

void nb_deaths_visit(neap_visitor *visitor) {
  nb_table_visit(&nb_finalizers, visitor);
  if (NP_GET(ready_count) > 0)
    neap_visit_static(visitor, ready, ready_capacity * sizeof *ready / 8);
}

/* The collector needs no pause to get that far. */
void nb_await_revival(void) {
  if (!atomic_load(&is_reviving))
    return;
  uint64_t start_ns = np_now();
  while (atomic_load(&is_reviving))
    np_yield();
  np_emit_stall(nb_heap(), NEAP_EVENT_STALL, "revival", start_ns);
}

bool nb_has_ready_finalizers(void) {
  return NP_GET(ready_count) > 0;
}

bool nb_take_ready(nb_finalization *taken) {
  if (NP_GET(ready_count) == 0)
    return false;
  nb_finalization *top = &ready[NP_SUB(ready_count, 1) - 1];
  *taken = *top;
  *top = (nb_finalization){0};
  return true;
}
