/* A heap with the calling thread attached, some types, and a few roots. */
#ifndef TESTS_SUPPORT_FIXTURE_H
#define TESTS_SUPPORT_FIXTURE_H

#include "tests/support/suite.h"

#include <stdatomic.h>

typedef struct node {
  struct node *next;
  void *other;
  uint64_t id;
  uint64_t seal; /* follows from id, so a cell that was zeroed or scribbled over shows */
} node;

enum { ROOTS = 16, TRACKED_IDS = 1 << 18 };

typedef struct {
  neap_heap *heap;
  neap_mutator *mutator;        /* the main thread's */
  const neap_type *node_type;   /* "node" */
  const neap_type *mortal_type; /* "mortal": a node whose destructor counts its death */
  const neap_type *vector_type; /* "vector": an array of slots */
  const neap_type *bytes_type;  /* "bytes": an array without slots */
  void *roots[ROOTS];           /* visited by a callback; attached threads write them plainly */
  _Atomic size_t deaths;
  _Atomic uint8_t deaths_of[TRACKED_IDS]; /* by id; larger ids count only in the total */
} fixture;

fixture *fixture_open_with(const neap_config *config);
/* With precise stacks, so that whatever is not rooted does die. */
fixture *fixture_open(const char *options);
/* Detaches and destroys the heap, if that is still to do. The counts of deaths stay readable. */
void fixture_end_heap(fixture *f);
void fixture_close(fixture *f);

/* Entries for a table of tests. Each test finds its fixture in *state. */
#define CONFIGURED(test, label, ...)                                                               \
  {                                                                                                \
#test " [" label "]", test, fixture_set_up, fixture_tear_down, &(neap_config) {                \
      __VA_ARGS__                                                                                  \
    }                                                                                              \
  }
#define WITH(test, text) CONFIGURED(test, text, .options = (text), .precise_stacks = true)
#define SCANNED(test, text) CONFIGURED(test, "scanned " text, .options = (text))
#define BOTH_WAYS(test, text) WITH(test, text), WITH(test, "concurrent=off," text)
#define EVERY_MODE(test)                                                                           \
  BOTH_WAYS(test, ""), BOTH_WAYS(test, "verify=on"), WITH(test, "generational=off"),               \
      WITH(test, "continuous=on")
int fixture_set_up(void **state);
int fixture_tear_down(void **state);

const neap_type *register_type(fixture *f, const neap_type_info *info);
neap_stats stats_of(const fixture *f);
uint64_t collections(const fixture *f);
/* The size of the cell that covers the address, or 0 if it is in no block in use. */
size_t cell_size_at(const fixture *f, const void *address);

#define assert_alive(f, id) assert_int_equal((f)->deaths_of[id], 0)
#define assert_dead(f, id) assert_int_equal((f)->deaths_of[id], 1)
/* Asserts that none of them has died twice. */
size_t deaths_among(const fixture *f, size_t first, size_t end);

/* ---- For the main thread: these assert that allocation succeeds ---- */

node *new_node(fixture *f, uint64_t id);
node *new_mortal(fixture *f, uint64_t id);
void **new_vector(fixture *f, size_t slots);
void *new_bytes(fixture *f, size_t bytes);
/* list_grow, with plain nodes. */
void grow(fixture *f, size_t root, size_t count);
/* Stores a new mortal in a slot of an object that is rooted. */
void store_mortal(fixture *f, void *slot, uint64_t id);
void collect(fixture *f, neap_collection collection);
/* An eden collection, then a full one. */
void collect_both(fixture *f);
/* Asks for a collection inside a deferral, which leaves it for the next safepoint to act on. */
void request_collection(fixture *f, neap_collection collection);
/* Allocates and drops nodes. */
void churn(fixture *f, size_t bytes);
/* Churns until that many more collections have ended by themselves. */
void churn_through(fixture *f, uint64_t cycles);

/* ---- For any attached thread ---- */

/* NULL if the heap is full. */
node *node_new(neap_mutator *mutator, const neap_type *type, uint64_t id);
bool node_is(const node *object, uint64_t id);
/* Pushes nodes on the list in a root, numbered from 0 at its far end. Returns how many fitted. */
size_t list_grow(neap_mutator *mutator, const neap_type *type, void **root, size_t count);
/* Whether the list is just as list_grow left it. */
bool list_is_intact(const node *head, size_t count);
/* False if the heap is full. */
bool make_garbage(neap_mutator *mutator, const neap_type *type, size_t count);

#endif
