/* Marking work that fits in no chunk keeps exactly what it would have kept in one. */
#include "collector/collector.h"
#include "collector/rescan.h"
#include "tests/support/fixture.h"
#include "tests/support/process.h"
#include "tsan/support/random.h"

#include <sys/mman.h>
#include <unistd.h>

#define TINY "mark-stack-limit=1"

enum { COUNT = 20000, GARBAGE_BETWEEN = 3 };

static void *many_roots[COUNT];

static void visit_many_roots(neap_visitor *visitor, void *data) {
  (void)data;
  neap_visit(visitor, many_roots, COUNT);
}

static void add_many_roots(fixture *f) {
  for (size_t i = 0; i < COUNT; i++)
    many_roots[i] = NULL;
  assert_true(neap_roots_add(f->mutator, visit_many_roots, NULL));
}

static node *node_among_garbage(fixture *f, uint64_t id) {
  assert_true(make_garbage(f->mutator, f->node_type, GARBAGE_BETWEEN));
  return new_node(f, id);
}

static void roots_in_a_value_stack_keep_no_neighbour(void **state) {
  fixture *f = *state;
  neap_stack *stack = neap_stack_new(f->mutator, COUNT);
  neap_stack_resume(f->mutator, stack);
  collect(f, NEAP_FULL);
  uint64_t before = stats_of(f).live_bytes;
  for (size_t id = 0; id < COUNT; id++) {
    uint64_t word = (uintptr_t)node_among_garbage(f, id);
    *stack->top++ = word;
  }
  collect(f, NEAP_EDEN);
  assert_int_equal(stats_of(f).live_bytes, before + COUNT * sizeof(node));
  stack->top -= COUNT / 2;
  collect(f, NEAP_FULL);
  assert_int_equal(stats_of(f).live_bytes, before + COUNT / 2 * sizeof(node));
}

static void roots_in_a_native_stack_keep_no_neighbour(void **state) {
  fixture *f = *state;
  enum { STALE_WORDS = 64 };
  node *volatile locals[COUNT] = {0};
  for (size_t id = 0; id < COUNT; id++)
    locals[id] = node_among_garbage(f, id);
  collect_both(f);
  assert_in_range(stats_of(f).live_bytes / sizeof(node), COUNT, COUNT + STALE_WORDS);
  for (size_t id = 0; id < COUNT; id++)
    assert_true(node_is(locals[id], id));
}

/* Arrays of every length, ephemerons and nodes, of which each refers to earlier ones. */
static void *random_object(fixture *f, void **earlier, size_t count, uint64_t *random) {
  if (count % 4 == 1)
    return neap_ephemeron_new(f->mutator, earlier[random_below(random, count)], earlier[count - 1]);
  if (count % 16 != 2)
    return new_node(f, count);
  size_t length = 1 + random_below(random, count % 1024 == 2 ? 20000 : 200);
  void **slots = f->roots[0] = new_vector(f, length);
  for (size_t i = 0; i < length; i++)
    neap_store(f->mutator, &slots[i],
               i % 64 == 63 ? earlier[random_below(random, count)] : new_node(f, i));
  return slots;
}

static uint64_t live_bytes_of_a_random_graph(const char *options) {
  fixture *f = fixture_open(options);
  add_many_roots(f);
  uint64_t random = 12;
  for (size_t i = 0; i < COUNT; i++)
    many_roots[i] = random_object(f, many_roots, i, &random);
  for (size_t i = 0; i < COUNT; i++) {
    char *object = many_roots[i];
    size_t inside = i % 3 == 0 ? 0 : random_below(&random, cell_size_at(f, object));
    many_roots[i] = random_below(&random, 3) == 0 ? object + inside : NULL;
  }
  collect(f, NEAP_FULL);
  uint64_t live = stats_of(f).live_bytes;
  fixture_close(f);
  return live;
}

static void as_much_survives_with_a_tiny_mark_stack_as_with_a_large_one(void **state) {
  (void)state;
  uint64_t live = live_bytes_of_a_random_graph("");
  assert_at_least(live, COUNT / 4 * sizeof(node));
  assert_int_equal(live_bytes_of_a_random_graph(TINY ",markers=4"), live);
  assert_int_equal(live_bytes_of_a_random_graph(TINY ",concurrent=off,verify=on"), live);
}

static void many_roots_do_not_fill_a_limited_heap(void **state) {
  fixture *f = *state;
  add_many_roots(f);
  for (size_t id = 0; id < COUNT; id++) {
    assert_true(make_garbage(f->mutator, f->node_type, 63));
    many_roots[id] = new_node(f, id);
  }
  for (size_t id = 0; id < COUNT; id++)
    assert_true(node_is(many_roots[id], id));
}

/* Plays the collector between cycles. Returns the steps that notes at every `spacing` bytes cost.
 */
static size_t steps_to_rescan(fixture *f, const char *array, size_t from, size_t spacing) {
  np_space *space = &f->heap->space;
  np_mark_queue *queue = &f->heap->collector->queues[NP_FULL];
  size_t start = np_offset_of(space, array);
  size_t bytes = cell_size_at(f, array);
  for (size_t at = from; at < bytes; at += spacing)
    np_mark_queue_overflow(queue, np_piece_of(start + at, NP_WHOLE_REACH));
  for (size_t at = 0; at < bytes; at += NP_BLOCK_SIZE)
    space->condemned[NP_FULL][np_block_of(start + at)] = at ? NP_CONDEMNED_TAIL : NP_CONDEMNED;
  np_marker marker;
  assert_true(np_marker_join(&marker, queue, false));
  size_t steps = 0;
  for (; np_rescan(&marker); steps++)
    assert_int_equal(marker.depth, 0);
  np_marker_leave(&marker);
  for (size_t at = 0; at < bytes; at += NP_BLOCK_SIZE)
    space->condemned[NP_FULL][np_block_of(start + at)] = NP_NOT_CONDEMNED;
  return steps;
}

static void an_array_is_rescanned_in_steps_once_and_only_from_its_first_note(void **state) {
  fixture *f = *state;
  const size_t bytes = 8 * MIB;
  const char *array = f->roots[0] = new_vector(f, bytes / 8);
  collect(f, NEAP_FULL);
  size_t whole = steps_to_rescan(f, array, 0, 2 * bytes);
  assert_at_least(whole, 32);
  assert_at_most(steps_to_rescan(f, array, bytes / 4 * 3, bytes), whole / 2);
  assert_at_most(steps_to_rescan(f, array, 0, 4 * KIB), 2 * whole);
}

static size_t resident_bytes_in(void *start, size_t bytes) {
  size_t page = (size_t)getpagesize();
  size_t resident = 0;
  for (size_t at = 0; at < bytes; at += page) {
    unsigned char flags = 0;
    assert_int_equal(mincore((char *)start + at, page, &flags), 0);
    resident += (flags & 1) * page;
  }
  return resident;
}

static void notes_are_released_by_the_next_full_collection(void **state) {
  fixture *f = *state;
  skip_if_instrumented();
  add_many_roots(f);
  for (size_t id = 0; id < COUNT; id++)
    many_roots[id] = new_node(f, id);
  void *notes = (void *)f->heap->space.overflow_notes;
  collect(f, NEAP_EDEN);
  assert_at_least(resident_bytes_in(notes, 64 * KIB), 1);
  collect(f, NEAP_FULL);
  assert_int_equal(resident_bytes_in(notes, 64 * KIB), 0);
}

static void chunks_keep_their_pages_only_while_they_are_needed(void **state) {
  fixture *f = *state;
  skip_if_instrumented();
  const size_t bytes = 2 * MIB;
  neap_stack *stack = neap_stack_new(f->mutator, bytes / 8);
  neap_stack_resume(f->mutator, stack);
  uint64_t word = (uintptr_t)new_node(f, 0);
  for (size_t i = 0; i < bytes / 8; i++)
    *stack->top++ = word;
  collect(f, NEAP_FULL);
  assert_int_equal(resident_bytes_in(f->heap->space.work_arena, bytes), bytes);
  stack->top -= bytes / 8;
  collect(f, NEAP_FULL);
  assert_at_most(resident_bytes_in(f->heap->space.work_arena, bytes), 128 * KIB);
  collect(f, NEAP_REDUCE);
  assert_int_equal(resident_bytes_in(f->heap->space.work_arena, bytes), 0);
}

/* As a mutator's logs do while nobody else marks. The queue is one that no cycle uses. */
static void scraps_of_work_share_chunks(void **state) {
  fixture *f = *state;
  enum { CHUNKS = 4, SCRAPS = CHUNKS * NP_CHUNK_ENTRIES };
  np_chunks *chunks = &f->heap->collector->chunks;
  static np_mark_queue queue;
  np_mark_queue_init(&queue, f->heap, chunks, NP_FULL);
  for (size_t i = 0; i < SCRAPS; i++) {
    np_marker marker;
    assert_true(np_marker_join(&marker, &queue, false));
    np_marker_push(&marker, np_entry_of(i, NP_ENTRY_RAW));
    np_marker_leave(&marker);
  }
  assert_at_most(chunks->carved, CHUNKS + 1);
  size_t sum = 0;
  for (const np_chunk *chunk; (chunk = np_shelves_take(&queue.shelves, NP_COMMON_SHELF));)
    for (size_t i = 0; i < chunk->count; i++)
      sum += np_entry_offset(chunk->entries[i]) + 1;
  assert_int_equal(sum, (size_t)SCRAPS * (SCRAPS + 1) / 2);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(roots_in_a_value_stack_keep_no_neighbour, TINY),
      SCANNED(roots_in_a_native_stack_keep_no_neighbour, TINY),
      cmocka_unit_test(as_much_survives_with_a_tiny_mark_stack_as_with_a_large_one),
      BOTH_WAYS(many_roots_do_not_fill_a_limited_heap, TINY ",heap-limit=16M"),
      WITH(an_array_is_rescanned_in_steps_once_and_only_from_its_first_note, "concurrent=off"),
      WITH(notes_are_released_by_the_next_full_collection, TINY ",concurrent=off"),
      WITH(chunks_keep_their_pages_only_while_they_are_needed, "concurrent=off"),
      WITH(scraps_of_work_share_chunks, "concurrent=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
