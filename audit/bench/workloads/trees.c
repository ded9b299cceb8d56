/* Two programs made of complete binary trees: the classic benchmark, and churn beside a big heap.
 */
#include "audit/bench/workloads/programs.h"

#include <stdatomic.h>

typedef struct node {
  struct node *left, *right;
} node;

/* Trees up to this depth are handled in one go, without accounting for steps. */
enum { SMALL_DEPTH = 7 };

static gc_type node_type;

/* How many trees are alive at once depends on how the threads are scheduled, so it is measured. The
 * unit is a subtree of 64 KiB, which counts from when it is complete until its consumption begins.
 * So the count is never too high, and changes too seldom to slow the threads. */
enum { COUNTED_DEPTH = 11 };
static struct {
  _Alignas(64) atomic_size_t now; /* a cache line apart from node_type */
  atomic_size_t most;
} live_subtrees;

static void count_live_subtree(void) {
  size_t now = atomic_fetch_add(&live_subtrees.now, 1) + 1;
  size_t most = atomic_load(&live_subtrees.most);
  while (most < now && !atomic_compare_exchange_weak(&live_subtrees.most, &most, now))
    continue;
}

static void prepare(void) {
  node_type = gc_register("node", sizeof(node), GC_SLOT(node, left) | GC_SLOT(node, right));
}

static size_t nodes_at(unsigned depth) {
  return ((size_t)2 << depth) - 1;
}

static inline node *join(gc_thread *gc, node *left, node *right) {
  node *parent = gc_alloc(gc, node_type);
  *parent = (node){left, right};
  return parent;
}

static node *build_small(gc_thread *gc, unsigned depth) {
  if (depth == 0)
    return join(gc, NULL, NULL);
  node *left = build_small(gc, depth - 1);
  return join(gc, left, build_small(gc, depth - 1));
}

static node *build(bench_thread *thread, unsigned depth) {
  if (depth <= SMALL_DEPTH) {
    bench_steps(thread, nodes_at(depth));
    return build_small(thread->gc, depth);
  }
  node *left = build(thread, depth - 1);
  node *tree = join(thread->gc, left, build(thread, depth - 1));
  if (depth == COUNTED_DEPTH)
    count_live_subtree();
  return tree;
}

/* Counts and frees in one walk, which is the least that freeing by hand can cost. */
static size_t consume_small(node *tree) {
  size_t count = tree->left ? 1 + consume_small(tree->left) + consume_small(tree->right) : 1;
  gc_free(tree);
  return count;
}

static void consume(bench_thread *thread, node *tree, unsigned depth) {
  if (depth <= SMALL_DEPTH) {
    bench_check(consume_small(tree) == nodes_at(depth), "a tree has the wrong number of nodes");
    thread->checksum += nodes_at(depth);
    bench_steps(thread, nodes_at(depth));
    return;
  }
  if (depth == COUNTED_DEPTH)
    atomic_fetch_sub(&live_subtrees.now, 1);
  bench_check(tree->left && tree->right, "a tree lost a branch");
  consume(thread, tree->left, depth - 1);
  consume(thread, tree->right, depth - 1);
  gc_free(tree);
}

/* Not inlined, so that the caller's frame keeps no stale pointer to the tree. */
__attribute__((noinline)) static void build_and_consume(bench_thread *thread, unsigned depth) {
  consume(thread, build(thread, depth), depth);
}

/* The size is the number of leaves of the long-lived tree. Threads share the short-lived ones. */
static void run_trees(bench_thread *thread) {
  enum { MIN_DEPTH = 4 };
  unsigned max_depth = MIN_DEPTH;
  while ((double)((size_t)2 << max_depth) <= thread->request->size)
    max_depth++;

  node *long_lived = NULL;
  if (thread->index == 0) {
    build_and_consume(thread, max_depth + 1);
    long_lived = build(thread, max_depth);
  }
  for (unsigned depth = MIN_DEPTH; depth <= max_depth; depth += 2) {
    size_t count = (size_t)1 << (max_depth - depth + MIN_DEPTH);
    for (size_t i = thread->index; i < count; i += thread->request->threads)
      build_and_consume(thread, depth);
  }
  if (long_lived)
    consume(thread, long_lived, max_depth);
  bench_stop(thread);
  if (thread->index == 0) {
    size_t counted = atomic_load(&live_subtrees.most) * nodes_at(COUNTED_DEPTH);
    size_t first_tree = nodes_at(max_depth + 1);
    thread->peak_live_bytes = (counted > first_tree ? counted : first_tree) * sizeof(node);
  }
}

/* The size is the live data in bytes. So much of it is replaced that a collector that lets the heap
 * grow by half must mark it all at least once more. */
static void run_bigheap(bench_thread *thread) {
  enum { DEPTH = 7, TEMPORARIES_PER_REPLACEMENT = 7 };
  const bench_request *request = thread->request;
  size_t tree_bytes = nodes_at(DEPTH) * sizeof(node) + sizeof(node *);
  size_t count = bench_share(thread, request->size / (double)tree_bytes);
  double replaced_bytes = 0.6 * request->size + 200e6 * request->scale;
  thread->peak_live_bytes = count * tree_bytes;

  node **forest = gc_alloc_slots(thread->gc, count);
  for (size_t i = 0; i < count; i++)
    gc_store(thread->gc, &forest[i], build(thread, DEPTH));
  for (size_t left = bench_share(thread, replaced_bytes / (double)tree_bytes); left; left--) {
    for (unsigned i = 0; i < TEMPORARIES_PER_REPLACEMENT; i++)
      build_and_consume(thread, DEPTH);
    size_t victim = bench_below(thread, count);
    consume(thread, forest[victim], DEPTH);
    gc_store(thread->gc, &forest[victim], build(thread, DEPTH));
  }
  bench_stop(thread);
  for (size_t i = 0; i < count; i++)
    consume(thread, forest[i], DEPTH);
  gc_keep(forest);
}

const bench_program trees_program = {.name = "trees", .prepare = prepare, .run = run_trees};
const bench_program bigheap_program = {.name = "bigheap", .prepare = prepare, .run = run_bigheap};
