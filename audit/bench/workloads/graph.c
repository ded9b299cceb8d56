/* Old vertices whose edges are rewritten at random, with little allocation: the barrier's worst
 * case. Only the rewriting is measured. The size is the number of vertices. */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

enum { EDGES = 4, LABEL_BYTES = 32, REWRITES_PER_LABEL = 32 };

typedef struct vertex {
  struct vertex *edges[EDGES];
  uint64_t *label;
  uint64_t id;
} vertex;

static gc_type vertex_type;

static void prepare(void) {
  vertex_type = gc_register("vertex", sizeof(vertex), ((1 << EDGES) - 1) | GC_SLOT(vertex, label));
}

static void rewrite(bench_thread *thread, vertex **vertices, size_t count) {
  gc_thread *gc = thread->gc;
  for (size_t i = 0; i < REWRITES_PER_LABEL; i++) {
    vertex *from = vertices[bench_below(thread, count)];
    gc_store(gc, &from->edges[i % EDGES], vertices[bench_below(thread, count)]);
  }
  size_t id = bench_below(thread, count);
  gc_free(vertices[id]->label);
  gc_store(gc, &vertices[id]->label, stamped_new(gc, LABEL_BYTES, id));
  bench_steps(thread, (size_t)REWRITES_PER_LABEL * STEPS_PER_CACHE_MISS / 2);
}

static void check(bench_thread *thread, vertex **vertices, size_t count) {
  for (size_t id = 0; id < count; id++) {
    stamped_check(vertices[id]->label, LABEL_BYTES, id);
    for (size_t i = 0; i < EDGES; i++) {
      const vertex *to = vertices[id]->edges[i];
      bench_check(to->id < count && vertices[to->id] == to, "an edge leads out of the graph");
      thread->checksum += bench_hash(id * EDGES + i) * to->id;
    }
    bench_steps(thread, (size_t)EDGES * STEPS_PER_CACHE_MISS);
  }
}

static void run(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  size_t count = bench_share(thread, thread->request->size);
  vertex **vertices = gc_alloc_slots(gc, count);
  thread->peak_live_bytes = count * (sizeof(vertex *) + sizeof(vertex) + LABEL_BYTES);
  for (size_t id = 0; id < count; id++) {
    uint64_t *label = stamped_new(gc, LABEL_BYTES, id);
    vertex *fresh = gc_alloc(gc, vertex_type);
    *fresh = (vertex){{fresh, fresh, fresh, fresh}, label, id};
    gc_store(gc, &vertices[id], fresh);
  }
  bench_restart(thread);
  for (size_t i = 0; i < count; i++)
    rewrite(thread, vertices, count);
  bench_stop(thread);
  check(thread, vertices, count);
  gc_keep(vertices);
}

const bench_program graph_program = {.name = "graph", .prepare = prepare, .run = run};
