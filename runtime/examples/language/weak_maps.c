/* Hash tables of ephemerons: an entry lasts as long as its key, even if its value refers to the
 * key. Objects never move, so a key's word is its hash. Threads that race on a map may lose
 * entries. */
#include "runtime.h"

typedef struct link {
  struct link *next;
  neap_ephemeron *entry;
  uint64_t hash; /* not a slot. Reading the key instead would keep it alive for a cycle */
} link;

typedef struct {
  size_t capacity;      /* a power of two */
  _Atomic size_t links; /* with dead keys or not */
  link *chains[];
} buckets;

typedef struct {
  buckets *table;
} weak_map;

enum { LEAST_CAPACITY = 8 };

static uint64_t hash_of(value key) {
  return (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

/* A cleared ephemeron's key is NULL, and so is the word of the number 0. Hence keys are objects. */
static value expect_key(ebb_thread *thread, value key) {
  if (kind_of(key) == NUMBER || kind_of(key) == CONSTANT)
    ebb_fail_expecting(thread, "an object as the key", key);
  return key;
}

static buckets *table_of(value map) {
  return neap_load(&((const weak_map *)unbox(map))->table);
}

static buckets *new_table(ebb_thread *thread, size_t entries) {
  size_t capacity = LEAST_CAPACITY;
  while (capacity < 2 * entries)
    capacity *= 2;
  buckets *table = new_array(thread, BUCKETS_TYPE, capacity);
  table->capacity = capacity;
  return table;
}

static link *find(neap_mutator *mutator, const buckets *table, value key) {
  uint64_t hash = hash_of(key);
  for (link *at = neap_load(&table->chains[hash & (table->capacity - 1)]); at; at = at->next)
    if (at->hash == hash && from_word(neap_ephemeron_key(mutator, at->entry)) == key)
      return at;
  return NULL;
}

static void insert(ebb_thread *thread, buckets *table, uint64_t hash, neap_ephemeron *entry) {
  link **chain = &table->chains[hash & (table->capacity - 1)];
  link *fresh = new_object(thread, LINK_TYPE);
  *fresh = (link){neap_load(chain), entry, hash};
  neap_store(thread->mutator, chain, fresh);
  table->links++;
}

/* Counts the entries that have not been cleared, and adds them to `copy` unless it is NULL. */
static size_t gather(ebb_thread *thread, const buckets *table, buckets *copy) {
  size_t alive = 0;
  for (size_t i = 0; i < table->capacity; i++) {
    neap_safepoint(thread->mutator);
    for (const link *at = neap_load(&table->chains[i]); at; at = at->next) {
      neap_ephemeron *entry = at->entry;
      if (neap_ephemeron_cleared(entry))
        continue;
      alive++;
      if (copy)
        insert(thread, copy, at->hash, entry);
    }
  }
  return alive;
}

value ebb_weak_map_new(ebb_thread *thread) {
  buckets *table = new_table(thread, 0);
  weak_map *map = new_object(thread, WEAK_MAP_TYPE);
  map->table = table;
  return box(map, WEAK_MAP);
}

value ebb_weak_map_get(ebb_thread *thread, value map, value key, value otherwise) {
  const link *found = find(thread->mutator, table_of(map), key);
  return found ? from_word(neap_ephemeron_value(thread->mutator, found->entry)) : otherwise;
}

void ebb_weak_map_set(ebb_thread *thread, value map, value key, value item) {
  buckets *table = table_of(map);
  const link *found = find(thread->mutator, table, key);
  if (found && neap_ephemeron_set(thread->mutator, found->entry, to_word(item)))
    return;
  neap_ephemeron *entry =
      allocated(thread, neap_ephemeron_new(thread->mutator, to_word(key), to_word(item)));
  insert(thread, table, hash_of(key), entry);
  if (table->links > table->capacity) {
    buckets *copy = new_table(thread, gather(thread, table, NULL));
    gather(thread, table, copy);
    neap_store(thread->mutator, &((weak_map *)unbox(map))->table, copy);
  }
}

DEFINE_PRIMITIVE(make_map) {
  return ebb_weak_map_new(thread);
}

DEFINE_PRIMITIVE(map_ref) {
  expect(thread, args[0], WEAK_MAP);
  return ebb_weak_map_get(thread, args[0], expect_key(thread, args[1]),
                          count == 3 ? args[2] : FALSE);
}

DEFINE_PRIMITIVE(map_set) {
  expect(thread, args[0], WEAK_MAP);
  ebb_weak_map_set(thread, args[0], expect_key(thread, args[1]), args[2]);
  return args[2];
}

DEFINE_PRIMITIVE(map_count) {
  expect(thread, args[0], WEAK_MAP);
  return from_number((double)gather(thread, table_of(args[0]), NULL));
}

static const module_type types[] = {
    {WEAK_MAP_TYPE,
     {.name = "weak map", .size = sizeof(weak_map), .refs = NEAP_SLOT(weak_map, table)}},
    {BUCKETS_TYPE,
     {.name = "buckets",
      .size = sizeof(buckets),
      .element_size = sizeof(link *),
      .element_refs = 1}},
    {LINK_TYPE,
     {.name = "link",
      .size = sizeof(link),
      .refs = NEAP_SLOT(link, next) | NEAP_SLOT(link, entry)}},
    {0},
};

static const primitive primitives[] = {
    {"make-weak-map", 0, 0, make_map},
    {"weak-map-ref", 2, 3, map_ref},
    {"weak-map-set!", 3, 3, map_set},
    {"weak-map-count", 1, 1, map_count},
    {0},
};

const module ebb_weak_maps = {types, primitives};
