/* A balanced search tree that is never changed: an update copies the path to its key. Freeing by
 * hand needs no counts here, since only the latest version is kept. The size is the number of
 * nodes.
 */
#include "audit/bench/workloads/programs.h"

typedef struct node {
  struct node *child[2];
  uint64_t key, value;
} node;

enum { UPDATES_PER_NODE = 4, STEPS_PER_UPDATE = 8 * STEPS_PER_CACHE_MISS };

static gc_type node_type;

static void prepare(void) {
  node_type = gc_register("node", sizeof(node), GC_SLOT(node, child[0]) | GC_SLOT(node, child[1]));
}

static node *node_new(gc_thread *gc, node contents) {
  node *fresh = gc_alloc(gc, node_type);
  *fresh = contents;
  return fresh;
}

static node *build(bench_thread *thread, size_t first, size_t end) {
  if (first == end)
    return NULL;
  size_t middle = first + (end - first) / 2;
  bench_steps(thread, 1);
  node *smaller = build(thread, first, middle);
  node *larger = build(thread, middle + 1, end);
  return node_new(thread->gc, (node){{smaller, larger}, middle, 0});
}

static node *increment(gc_thread *gc, node *old, uint64_t key) {
  if (!old)
    result_fail("wrong result: a key was lost");
  node copy = *old;
  if (key == copy.key)
    copy.value++;
  else
    copy.child[key > copy.key] = increment(gc, copy.child[key > copy.key], key);
  gc_free(old);
  return node_new(gc, copy);
}

static uint64_t weigh(bench_thread *thread, const node *tree) {
  if (!tree)
    return 0;
  gc_poll(thread->gc);
  return tree->key * tree->value + weigh(thread, tree->child[0]) + weigh(thread, tree->child[1]);
}

static void run(bench_thread *thread) {
  size_t count = bench_share(thread, thread->request->size);
  thread->peak_live_bytes = count * sizeof(node);
  node *root = build(thread, 0, count);
  for (size_t i = 0; i < count * UPDATES_PER_NODE; i++) {
    size_t key = bench_below(thread, count);
    root = increment(thread->gc, root, key);
    thread->checksum += key;
    bench_steps(thread, STEPS_PER_UPDATE);
  }
  bench_stop(thread);
  bench_check(weigh(thread, root) == thread->checksum, "an update was lost");
}

const bench_program persistent_program = {.name = "persistent", .prepare = prepare, .run = run};
