/* Threads that never attach, as a profiler's would, and the subscribers. */
#include "runtime/heap/block.h"
#include "tsan/stress/stress.h"

#include <string.h>

enum { SMALLEST_PADDED = 256 * 1024 };

typedef struct {
  const char *address;
  neap_cell cell;
  uint64_t linger_us;
} inspection;

/* An array that has a span to itself can grow in place. */
static bool may_have_size(const neap_cell *first, size_t size) {
  bool is_alone = first->size > NP_BLOCK_SIZE / 2 && word_of(first->start) % NP_BLOCK_SIZE == 0;
  return is_alone ? size >= first->size : size == first->size;
}

static void expect_same_cell(const neap_cell *cell, void *data) {
  const neap_cell *first = data;
  EXPECT(cell->start == first->start && may_have_size(first, cell->size) &&
             strcmp(cell->type_name, first->type_name) == 0,
         "the block of the %s of %zu bytes at %p was retyped under a reader: it is now a %s of %zu "
         "at %p",
         first->type_name, first->size, first->start, cell->type_name, cell->size, cell->start);
}

/* The slack at the end of a span counts as part of its last cell. A long object that ends with a
 * block is padded with another. */
static bool covers(const neap_cell *cell, const void *address) {
  uint64_t end = word_of(cell->start) + cell->size;
  uint64_t slack = -end % NP_BLOCK_SIZE;
  if (slack == 0 && cell->size >= SMALLEST_PADDED)
    slack = NP_BLOCK_SIZE;
  return word_of(address) - word_of(cell->start) < cell->size + (slack < cell->size ? slack : 0);
}

/* The cell's contents are its owner's, and reading them would be our race. */
static void look(const neap_cell *cell, void *data) {
  inspection *asked = data;
  asked->cell = *cell;
  EXPECT(covers(cell, asked->address) && cell->size % 16 == 0 && strlen(cell->type_name) > 0,
         "inspecting %p gave %zu bytes at %p", (const void *)asked->address, cell->size,
         cell->start);
  if (asked->linger_us)
    nap(asked->linger_us);
  neap_inspect(run.heap, asked->address, expect_same_cell, &asked->cell);
}

static void read_statistics(neap_stats *last) {
  neap_stats now;
  neap_stats_read(run.heap, &now);
  EXPECT(now.eden_collections >= last->eden_collections &&
             now.full_collections >= last->full_collections &&
             now.allocated_bytes >= last->allocated_bytes && now.freed_bytes >= last->freed_bytes &&
             now.released_bytes >= last->released_bytes &&
             now.retired_blocks >= last->retired_blocks && now.pause_count >= last->pause_count,
         "a running total went down");
  /* A level that went below zero shows as a huge one. */
  EXPECT((now.live_bytes | now.committed_bytes | now.external_bytes | now.pooled_bytes |
          now.retained_bytes | now.unswept_bytes) < UINT64_C(1) << 48,
         "a level went below zero");
  uint64_t median = neap_pause_percentile(run.heap, 50);
  neap_stats_read(run.heap, last);
  EXPECT(median <= last->pause_max_ns, "the median pause is longer than the longest");
}

/* The plain counter lets TSan see a call that overlaps another, or follows unsubscribing. */
static void count_event(const neap_event *event, void *count) {
  EXPECT(event->start_ns <= event->end_ns && event->detail && event->thread > 0,
         "an event of kind %d is malformed", (int)event->kind);
  ++*(uint64_t *)count;
}

static void listen_briefly(uint64_t microseconds) {
  uint64_t count = 0;
  EXPECT(neap_subscribe(run.heap, count_event, &count), "cannot subscribe");
  nap(microseconds);
  neap_unsubscribe(run.heap, count_event, &count);
  BUMP(run.events_heard, count);
}

void *monitor(void *seed) {
  uint64_t random = scramble(word_of(seed));
  neap_stats stats = {0};
  while (!PEEK(run.stopping)) {
    for (size_t i = 0; i < 32; i++) {
      uint64_t sighting = one_in(&random, 4)
                              ? PEEK(run.growing_end)
                              : PEEK(run.sightings[random_below(&random, SIGHTINGS)]);
      inspection asked = {.address = pointer_of(sighting + random_below(&random, 1 << 17)),
                          .linger_us = one_in(&random, 100) ? random_below(&random, 1000) : 0};
      neap_inspect(run.heap, asked.address, look, &asked);
    }
    read_statistics(&stats);
    if (PEEK(run.may_collect) && one_in(&random, 500))
      neap_memory_pressure(run.heap);
    if (PEEK(run.may_collect) && one_in(&random, 20))
      reconfigure(&random);
    if (run.settings.subscribe)
      listen_briefly(1000);
    else
      nap(1000);
  }
  return NULL;
}

/* Cycles are numbered as they start, so one that ends after a later one had that one inside it. */
void hear_cycles(const neap_event *event, void *data) {
  (void)data;
  static uint64_t latest;
  if (event->kind != NEAP_EVENT_CYCLE)
    return;
  BUMP(run.cycles_heard, 1);
  if (event->cycle > latest) {
    latest = event->cycle;
    return;
  }
  EXPECT(event->collection != NEAP_EDEN, "a cycle ran inside an eden collection");
  BUMP(run.nested_edens, latest - event->cycle);
}
