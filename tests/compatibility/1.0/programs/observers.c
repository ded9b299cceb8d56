/* Statistics, events, inspection and snapshots. It leaves trace.json, with each kind of span that
 * can be brought about at will. */
#include "tests/compatibility/1.0/programs/common.h"

#include <errno.h>
#include <sched.h>
#include <unistd.h>

enum { KINDS = NEAP_EVENT_RELEASE + 1, BUFFER_BYTES = 8192, BUFFERS = 16 };

typedef struct {
  uint64_t count[KINDS], bytes[KINDS];
  neap_event cycles[3]; /* the first of each neap_collection */
  int32_t stalled_thread;
} tally;

static void observe(const neap_event *event, void *data) {
  tally *seen = data;
  if (event->kind >= (neap_event_kind)KINDS)
    return;
  CHECK(event->start_ns > 0 && event->start_ns <= event->end_ns && strlen(event->detail) < 100);
  seen->count[event->kind]++;
  seen->bytes[event->kind] += event->bytes;
  if (event->kind == NEAP_EVENT_STALL)
    seen->stalled_thread = event->thread;
  if (event->kind == NEAP_EVENT_CYCLE) {
    CHECK(event->collection <= NEAP_REDUCE);
    if (seen->cycles[event->collection].cycle == 0)
      seen->cycles[event->collection] = *event;
  }
}

static void free_external(void *object, void *heap) {
  (void)object;
  neap_external_remove(heap, 100);
}

static void events_and_statistics(void) {
  host h = host_open((neap_config){.options = "trace=trace.json,reducer=off,heap-limit=64M",
                                   .precise_stacks = true});
  tally seen = {0};
  CHECK(neap_subscribe(h.heap, observe, &seen));
  const neap_type *buffer = type_of(h.heap, (neap_type_info){.name = "buffer",
                                                             .size = BUFFER_BYTES,
                                                             .destroy = free_external,
                                                             .data = h.heap});
  kept(&h, node_new(&h, 1));
  neap_external_add(h.me, 100 * BUFFERS + 5);
  for (int i = 0; i < BUFFERS; i++)
    CHECK(neap_alloc(h.me, buffer) != NULL);
  neap_collect(h.me, NEAP_EDEN);
  neap_collect(h.me, NEAP_FULL);
  neap_collect(h.me, NEAP_REDUCE);

  const uint64_t garbage = (uint64_t)BUFFERS * BUFFER_BYTES;
  neap_stats stats = stats_of(&h);
  CHECK(stats.eden_collections == 1 && stats.reducing_collections == 1);
  CHECK(stats.full_collections >= 2 && stats.allocated_bytes == garbage + 16);
  CHECK(stats.live_bytes == 16 && stats.promoted_bytes == 16 && stats.freed_bytes == garbage);
  CHECK(stats.external_bytes == 5 && stats.unswept_bytes == 0 && stats.limit_bytes == 64 * MIB);
  CHECK(stats.retired_blocks > 0 && stats.released_bytes >= garbage);
  CHECK(stats.committed_bytes > stats.pooled_bytes + stats.retained_bytes);
  CHECK(stats.pause_count >= 3 && stats.pause_total_ns > stats.pause_max_ns);
  CHECK(neap_pause_percentile(h.heap, 50) > 0 && neap_idle(h.me) == -1);

  tally unseen = {0};
  CHECK(neap_subscribe(h.heap, observe, &unseen));
  neap_unsubscribe(h.heap, observe, &unseen);
  neap_memory_pressure(h.heap);
  while ((stats = stats_of(&h)).reducing_collections < 2) {
    neap_safepoint(h.me); /* stopping here is a stall */
    sched_yield();
  }
  CHECK(stats.stall_count > 0 && stats.stall_total_ns >= stats.stall_max_ns);
  CHECK(unseen.count[NEAP_EVENT_PAUSE] == 0);
  host_close(&h);

  for (int kind = 0; kind < KINDS; kind++)
    CHECK(seen.count[kind] > 0 || kind == NEAP_EVENT_ASSIST);
  CHECK(seen.bytes[NEAP_EVENT_SWEEP] == garbage && seen.bytes[NEAP_EVENT_DESTRUCTORS] == garbage);
  CHECK(seen.bytes[NEAP_EVENT_RELEASE] >= garbage && seen.stalled_thread == getpid());
  const neap_event *eden = &seen.cycles[NEAP_EDEN];
  CHECK(eden->cycle == 1 && eden->before_bytes == garbage + 16 && eden->after_bytes == 16);
  CHECK(eden->pause_count > 0 && eden->pause_max_ns > 0);
  CHECK(eden->pause_total_ns >= eden->pause_max_ns);
  CHECK(seen.cycles[NEAP_FULL].cycle > 1);
  CHECK(seen.cycles[NEAP_REDUCE].cycle > seen.cycles[NEAP_FULL].cycle);
}

static void copy_cell(const neap_cell *cell, void *copy) {
  CHECK(strcmp(cell->type_name, "pair") == 0);
  *(neap_cell *)copy = *cell;
}

static void copy_entry(const neap_census_entry *entry, void *copy) {
  *(neap_census_entry *)copy = *entry;
}

static void inspection(void) {
  host h = host_open_exact();
  const neap_field fields[] = {{"first_field", 0}, {"second_field", 8}};
  const neap_type *type = type_of(
      h.heap,
      (neap_type_info){.name = "pair", .size = 32, .refs = 3, .fields = fields, .field_count = 2});
  void **pair = kept(&h, neap_alloc(h.me, type));
  neap_store(h.me, &pair[1], neap_alloc(h.me, type));

  neap_cell cell = {0};
  CHECK(neap_inspect(h.heap, &pair[3], copy_cell, &cell) && cell.start == pair && cell.size == 32);
  CHECK(!neap_inspect(h.heap, &cell, copy_cell, &cell));
  neap_census_entry entry = {0};
  CHECK(neap_census(h.me, copy_entry, &entry, NULL));
  CHECK(entry.type == type && entry.count == 2 && entry.bytes == 64);

  neap_error error;
  CHECK(!neap_snapshot_write(h.me, "absent/heap.heapsnapshot", &error) && error.code == ENOENT);
  CHECK(neap_snapshot_write(h.me, "heap.heapsnapshot", &error) && neap_snapshot_id(h.me, pair));
  CHECK(file_has("heap.heapsnapshot", "\"second_field\""));
  neap_snapshot_forget_ids(h.me);
  CHECK(neap_snapshot_id(h.me, pair) == 0);
  host_close(&h);
}

int main(void) {
  events_and_statistics();
  inspection();
}
