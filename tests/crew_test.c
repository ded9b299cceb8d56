/* How markers divide work: their shelves, and the passes over the blocks. */
#include "collector/collector.h"
#include "collector/condemn.h"
#include "collector/marker.h"
#include "collector/schedule.h"
#include "tests/support/waiting.h"
#include "tsan/support/random.h"

#include <stdlib.h>

static void shelve(np_shelves *shelves, size_t shelf, np_chunk *chunk, np_shelving expected) {
  chunk->count = NP_CHUNK_ENTRIES;
  assert_int_equal(np_shelves_put(shelves, shelf, chunk), expected);
}

static void a_marker_steals_only_when_its_own_shelf_is_empty(void **state) {
  (void)state;
  static np_shelves shelves;
  static np_chunk chunks[3];
  np_shelves_init(&shelves);
  shelve(&shelves, 5, &chunks[0], NP_SHELVED_FIRST);
  shelve(&shelves, 5, &chunks[1], NP_SHELVED);
  shelve(&shelves, 2, &chunks[2], NP_SHELVED);
  assert_ptr_equal(np_shelves_take(&shelves, 5), &chunks[1]);
  assert_ptr_equal(np_shelves_take(&shelves, 5), &chunks[0]);
  assert_ptr_equal(np_shelves_take(&shelves, 5), &chunks[2]);
  assert_null(np_shelves_take(&shelves, 5));
}

static node *scattered_tree(fixture *f, size_t count) {
  uint64_t random = 3;
  node **all = f->roots[0] = new_vector(f, count);
  for (size_t i = 0; i < count; i++) {
    size_t other = random_below(&random, i + 1);
    neap_store(f->mutator, &all[i], all[other]);
    neap_store(f->mutator, &all[other], new_node(f, i));
  }
  for (size_t i = 1; i < count; i++)
    neap_store(f->mutator,
               i % 2 ? (void *)&all[(i - 1) / 2]->next : (void *)&all[(i - 1) / 2]->other, all[i]);
  return f->roots[0] = all[0];
}

/* One thread plays all the markers, slice for slice, on a queue that no cycle uses. */
static void markers_that_take_turns_get_even_parts_and_seldom_lock(void **state) {
  fixture *f = *state;
  enum { NODES = 1 << 20, MARKERS = 12, SLICE = 32 * 1024 };
  node *root = scattered_tree(f, NODES);
  collect(f, NEAP_FULL);
  np_condemn(f->heap, NP_FULL, &(np_block_list){0});
  static np_mark_queue queue;
  static np_marker markers[MARKERS];
  np_chunks *chunks = &f->heap->collector->chunks;
  np_mark_queue_init(&queue, f->heap, chunks, NP_FULL);
  uint64_t pool_lockings = chunks->lockings;
  for (size_t i = 0; i < MARKERS; i++) {
    assert_true(np_marker_join(&markers[i], &queue, false));
    markers[i].shelf = i + 1;
  }
  np_marker_push(markers, np_entry_of(np_offset_of(&f->heap->space, root), NP_ENTRY_RAW));
  for (size_t busy = 1; busy > 0;) {
    busy = 0;
    for (size_t i = 0; i < MARKERS; i++)
      busy += np_marker_work(&markers[i], SLICE);
  }
  for (size_t i = 0; i < MARKERS; i++)
    np_marker_leave(&markers[i]);
  assert_int_equal(queue.marked_bytes, NODES * sizeof(node));
  for (size_t i = 1; i < MARKERS; i++)
    assert_in_range(markers[i].cost, markers[0].cost / 4 * 3, markers[0].cost / 4 * 5);
  assert_at_most(queue.shelves.lockings, NODES / 200);
  assert_at_most(queue.lockings + chunks->lockings - pool_lockings, NODES / 1000);
}

enum { MEMBERS = 5 };

typedef struct {
  pthread_t leader;
  _Atomic size_t by_leader, by_members;
  _Atomic uint8_t *visits;
} census;

/* The members stay in their first stretches, and the leader once it has called them, until all have
 * come. */
static uint64_t count_visits(neap_heap *heap, np_stretch stretch, void *context) {
  census *seen = context;
  bool leads = pthread_equal(seen->leader, pthread_self());
  size_t turn = ++*(leads ? &seen->by_leader : &seen->by_members);
  while ((!leads || turn > MEMBERS + 1) && seen->by_members < MEMBERS)
    np_yield();
  for (np_block_index index = stretch.first; index < stretch.end; index++)
    seen->visits[index]++;
  return heap->space.condemned[NP_FULL][stretch.first] == NP_CONDEMNED;
}

static void every_member_helps_with_a_pass_and_no_span_is_cut(void **state) {
  fixture *f = *state;
  enum { SPANS = 20, SPAN_BLOCKS = 300 };
  void **spans = f->roots[0] = new_vector(f, SPANS);
  for (size_t i = 0; i < SPANS; i++)
    neap_store(f->mutator, &spans[i], new_vector(f, SPAN_BLOCKS * NP_BLOCK_SIZE / 8));
  collect(f, NEAP_FULL);
  np_take_turn(f->heap);
  np_condemn(f->heap, NP_FULL, &(np_block_list){0});
  const uint8_t *condemned = f->heap->space.condemned[NP_FULL];
  census seen = {.leader = pthread_self(), .visits = calloc(f->heap->space.block_count, 1)};
  uint64_t begun_at_heads =
      np_crew_pass(f->heap, (np_pass){.visit = count_visits, .context = &seen, .flags = condemned});
  assert_int_equal(begun_at_heads, seen.by_leader + seen.by_members);
  assert_true(seen.by_members >= MEMBERS);
  for (np_block_index index = 1; index < f->heap->high_water; index++)
    assert_in_range(seen.visits[index], condemned[index] != NP_NOT_CONDEMNED, 1);
  free((void *)seen.visits);
  np_end_turn(f->heap);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_marker_steals_only_when_its_own_shelf_is_empty),
      WITH(markers_that_take_turns_get_even_parts_and_seldom_lock, "concurrent=off"),
      WITH(every_member_helps_with_a_pass_and_no_span_is_cut, "markers=6,reducer=off"),
  };
  return RUN_SUITE(tests, argc, argv);
}
