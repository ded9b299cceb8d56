#include "tests/support/fixture.h"

#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void count_death(void *object, void *data) {
  fixture *f = data;
  const node *dead = object;
  if (dead->id < TRACKED_IDS)
    f->deaths_of[dead->id]++;
  f->deaths++;
}

static void visit_roots(neap_visitor *visitor, void *data) {
  const fixture *f = data;
  neap_visit(visitor, f->roots, ROOTS);
}

const neap_type *register_type(fixture *f, const neap_type_info *info) {
  neap_error error;
  const neap_type *type = neap_type_register(f->heap, info, &error);
  if (!type)
    fail_msg("%s", error.message);
  return type;
}

static void register_types(fixture *f) {
  neap_type_info info = {
      .name = "node", .size = sizeof(node), .refs = NEAP_SLOT(node, next) | NEAP_SLOT(node, other)};
  f->node_type = register_type(f, &info);
  info.name = "mortal";
  info.destroy = count_death;
  info.data = f;
  f->mortal_type = register_type(f, &info);
  f->vector_type =
      register_type(f, &(neap_type_info){.name = "vector", .element_size = 8, .element_refs = 1});
  f->bytes_type = register_type(f, &(neap_type_info){.name = "bytes", .element_size = 1});
}

static neap_heap *create_small(neap_config config, neap_error *error) {
  char options[2 * KIB];
  const char *own = config.options ? config.options : "";
  snprintf(options, sizeof options, "%s%s", strcasestr(own, "heap-limit") ? "" : "heap-limit=768M,",
           own);
  config.options = options;
  return neap_heap_create(&config, error);
}

fixture *fixture_open_with(const neap_config *config) {
  fixture *f = calloc(1, sizeof *f);
  if (!f)
    abort();
  neap_error error;
  f->heap =
      is_emulated() && config ? create_small(*config, &error) : neap_heap_create(config, &error);
  if (!f->heap)
    fail_msg("%s", error.message);
  f->mutator = neap_attach(f->heap);
  assert_non_null(f->mutator);
  register_types(f);
  assert_true(neap_roots_add(f->mutator, visit_roots, f));
  return f;
}

fixture *fixture_open(const char *options) {
  return fixture_open_with(&(neap_config){.options = options, .precise_stacks = true});
}

void fixture_end_heap(fixture *f) {
  if (f->mutator)
    neap_detach(f->mutator);
  if (f->heap)
    neap_heap_destroy(f->heap);
  f->mutator = NULL;
  f->heap = NULL;
}

void fixture_close(fixture *f) {
  fixture_end_heap(f);
  free(f);
}

int fixture_set_up(void **state) {
  *state = fixture_open_with(*state);
  return 0;
}

int fixture_tear_down(void **state) {
  fixture_close(*state);
  return 0;
}

neap_stats stats_of(const fixture *f) {
  neap_stats stats;
  neap_stats_read(f->heap, &stats);
  return stats;
}

uint64_t collections(const fixture *f) {
  neap_stats stats = stats_of(f);
  return stats.eden_collections + stats.full_collections;
}

static void note_size(const neap_cell *cell, void *size) {
  *(size_t *)size = cell->size;
}

size_t cell_size_at(const fixture *f, const void *address) {
  size_t size = 0;
  return neap_inspect(f->heap, address, note_size, &size) ? size : 0;
}

static void *present(void *object) {
  assert_non_null(object);
  return object;
}

node *new_node(fixture *f, uint64_t id) {
  return present(node_new(f->mutator, f->node_type, id));
}

node *new_mortal(fixture *f, uint64_t id) {
  return present(node_new(f->mutator, f->mortal_type, id));
}

void **new_vector(fixture *f, size_t slots) {
  return present(neap_alloc_array(f->mutator, f->vector_type, slots));
}

void *new_bytes(fixture *f, size_t bytes) {
  return present(neap_alloc_array(f->mutator, f->bytes_type, bytes));
}

void grow(fixture *f, size_t root, size_t count) {
  assert_int_equal(list_grow(f->mutator, f->node_type, &f->roots[root], count), count);
}

void store_mortal(fixture *f, void *slot, uint64_t id) {
  neap_store(f->mutator, slot, new_mortal(f, id));
}

size_t deaths_among(const fixture *f, size_t first, size_t end) {
  size_t dead = 0;
  for (size_t id = first; id < end; id++) {
    assert_at_most(f->deaths_of[id], 1);
    dead += f->deaths_of[id];
  }
  return dead;
}

void collect_both(fixture *f) {
  collect(f, NEAP_EDEN);
  collect(f, NEAP_FULL);
}

void collect(fixture *f, neap_collection collection) {
  neap_collect(f->mutator, collection);
}

void request_collection(fixture *f, neap_collection collection) {
  neap_defer_begin(f->mutator);
  collect(f, collection);
  neap_defer_end(f->mutator);
}

void churn(fixture *f, size_t bytes) {
  assert_true(make_garbage(f->mutator, f->node_type, bytes / sizeof(node)));
}

void churn_through(fixture *f, uint64_t cycles) {
  uint64_t goal = collections(f) + cycles;
  UNTIL(collections(f) >= goal) {
    churn(f, 64 * KIB);
  }
}

static uint64_t seal_of(uint64_t id) {
  return ~id * UINT64_C(0x9e3779b97f4a7c15);
}

node *node_new(neap_mutator *mutator, const neap_type *type, uint64_t id) {
  node *made = neap_alloc(mutator, type);
  if (made) {
    made->id = id;
    made->seal = seal_of(id);
  }
  return made;
}

bool node_is(const node *object, uint64_t id) {
  return object && object->id == id && object->seal == seal_of(id);
}

size_t list_grow(neap_mutator *mutator, const neap_type *type, void **root, size_t count) {
  for (size_t i = 0; i < count; i++) {
    node *head = *root;
    node *made = node_new(mutator, type, head ? head->id + 1 : 0);
    if (!made)
      return i;
    made->next = head;
    *root = made;
  }
  return count;
}

bool list_is_intact(const node *head, size_t count) {
  for (; count > 0; head = head->next)
    if (!node_is(head, --count))
      return false;
  return head == NULL;
}

bool make_garbage(neap_mutator *mutator, const neap_type *type, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!node_new(mutator, type, UINT64_MAX - 1))
      return false;
  return true;
}
