/* An embedder in C: threads share a table of lists whose nodes own malloc memory, while collections
 * run. It is also built with the embedder's own sanitizers, so it crosses each edge on which the
 * library orders the program's memory: to destructors, to root callbacks, and to reused cells. */
#include <neap/neap.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 3, ROUNDS = 60, LENGTH = 1000, SHELVES = 4 };

typedef struct node {
  struct node *next;
  int *owned;
} node;

static neap_heap *heap;
static const neap_type *node_type, *table_type;
static node **shelves; /* a root, written with plain stores */
static atomic_int destroyed, next_turn;

static void require(bool holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "failed: %s\n", what);
    abort();
  }
}

static void destroy_node(void *object, void *data) {
  (void)data;
  free(((node *)object)->owned);
  atomic_fetch_add_explicit(&destroyed, 1, memory_order_relaxed);
}

static void visit_shelves(neap_visitor *visitor, void *data) {
  neap_visit(visitor, data, 1);
}

/* Taking the head's address moves it to ASan's fake stack, where it is the only reference. */
__attribute__((noinline)) static void push(neap_mutator *me, node **head, int value) {
  node *fresh = neap_alloc(me, node_type);
  require(fresh && !fresh->next && !fresh->owned, "a new object is zeroed");
  fresh->owned = malloc(sizeof(int));
  require(fresh->owned, "malloc");
  *fresh->owned = value;
  fresh->next = *head;
  *head = fresh;
}

static void check_list(const node *list) {
  int expected = LENGTH;
  for (; list; list = list->next)
    require(*list->owned == --expected, "a list keeps its values");
  require(expected == 0, "a list keeps its length");
}

/* Threads take turns at a size that is new to the heap, with no ordering that a sanitizer can see
 * but the library's own. */
static void meet_new_size(neap_mutator *me, int place) {
  for (int round = 0; round < 2; round++) {
    while (atomic_load_explicit(&next_turn, memory_order_relaxed) != round * THREADS + place)
      neap_safepoint(me);
    require(neap_alloc_array(me, table_type, round == 0 ? 200 : 20), "allocate a table");
    atomic_fetch_add_explicit(&next_turn, 1, memory_order_relaxed);
  }
}

static void *work(void *place) {
  neap_mutator *me = neap_attach(heap);
  require(me, "attach");
  meet_new_size(me, (int)(intptr_t)place);
  for (int round = 0; round < ROUNDS; round++) {
    node *head = NULL;
    for (int value = 0; value < LENGTH; value++)
      push(me, &head, value);
    if (round % 5 == 0)
      neap_collect(me, round % 10 ? NEAP_FULL : NEAP_EDEN);
    neap_store(me, &shelves[round % SHELVES], head);
    check_list(neap_load(&shelves[round / 2 % SHELVES]));
  }
  neap_detach(me);
  return NULL;
}

static void *run_threads(void *unused) {
  pthread_t threads[THREADS];
  for (intptr_t i = 0; i < THREADS; i++)
    require(pthread_create(&threads[i], NULL, work, (void *)i) == 0, "start a thread");
  for (int i = 0; i < THREADS; i++)
    pthread_join(threads[i], NULL);
  return unused;
}

int main(void) {
  neap_error error = {0};
  heap = neap_heap_create(NULL, &error);
  require(heap, error.message);
  neap_type_info node_info = {
      .name = "node", .size = sizeof(node), .refs = NEAP_SLOT(node, next), .destroy = destroy_node};
  neap_type_info table_info = {.name = "table", .element_size = 8, .element_refs = 1};
  node_type = neap_type_register(heap, &node_info, &error);
  table_type = neap_type_register(heap, &table_info, &error);
  require(node_type && table_type, error.message);

  neap_mutator *me = neap_attach(heap);
  require(me && neap_roots_add(me, visit_shelves, &shelves), "add a root");
  shelves = neap_alloc_array(me, table_type, SHELVES);
  neap_blocking(me, run_threads, NULL);

  neap_collect(me, NEAP_REDUCE);
  for (int i = 0; i < SHELVES; i++)
    check_list(shelves[i]);
  require(destroyed > THREADS * ROUNDS * LENGTH / 2, "collections run destructors");
  neap_detach(me);
  neap_heap_destroy(heap);
  require(destroyed == THREADS * ROUNDS * LENGTH, "each destructor runs once");
  return 0;
}
