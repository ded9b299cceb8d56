/* What the programs share. They use nothing from tests/support, which follows today's header. */
#ifndef TESTS_COMPATIBILITY_COMMON_H
#define TESTS_COMPATIBILITY_COMMON_H

#include <neap/neap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

static inline void check(bool holds, const char *condition, const char *file, int line) {
  if (holds)
    return;
  fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
  abort();
}

/* Looks in the first 64 KiB. */
static inline bool file_has(const char *path, const char *part) {
  char text[64 * 1024];
  FILE *file = fopen(path, "r");
  CHECK(file != NULL);
  text[fread(text, 1, sizeof text - 1, file)] = '\0';
  fclose(file);
  return strstr(text, part) != NULL;
}

typedef struct node {
  struct node *next;
  uint64_t number;
} node;

/* A heap with the type of nodes, and the calling thread attached. */
typedef struct {
  neap_heap *heap;
  neap_mutator *me;
  const neap_type *node;
} host;

static inline const neap_type *type_of(neap_heap *heap, neap_type_info info) {
  const neap_type *type = neap_type_register(heap, &info, NULL);
  CHECK(type != NULL);
  return type;
}

static inline host host_open(neap_config config) {
  neap_error error = {0};
  neap_heap *heap = neap_heap_create(&config, &error);
  check(heap != NULL, error.message, __FILE__, __LINE__);
  neap_type_info info = {.name = "node", .size = sizeof(node), .refs = NEAP_SLOT(node, next)};
  return (host){heap, neap_attach(heap), type_of(heap, info)};
}

/* Stale words on the C stack keep nothing alive here, and whatever dies is overwritten. */
static inline host host_open_exact(void) {
  return host_open((neap_config){.options = "verify=on", .precise_stacks = true});
}

static inline void host_close(const host *h) {
  neap_detach(h->me);
  neap_heap_destroy(h->heap);
}

static inline node *node_new(const host *h, uint64_t number) {
  node *fresh = neap_alloc(h->me, h->node);
  CHECK(fresh && (uintptr_t)fresh % 16 == 0 && !fresh->next && fresh->number == 0);
  fresh->number = number;
  return fresh;
}

/* Keeps the object for as long as the heap lasts. */
static inline void *kept(const host *h, void *object) {
  CHECK(object && neap_handle_new(h->me, object));
  return object;
}

static inline neap_stats stats_of(const host *h) {
  neap_stats stats;
  neap_stats_read(h->heap, &stats);
  return stats;
}

static inline void count_nodes(const neap_census_entry *entry, void *count) {
  if (strcmp(entry->type_name, "node") == 0)
    *(uint64_t *)count = entry->count;
}

/* Runs a full collection. */
static inline uint64_t live_nodes(const host *h) {
  uint64_t count = 0;
  CHECK(neap_census(h->me, count_nodes, &count, NULL));
  return count;
}

#endif
