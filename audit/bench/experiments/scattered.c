/* Full collections of a binary tree whose nodes lie in random order. The size is their number. */
#include "audit/bench/clock.h"
#include "audit/bench/workloads/programs.h"
#include "collector/collector.h"

enum { COLLECTIONS = 5 };

typedef struct node {
  struct node *child[2];
  uint64_t padding[6];
} node;

__attribute__((noinline)) static node *build(bench_thread *thread, size_t count) {
  gc_thread *gc = thread->gc;
  gc_type type =
      gc_register("node", sizeof(node), GC_SLOT(node, child[0]) | GC_SLOT(node, child[1]));
  node **nodes = gc_alloc_slots(gc, count);
  for (size_t i = 0; i < count; i++) {
    size_t other = bench_below(thread, i + 1);
    gc_store(gc, &nodes[i], nodes[other]);
    gc_store(gc, &nodes[other], gc_alloc(gc, type));
  }
  for (size_t i = 1; i < count; i++) {
    gc_store(gc, &nodes[(i - 1) / 2]->child[i % 2], nodes[i]);
    gc_poll(gc);
  }
  for (size_t i = 1; i < count; i++) /* a stale word may keep the array */
    gc_store(gc, &nodes[i], NULL);
  return nodes[0];
}

/* The library's own counters, which only a cycle changes. */
typedef struct {
  uint64_t own_locks, shared_locks, stretches, members_stretches;
} tally;

static tally tally_of(const np_collector *collector) {
  const np_mark_queue *queue = &collector->queues[NP_FULL];
  return (tally){NP_GET(queue->shelves.lockings),
                 NP_GET(queue->lockings) + NP_GET(collector->chunks.lockings),
                 NP_GET(collector->crew.stretches), NP_GET(collector->crew.members_stretches)};
}

static void report_division(tally before, size_t objects) {
  const np_shelves *shelves = &gc_heap->collector->queues[NP_FULL].shelves;
  uint64_t total = 0;
  uint64_t most = 0;
  for (size_t i = 0; i < NP_SHELVES; i++) {
    total += NP_GET(shelves->all[i].cost);
    most = np_max(most, NP_GET(shelves->all[i].cost));
  }
  tally after = tally_of(gc_heap->collector);
  result_share("busiest_marker_share", most, total);
  result_share("helped_stretch_share", after.members_stretches - before.members_stretches,
               np_max(after.stretches - before.stretches, 1));
  result_metric("objects_per_shelf_lock", objects / (after.own_locks - before.own_locks + 1));
  result_metric("objects_per_shared_lock",
                objects / (after.shared_locks - before.shared_locks + 1));
}

static void run(bench_thread *thread) {
  size_t count = bench_share(thread, thread->request->size);
  node *root = build(thread, count);
  neap_collect(thread->gc, NEAP_FULL);
  tally before = tally_of(gc_heap->collector);
  uint64_t start_ns = now_ns();
  for (size_t i = 0; i < COLLECTIONS; i++)
    neap_collect(thread->gc, NEAP_FULL);
  result_real("item_ns", (double)(now_ns() - start_ns) / (double)(COLLECTIONS * count));
  bench_drop_operation(thread);
  report_division(before, COLLECTIONS * count);
  neap_stats stats;
  neap_stats_read(gc_heap, &stats);
  bench_check(stats.live_bytes >= count * sizeof(node), "a node was lost");
  gc_keep(root);
}

const bench_program scattered_program = {.name = "scattered", .run = run};
