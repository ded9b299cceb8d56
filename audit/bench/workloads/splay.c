/* A splay tree whose nodes carry payloads. Each change inserts a random key and removes the
 * one before it. The size is the number of nodes. */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

/* A small tree. The halves of a leaf are an array of numbers and a string. */
typedef struct {
  void *half[2];
} payload;

typedef struct node {
  struct node *child[2]; /* smaller keys, larger keys */
  payload *payload;
  uint64_t key;
} node;

enum {
  PAYLOAD_DEPTH = 2,
  PAYLOAD_LEAVES = 1 << PAYLOAD_DEPTH,
  NUMBERS_BYTES = 80,
  STRING_BYTES = 32,
  CHANGES_PER_NODE = 5,
  STEPS_PER_SPLAY = 16 * STEPS_PER_CACHE_MISS
};

static gc_type node_type, payload_type;

static void prepare(void) {
  node_type =
      gc_register("node", sizeof(node),
                  GC_SLOT(node, child[0]) | GC_SLOT(node, child[1]) | GC_SLOT(node, payload));
  payload_type = gc_register("payload", sizeof(payload),
                             GC_SLOT(payload, half[0]) | GC_SLOT(payload, half[1]));
}

static payload *payload_new(gc_thread *gc, unsigned depth, uint64_t key) {
  void *first =
      depth ? (void *)payload_new(gc, depth - 1, key) : stamped_new(gc, NUMBERS_BYTES, key);
  void *second =
      depth ? (void *)payload_new(gc, depth - 1, key) : stamped_new(gc, STRING_BYTES, key);
  payload *fresh = gc_alloc(gc, payload_type);
  *fresh = (payload){{first, second}};
  return fresh;
}

static void payload_consume(payload *old, unsigned depth, uint64_t key) {
  for (size_t i = 0; i < 2; i++)
    if (depth) {
      payload_consume(old->half[i], depth - 1, key);
    } else {
      stamped_check(old->half[i], i ? STRING_BYTES : NUMBERS_BYTES, key);
      gc_free(old->half[i]);
    }
  gc_free(old);
}

/* Top-down: returns the new root, which has the key or one next to it. */
static node *splay(gc_thread *gc, node *root, uint64_t key) {
  node *side[2] = {NULL, NULL};
  node **hook[2] = {&side[0], &side[1]};
  while (key != root->key) {
    bool way = key > root->key;
    node *next = root->child[way];
    if (next && key != next->key && (key > next->key) == way) {
      gc_store(gc, &root->child[way], next->child[!way]);
      gc_store(gc, &next->child[!way], root);
      root = next;
      next = root->child[way];
    }
    if (!next)
      break;
    gc_store(gc, hook[!way], root);
    hook[!way] = &root->child[way];
    root = next;
  }
  for (size_t way = 0; way < 2; way++) {
    gc_store(gc, hook[way], root->child[way]);
    gc_store(gc, &root->child[way], side[way]);
  }
  return root;
}

/* The generator never repeats a value, so keys are distinct. */
static node *insert(bench_thread *thread, node *root) {
  gc_thread *gc = thread->gc;
  uint64_t key = bench_random(thread);
  payload *contents = payload_new(gc, PAYLOAD_DEPTH, key);
  node *fresh = gc_alloc(gc, node_type);
  *fresh = (node){.payload = contents, .key = key};
  if (root) {
    root = splay(gc, root, key);
    bool way = key > root->key;
    fresh->child[way] = root->child[way];
    fresh->child[!way] = root;
    gc_store(gc, &root->child[way], NULL);
  }
  bench_steps(thread, STEPS_PER_SPLAY);
  return fresh;
}

static node *remove_nearest(bench_thread *thread, node *root, uint64_t key) {
  node *old = splay(thread->gc, root, key);
  root = old->child[1];
  if (old->child[0]) {
    root = splay(thread->gc, old->child[0], old->key);
    gc_store(thread->gc, &root->child[1], old->child[1]);
  }
  thread->checksum = bench_hash(thread->checksum + old->key);
  payload_consume(old->payload, PAYLOAD_DEPTH, old->key);
  gc_free(old);
  bench_steps(thread, STEPS_PER_SPLAY);
  return root;
}

/* The root's own key if it is the smallest. */
static uint64_t key_before(const node *root) {
  const node *found = root;
  for (const node *next = root->child[0]; next; next = next->child[1])
    found = next;
  return found->key;
}

static void run(bench_thread *thread) {
  size_t count = bench_share(thread, thread->request->size);
  thread->peak_live_bytes = count * (sizeof(node) + (2 * PAYLOAD_LEAVES - 1) * sizeof(payload) +
                                     (size_t)PAYLOAD_LEAVES * (NUMBERS_BYTES + STRING_BYTES));
  node *root = insert(thread, NULL);
  for (size_t i = 1; i < count; i++)
    root = insert(thread, root);
  for (size_t i = 0; i < count * CHANGES_PER_NODE; i++) {
    root = insert(thread, root);
    root = remove_nearest(thread, root, key_before(root));
  }
  bench_stop(thread);
  for (; root; count--)
    root = remove_nearest(thread, root, 0);
  bench_check(count == 0, "the tree has the wrong number of nodes");
}

const bench_program splay_program = {.name = "splay", .prepare = prepare, .run = run};
