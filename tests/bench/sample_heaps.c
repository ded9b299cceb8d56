/* Usage: sample_heaps SCENE COUNT PATH
 * Writes a snapshot of a heap whose paths are known. It needs nothing that release 1.0 lacks. */
#include <neap/neap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every type but the vectors is laid out so. */
typedef struct {
  void *left, *right, *unnamed, *weak;
} record;

static neap_heap *heap;
static neap_mutator *mutator;

static const neap_type *record_type(const char *name) {
  static const neap_field fields[] = {{"left", offsetof(record, left)},
                                      {"right", offsetof(record, right)},
                                      {"weak", offsetof(record, weak)}};
  neap_type_info info = {.name = name,
                         .size = sizeof(record),
                         .refs = NEAP_SLOT(record, left) | NEAP_SLOT(record, right) |
                                 NEAP_SLOT(record, unnamed),
                         .weak_refs = NEAP_SLOT(record, weak),
                         .fields = fields,
                         .field_count = 3};
  return neap_type_register(heap, &info, NULL);
}

/* Registers a type each time, so many types share a name. */
static record *new_record(const char *name) {
  return neap_alloc(mutator, record_type(name));
}

static void **new_vector(size_t count) {
  neap_type_info info = {.name = "Vector", .element_size = sizeof(void *), .element_refs = 1};
  return neap_alloc_array(mutator, neap_type_register(heap, &info, NULL), count);
}

static void *held(void *object) {
  neap_handle_new(mutator, object);
  return object;
}

static void *put(void *slot, void *object) {
  neap_store(mutator, slot, object);
  return object;
}

/* Returns the last. */
static record *append(record *last, const neap_type *type, size_t count) {
  for (size_t i = 0; i < count; i++)
    last = put(&last->left, neap_alloc(mutator, type));
  return last;
}

static record *far_from_a_root(const char *name) {
  return put(&append(held(new_record("Far")), record_type("Link"), 2)->right, new_record(name));
}

static void list(size_t count) {
  append(held(new_record("Queue")), record_type("Item"), count);
}

static void alternating(size_t count) {
  const neap_type *types[] = {record_type("Item"), record_type("Box")};
  record *last = held(new_record("Queue"));
  for (size_t i = 0; i < 2 * count; i++)
    last = append(last, types[i % 2], 1);
}

/* Each object fills a slot of an earlier one. Unless `crossed`, that is a balanced tree. */
static void grow(size_t count, const neap_type **types, size_t type_count, bool crossed) {
  record **all = calloc(count, sizeof(record *));
  uint64_t random = 1;
  for (size_t i = 0; all && i < count; i++) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    all[i] = neap_alloc(mutator, types[(random >> 20) % type_count]);
    if (i == 0) {
      held(all[i]);
      continue;
    }
    record *parent = all[(i - 1) / 2];
    put(i % 2 ? &parent->left : &parent->right, all[i]);
    if (crossed)
      put(&all[(random >> 33) % i]->unnamed, all[i]);
  }
  free((void *)all);
}

static void tree(size_t count) {
  grow(count, (const neap_type *[]){record_type("Item")}, 1, false);
}

static const neap_type *numbered_type(size_t number) {
  char name[32];
  snprintf(name, sizeof name, "T%zu", number);
  return record_type(name);
}

/* The worst case for grouping: nearly every path has a shape of its own. */
static void tangle(size_t count) {
  const neap_type *types[50];
  for (size_t i = 0; i < 50; i++)
    types[i] = numbered_type(i);
  grow(count, types, 50, true);
}

static void unlike_steps(size_t count) {
  record *last = held(new_record("Queue"));
  for (size_t i = 0; i < count; i++)
    last = append(last, numbered_type(i), 1);
  put(&last->right, new_record("Item"));
}

/* Owner i keeps i + 1 items. All of it hangs from one more vector. */
static void owners(size_t count) {
  void **all = held(new_vector(count));
  const neap_type *item = record_type("Item");
  for (size_t i = 0; i < count; i++) {
    record *owner = put(&all[i], neap_alloc(mutator, numbered_type(i)));
    void **items = put(&owner->unnamed, new_vector(i + 1));
    for (size_t j = 0; j <= i; j++)
      put(&items[j], neap_alloc(mutator, item));
  }
}

static void visit_global(neap_visitor *visitor, void *global) {
  neap_visit(visitor, global, 1);
}

static void add_roots(void) {
  static void *global;
  global = new_record("Rooted");
  neap_roots_add(mutator, visit_global, (void *)&global);
  held(new_record("Rooted"));
  neap_finalizer_add(mutator, new_record("Rooted"));
  neap_stack *stack = neap_stack_new(mutator, 1);
  neap_stack_resume(mutator, stack);
  void *pushed = new_record("Rooted");
  *stack->top++ = (uintptr_t)pushed;
}

static void add_ephemerons(void) {
  record *late_key = far_from_a_root("LateKey");
  held(neap_ephemeron_new(mutator, late_key, new_record("LateKeyValue")));
  record *early_key = held(new_record("EarlyKey"));
  record *table = far_from_a_root("Table");
  put(&table->left, neap_ephemeron_new(mutator, early_key, new_record("EarlyKeyValue")));
  record *value = far_from_a_root("OwnsItsEphemeron");
  put(&value->left, neap_ephemeron_new(mutator, early_key, value));
}

static void mixed(size_t count) {
  (void)count;
  add_roots();
  add_ephemerons();
  record *near = held(new_record("Near"));
  put(&near->right, far_from_a_root("HeldTwice"));
  put(&near->weak, far_from_a_root("Watched"));
  held(neap_weak_new(mutator, neap_weak_load(mutator, &near->weak)));
  static const char *const names[] = {"\"a\" \\ [b], \xc3\xa9\xf0\x9f\x8c\x8a",
                                      "red\033[31m\nline",
                                      "bad\xff",
                                      "",
                                      "-dash",
                                      "(Handles)"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    held(new_record(names[i]));
}

static void nothing(size_t count) {
  (void)count;
}

static const struct {
  const char *name;
  void (*build)(size_t count);
} scenes[] = {{"list", list},     {"alternating", alternating}, {"tree", tree},
              {"tangle", tangle}, {"unlike", unlike_steps},     {"owners", owners},
              {"mixed", mixed},   {"nothing", nothing}};

int main(int argc, char **argv) {
  neap_error error = {.message = "usage: sample_heaps SCENE COUNT PATH"};
  bool written = false;
  for (size_t i = 0; argc == 4 && i < sizeof scenes / sizeof *scenes; i++) {
    if (strcmp(argv[1], scenes[i].name) != 0)
      continue;
    heap = neap_heap_create(&(neap_config){.precise_stacks = true}, &error);
    if (!heap)
      break;
    mutator = neap_attach(heap);
    /* Nothing is collected while a scene is half built. */
    neap_defer_begin(mutator);
    scenes[i].build(strtoul(argv[2], NULL, 10));
    neap_defer_end(mutator);
    written = neap_snapshot_write(mutator, argv[3], &error);
    neap_detach(mutator);
    neap_heap_destroy(heap);
  }
  if (!written)
    fprintf(stderr, "%s\n", error.message);
  return !written;
}
