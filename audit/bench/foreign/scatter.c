/* Writes pointers all over `size` nodes of 64 bytes, and replaces one for each 8 writes. */
#include "audit/bench/hash.h"

#include <gc.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { WRITES_PER_NODE = 32, WRITES_PER_NEW = 8, WAYS = 6 };

typedef struct {
  uint64_t number;
} leaf;

typedef struct {
  uint64_t number;
  leaf *ways[WAYS];
} node;

static void *allocate(size_t bytes) {
  void *object = GC_MALLOC(bytes);
  if (!object)
    abort();
  return object;
}

int main(int argc, char **argv) {
  size_t count = argc == 2 ? strtoul(argv[1], NULL, 10) + 1 : 1;
  GC_INIT();
  node **nodes = allocate(count * sizeof(node *));
  leaf *leaves = allocate(count * sizeof *leaves);
  for (size_t i = 0; i < count; i++) {
    nodes[i] = allocate(sizeof(node));
    nodes[i]->number = leaves[i].number = i;
  }
  for (uint64_t step = 0; step < count * WRITES_PER_NODE; step++) {
    uint64_t random = bench_hash(step);
    node **place = &nodes[random % count];
    if (step % WRITES_PER_NEW == 0) {
      node *fresh = allocate(sizeof *fresh);
      *fresh = **place;
      *place = fresh;
    }
    (*place)->ways[step % WAYS] = &leaves[(random >> 32) % count];
  }
  uint64_t sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += nodes[i]->number + (nodes[i]->ways[0] ? nodes[i]->ways[0]->number : 0);
  printf("%" PRIu64 "\n", sum);
  return 0;
}
