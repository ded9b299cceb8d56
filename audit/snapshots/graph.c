#include "audit/snapshots/graph.h"

#include "audit/cells.h"
#include "collector/collector.h"
#include "runtime/heap/objects.h"
#include "runtime/os/file.h"
#include "runtime/os/memory.h"

#include <errno.h>
#include <stdlib.h>

/* During the walk an object's position is 0 until it is found, and may be or carry these. */
enum {
  PENDING = (1 << NP_RANK_BITS) - 1,
  ORPHAN = 1 << NP_RANK_BITS, /* so far, only the unattributed group leads to it */
  QUEUED = 2 << NP_RANK_BITS  /* one of its handles is the finalizer queue's */
};

enum { REPLAYED_AT_ONCE = 16384 };

/* An ephemeron's value counts as held by its key, since that is what would have to go. */
typedef struct {
  uint32_t key_rank;
  size_t value_offset;
} keyed_value;

typedef struct {
  neap_visitor visitor;
  np_graph *graph;
  const np_space *space;
  np_buffer roots[NP_GROUP_UNATTRIBUTED]; /* of offsets; none for the handles */
  np_mutex roots_lock;                    /* while the mutators add to those */
  np_buffer keyed_values;                 /* in order of key */
  np_buffer records;
  unsigned holds; /* reasons not to write now: a pause, a stack's lock */
  size_t *pending;
  size_t pending_count;
  uint32_t orphan; /* the rank that this part of the walk began at, or UINT32_MAX */

  /* The node being recorded. */
  uint64_t *object;
  np_record_kind slot_kind;
  uint32_t members;
} walker;

static void put_record(walker *walk, np_record_kind kind, size_t index, uint32_t target) {
  np_record record = {(uint32_t)np_min(index, UINT32_MAX), target & PENDING, kind & 7U};
  np_put_bytes(&walk->records, &record, sizeof record);
  if (walk->holds == 0)
    np_buffer_drain_if_large(&walk->records, walk->graph->scratch);
}

static void put_edge(walker *walk, np_record_kind kind, size_t index, uint32_t rank) {
  walk->graph->edge_count++;
  put_record(walk, kind, index, rank);
}

static void begin_node(walker *walk, uint32_t rank) {
  uint32_t *position = &walk->graph->positions[rank];
  *position = (*position & ORPHAN) | (uint32_t)walk->graph->node_count++;
  walk->members = 0;
}

static uint32_t rank_of_group(const walker *walk, np_group group) {
  return (uint32_t)walk->graph->roll->count + group;
}

static void begin_group(walker *walk, np_group group) {
  begin_node(walk, rank_of_group(walk, group));
  put_record(walk, NP_RECORD_GROUP, group, 0);
}

/* An earlier orphan does not lead to the present one, so it can hang from that instead. */
static void reach(walker *walk, size_t offset, uint32_t rank) {
  uint32_t *position = &walk->graph->positions[rank];
  if ((*position & PENDING) == 0) {
    *position |= PENDING;
    walk->pending[walk->pending_count++] = offset;
  } else if (*position & ORPHAN && rank != walk->orphan) {
    *position &= ~(uint32_t)ORPHAN;
  }
}

static void follow(walker *walk, np_record_kind kind, size_t index, size_t offset) {
  uint32_t rank;
  if (!np_roll_find(walk->graph->roll, offset, &rank))
    return;
  put_edge(walk, kind, kind == NP_RECORD_MEMBER ? walk->members++ : index, rank);
  if (kind != NP_RECORD_WEAK_SLOT && kind != NP_RECORD_WEAK_LINK)
    reach(walk, offset, rank);
}

static void follow_word(walker *walk, np_record_kind kind, size_t index, const uint64_t *slot) {
  size_t offset;
  if (np_decode(&walk->space->decoder, np_slot_read(slot), &offset))
    follow(walk, kind, index, offset);
}

static void follow_slot(void *context, uint64_t *slot) {
  walker *walk = context;
  follow_word(walk, walk->slot_kind, (size_t)(slot - walk->object), slot);
}

static void follow_member(neap_visitor *visitor, size_t offset) {
  follow((walker *)visitor, NP_RECORD_MEMBER, 0, offset);
}

static void follow_stack(walker *walk, np_stack_object *stack) {
  follow_word(walk, NP_RECORD_LINK, NP_LINK_OBJECT, &stack->object);
  walk->holds++;
  np_stack_lock(stack);
  if (!stack->values.resumed)
    np_stack_visit(stack, 0, SIZE_MAX, &walk->visitor);
  np_stack_unlock(stack);
  walk->holds--;
}

static bool find_key(const walker *walk, const neap_ephemeron *ephemeron, uint32_t *rank) {
  size_t offset;
  return np_decode(&walk->space->decoder, ephemeron->key, &offset) &&
         np_roll_find(walk->graph->roll, offset, rank);
}

static void follow_ephemeron(walker *walk, const neap_ephemeron *ephemeron) {
  follow_word(walk, NP_RECORD_WEAK_LINK, NP_LINK_KEY, &ephemeron->key);
  bool keyed = find_key(walk, ephemeron, &(uint32_t){0});
  follow_word(walk, keyed ? NP_RECORD_WEAK_LINK : NP_RECORD_LINK, NP_LINK_VALUE, &ephemeron->value);
}

static void follow_keyed_values(walker *walk, uint32_t rank) {
  const keyed_value *values = (const void *)walk->keyed_values.bytes;
  size_t count = walk->keyed_values.size / sizeof *values;
  size_t first = 0;
  for (size_t end = count; first < end;) {
    size_t middle = (first + end) / 2;
    if (values[middle].key_rank < rank)
      first = middle + 1;
    else
      end = middle;
  }
  for (; first < count && values[first].key_rank == rank; first++)
    follow(walk, NP_RECORD_LINK, NP_LINK_KEYED, values[first].value_offset);
}

static void record_object(walker *walk, size_t offset) {
  np_cell cell = np_cell_of(walk->space, offset);
  const np_block *block = &walk->space->blocks[cell.block];
  const neap_type *type = np_block_type(block);
  void *object = walk->object = np_cell_address(walk->space, cell);
  uint32_t rank = 0;
  np_roll_find(walk->graph->roll, offset, &rank);
  begin_node(walk, rank);
  put_record(walk, NP_RECORD_OBJECT, cell.block, cell.cell);

  walk->slot_kind = NP_RECORD_SLOT;
  np_layout_each(&type->strong, object, 0, block->cell_size / 8, follow_slot, walk);
  walk->slot_kind = NP_RECORD_WEAK_SLOT;
  np_layout_each(&type->weak, object, 0, block->cell_size / 8, follow_slot, walk);
  if (type->trace)
    type->trace(object, &walk->visitor, type->data);
  if (type->kind == NP_STACK)
    follow_stack(walk, object);
  if (type->kind == NP_EPHEMERON)
    follow_ephemeron(walk, object);
  follow_keyed_values(walk, rank);
}

static void record_pending(walker *walk) {
  while (walk->pending_count > 0 && !walk->records.error)
    record_object(walk, walk->pending[--walk->pending_count]);
}

static void note_ephemeron(void *context, size_t offset, uint32_t rank) {
  (void)rank;
  walker *walk = context;
  const neap_ephemeron *ephemeron = (const void *)(walk->space->base + offset);
  keyed_value found = {0};
  if (np_block_type(&walk->space->blocks[np_block_of(offset)])->kind == NP_EPHEMERON &&
      find_key(walk, ephemeron, &found.key_rank) &&
      np_decode(&walk->space->decoder, np_slot_read(&ephemeron->value), &found.value_offset))
    np_put_bytes(&walk->keyed_values, &found, sizeof found);
}

static int compare_keys(const void *a, const void *b) {
  uint32_t first = ((const keyed_value *)a)->key_rank;
  uint32_t second = ((const keyed_value *)b)->key_rank;
  return (first > second) - (first < second);
}

static void list_keyed_values(walker *walk) {
  np_buffer *values = &walk->keyed_values;
  if (NP_GET(walk->graph->heap->types.builtin[NP_EPHEMERON_TYPE]))
    np_roll_each(walk->graph->roll, walk->space, note_ephemeron, walk);
  if (values->size > 0)
    qsort(values->bytes, values->size / sizeof(keyed_value), sizeof(keyed_value), compare_keys);
}

typedef struct {
  neap_visitor visitor;
  walker *walk;
} root_copier;

static void copy_roots(neap_visitor *visitor, const size_t *offsets, size_t count) {
  walker *walk = ((root_copier *)visitor)->walk;
  np_lock(&walk->roots_lock);
  np_put_bytes(&walk->roots[visitor->root_kind], offsets, count * sizeof *offsets);
  np_unlock(&walk->roots_lock);
}

static void copy_mutator(void *walk, neap_mutator *mutator) {
  root_copier roots = {np_batch_visitor(&mutator->heap->space.decoder, copy_roots), walk};
  np_roots_visit_mutator(mutator, &roots.visitor);
}

static void call_the_roll(const np_stopped_world *stopped, void *walk) {
  root_copier roots = {np_batch_visitor(&stopped->heap->space.decoder, copy_roots), walk};
  np_roots_visit_callbacks(stopped, &roots.visitor);
  np_roster_declare_roll_call(stopped, (np_duty){copy_mutator, walk});
  stopped->heap->world.is_being_walked = true;
  if (stopped->heap->no_barriers)
    np_roster_serve_all(stopped, false);
}

static void copy_finalizer_queue(walker *walk) {
  np_finalizers *finalizers = &walk->graph->heap->collector->finalizers;
  np_lock(&finalizers->lock);
  np_handle_list queue = finalizers->queue; /* popping changes only this copy */
  for (const neap_handle *handle; (handle = np_handle_pop(&queue));) {
    size_t offset;
    uint32_t rank;
    if (np_decode(&walk->space->decoder, NP_GET(handle->word), &offset) &&
        np_roll_find(walk->graph->roll, offset, &rank)) {
      np_put_bytes(&walk->roots[NP_GROUP_FINALIZER_QUEUE], &offset, sizeof offset);
      walk->graph->positions[rank] |= QUEUED;
    }
  }
  np_unlock(&finalizers->lock);
}

static void follow_handle(neap_visitor *visitor, size_t offset) {
  walker *walk = (walker *)visitor;
  uint32_t rank;
  if (np_roll_find(walk->graph->roll, offset, &rank) && walk->graph->positions[rank] & QUEUED)
    walk->graph->positions[rank] &= ~(uint32_t)QUEUED;
  else
    follow_member(visitor, offset);
}

static void record_roots(walker *walk) {
  begin_group(walk, NP_GROUP_ALL);
  for (np_group group = 0; group < NP_GROUP_ALL; group++)
    put_edge(walk, NP_RECORD_MEMBER, group, rank_of_group(walk, group));
  copy_finalizer_queue(walk);
  walk->visitor.found = follow_handle;
  for (np_group group = 0; group < NP_GROUP_UNATTRIBUTED; group++) {
    begin_group(walk, group);
    const size_t *offsets = (const void *)walk->roots[group].bytes;
    for (size_t i = 0; i < walk->roots[group].size / sizeof *offsets; i++)
      follow_member(&walk->visitor, offsets[i]);
    if (group == NP_GROUP_HANDLES)
      np_handles_visit(walk->graph->heap, 0, &walk->visitor);
  }
  walk->visitor.found = follow_member;
}

static void record_if_orphan(void *context, size_t offset, uint32_t rank) {
  walker *walk = context;
  if (walk->graph->positions[rank] != 0)
    return;
  walk->orphan = rank;
  walk->graph->positions[rank] = ORPHAN;
  reach(walk, offset, rank);
  record_pending(walk);
}

static void record_everything(walker *walk) {
  np_graph *graph = walk->graph;
  record_roots(walk);
  record_pending(walk);
  np_roll_each(graph->roll, walk->space, record_if_orphan, walk);
  begin_group(walk, NP_GROUP_UNATTRIBUTED);
  for (uint32_t rank = 0; rank < graph->roll->count; rank++)
    if (graph->positions[rank] & ORPHAN) {
      graph->positions[rank] &= ~(uint32_t)ORPHAN;
      put_edge(walk, NP_RECORD_MEMBER, walk->members++, rank);
    }
}

/* Without barriers, slots may be read and trace callbacks run only with the world stopped. */
static void record_stopped(const np_stopped_world *stopped, void *context) {
  walker *walk = context;
  walk->holds++;
  call_the_roll(stopped, walk);
  record_everything(walk);
  walk->holds--;
}

static int finish_with(np_buffer *buffer, int result) {
  result = result ? result : buffer->error;
  np_buffer_free(buffer);
  return result;
}

static size_t bytes_for_each_node(const np_graph *graph, size_t size) {
  return (graph->roll->count + NP_GROUPS) * size;
}

int np_graph_record(np_graph *graph) {
  neap_heap *heap = graph->heap;
  graph->positions = np_map(bytes_for_each_node(graph, sizeof *graph->positions));
  walker walk = {.visitor.decoder = &heap->space.decoder,
                 .graph = graph,
                 .space = &heap->space,
                 .pending = np_map(bytes_for_each_node(graph, sizeof(size_t))),
                 .orphan = UINT32_MAX};
  int result = graph->positions && walk.pending ? 0 : ENOMEM;
  if (result == 0) {
    np_mutex_init(&walk.roots_lock);
    list_keyed_values(&walk);
    np_world_pause(heap, &(np_pause){"snapshot", heap->no_barriers ? record_stopped : call_the_roll,
                                     NULL, &walk, false});
    while (np_roster_serve_next(heap, NP_OWING_ROLL_CALL))
      continue;
    if (!heap->no_barriers)
      record_everything(&walk);
    np_lock_world(&heap->world);
    heap->world.is_being_walked = false;
    np_unlock_world(&heap->world);
    np_buffer_drain(&walk.records, graph->scratch);
  }
  np_unmap(walk.pending, bytes_for_each_node(graph, sizeof(size_t)));
  for (np_group group = 0; group < NP_GROUP_UNATTRIBUTED; group++)
    result = finish_with(&walk.roots[group], result);
  return finish_with(&walk.records, finish_with(&walk.keyed_values, result));
}

int np_graph_replay(const np_graph *graph,
                    int (*visit)(void *context, const np_record *records, size_t count),
                    void *context) {
  np_record *records = malloc(REPLAYED_AT_ONCE * sizeof *records);
  int result = records ? 0 : ENOMEM;
  uint64_t total = graph->node_count + graph->edge_count;
  for (uint64_t done = 0; result == 0 && done < total; done += REPLAYED_AT_ONCE) {
    size_t count = np_min(total - done, REPLAYED_AT_ONCE);
    result =
        np_file_read_at(graph->scratch, records, count * sizeof *records, done * sizeof *records);
    if (result == 0)
      result = visit(context, records, count);
  }
  free(records);
  return result;
}

void np_graph_free(np_graph *graph) {
  np_unmap(graph->positions, bytes_for_each_node(graph, sizeof *graph->positions));
}
