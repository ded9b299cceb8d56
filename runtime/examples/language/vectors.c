/* Growable arrays. The length is kept with the items, so threads that race on a vector may lose an
 * update, but never reach outside it. */
#include "runtime.h"

typedef struct {
  size_t capacity;
  _Atomic size_t length;
  value at[];
} items;

typedef struct {
  items *contents;
} vector;

#define MOST_ITEMS ((size_t)1 << 48)

static items *contents_of(const vector *array) {
  return neap_load(&array->contents);
}

static items *new_items(ebb_thread *thread, size_t capacity, size_t length) {
  items *fresh = new_array(thread, ITEMS_TYPE, capacity);
  fresh->capacity = capacity;
  atomic_init(&fresh->length, length);
  return fresh;
}

static value new_vector(ebb_thread *thread, items *contents) {
  vector *fresh = new_object(thread, VECTOR_TYPE);
  fresh->contents = contents;
  return box(fresh, VECTOR);
}

size_t ebb_vector_length(value boxed) {
  return contents_of(unbox(boxed))->length;
}

value ebb_vector_item(value boxed, size_t index) {
  const items *contents = contents_of(unbox(boxed));
  return index < contents->length ? neap_load_word(&contents->at[index]) : FALSE;
}

static value *find_item(ebb_thread *thread, value array, value index) {
  items *contents = contents_of(expect(thread, array, VECTOR));
  return &contents->at[ebb_expect_index(thread, index, contents->length)];
}

DEFINE_PRIMITIVE(vector_of) {
  items *contents = new_items(thread, count, count);
  memcpy(contents->at, args, count * sizeof(value)); /* no safepoint since it was allocated */
  return new_vector(thread, contents);
}

DEFINE_PRIMITIVE(make_vector) {
  size_t length = ebb_expect_index(thread, args[0], MOST_ITEMS);
  items *contents = new_items(thread, length, length);
  for (size_t i = 0; i < length; i++) {
    neap_safepoint(thread->mutator); /* after which the object is no longer new */
    neap_store_word(thread->mutator, &contents->at[i], args[1]);
  }
  return new_vector(thread, contents);
}

DEFINE_PRIMITIVE(vector_length) {
  expect(thread, args[0], VECTOR);
  return from_number((double)ebb_vector_length(args[0]));
}

DEFINE_PRIMITIVE(vector_ref) {
  return neap_load_word(find_item(thread, args[0], args[1]));
}

DEFINE_PRIMITIVE(vector_set) {
  neap_store_word(thread->mutator, find_item(thread, args[0], args[1]), args[2]);
  return args[2];
}

DEFINE_PRIMITIVE(vector_swap) {
  void *expected = to_word(args[2]);
  return from_bool(neap_compare_exchange(thread->mutator, find_item(thread, args[0], args[1]),
                                         &expected, to_word(args[3])));
}

/* neap_resize can grow an array in place, but it empties one that it moves. So it is no use while
 * another thread may be reading. */
static items *grow(ebb_thread *thread, items *full, size_t length) {
  items *larger;
  if (thread->machine->has_spawned) {
    larger = new_items(thread, 2 * length + 2, length);
    neap_copy(thread->mutator, larger->at, full->at, length * sizeof(value));
  } else {
    larger = allocated(thread, neap_resize(thread->mutator, full, 2 * length + 2));
  }
  larger->capacity = neap_capacity(thread->mutator, larger);
  return larger;
}

DEFINE_PRIMITIVE(vector_push) {
  vector *array = expect(thread, args[0], VECTOR);
  items *contents = contents_of(array);
  size_t length = contents->length;
  if (length == contents->capacity) {
    contents = grow(thread, contents, length);
    neap_store(thread->mutator, &array->contents, contents);
  }
  neap_store_word(thread->mutator, &contents->at[length], args[1]);
  atomic_store_explicit(&contents->length, length + 1, memory_order_release);
  return args[1];
}

DEFINE_PRIMITIVE(vector_pop) {
  items *contents = contents_of(expect(thread, args[0], VECTOR));
  size_t length = contents->length;
  if (length == 0)
    ebb_fail(thread, "the vector is empty");
  value last = neap_load_word(&contents->at[length - 1]);
  atomic_store_explicit(&contents->length, length - 1, memory_order_release);
  /* The collector reads the whole capacity. */
  neap_store_word(thread->mutator, &contents->at[length - 1], FALSE);
  return last;
}

static const module_type types[] = {
    {VECTOR_TYPE, {.name = "vector", .size = sizeof(vector), .refs = NEAP_SLOT(vector, contents)}},
    {ITEMS_TYPE,
     {.name = "items", .size = sizeof(items), .element_size = sizeof(value), .element_refs = 1}},
    {0},
};

static const primitive primitives[] = {
    {"vector", 0, ANY_COUNT, vector_of},
    {"make-vector", 2, 2, make_vector},
    {"vector-length", 1, 1, vector_length},
    {"vector-ref", 2, 2, vector_ref},
    {"vector-set!", 3, 3, vector_set},
    {"vector-compare-and-set!", 4, 4, vector_swap},
    {"vector-push!", 2, 2, vector_push},
    {"vector-pop!", 1, 1, vector_pop},
    {0},
};

const module ebb_vectors = {types, primitives};
