/* A chained hash table. Every lookup builds a key and copies the value out; one in ten replaces the
 * entry. The size is the number of entries. */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

typedef struct entry {
  struct entry *next;
  uint64_t *key, *value;
  uint64_t version;
} entry;

typedef struct {
  entry **buckets;
  size_t count;
} table;

enum { KEY_BYTES = 16, VALUE_BYTES = 64, OPERATIONS_PER_ENTRY = 2, REPLACE_ONE_IN = 10 };

static gc_type entry_type;

static void prepare(void) {
  entry_type = gc_register("entry", sizeof(entry),
                           GC_SLOT(entry, next) | GC_SLOT(entry, key) | GC_SLOT(entry, value));
}

static entry **bucket_of(table cache, const uint64_t *key) {
  return &cache.buckets[(bench_hash(key[0]) >> 32) * cache.count >> 32];
}

static entry **find(table cache, const uint64_t *key) {
  entry **link = bucket_of(cache, key);
  while (*link && memcmp((*link)->key, key, KEY_BYTES) != 0)
    link = &(*link)->next;
  bench_check(*link != NULL, "the cache lost an entry");
  return link;
}

static entry *entry_new(gc_thread *gc, uint64_t *key, uint64_t version, entry *next) {
  uint64_t *value = stamped_new(gc, VALUE_BYTES, key[0] + version);
  entry *fresh = gc_alloc(gc, entry_type);
  *fresh = (entry){next, key, value, version};
  return fresh;
}

static void operate(bench_thread *thread, table cache) {
  gc_thread *gc = thread->gc;
  uint64_t *key = stamped_new(gc, KEY_BYTES, bench_below(thread, cache.count));
  entry **link = find(cache, key);
  entry *found = *link;
  if (bench_below(thread, REPLACE_ONE_IN) == 0) {
    gc_store(gc, link, entry_new(gc, key, found->version + 1, found->next));
    gc_free(found->key);
    gc_free(found->value);
    gc_free(found);
    return;
  }
  uint64_t *reply = gc_alloc_bytes(gc, VALUE_BYTES);
  memcpy(reply, found->value, VALUE_BYTES);
  gc_keep(reply);
  stamped_check(reply, VALUE_BYTES, key[0] + found->version);
  thread->checksum += reply[0];
  gc_free(reply);
  gc_free(key);
}

static void run(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  size_t count = bench_share(thread, thread->request->size);
  table cache = {gc_alloc_slots(gc, count), count};
  thread->peak_live_bytes = count * (sizeof(entry *) + sizeof(entry) + KEY_BYTES + VALUE_BYTES);

  for (size_t i = 0; i < count; i++) {
    uint64_t *key = stamped_new(gc, KEY_BYTES, i);
    entry **bucket = bucket_of(cache, key);
    gc_store(gc, bucket, entry_new(gc, key, 0, *bucket));
    bench_steps(thread, (size_t)3 * STEPS_PER_CACHE_MISS);
  }
  for (size_t i = 0; i < count * OPERATIONS_PER_ENTRY; i++) {
    operate(thread, cache);
    bench_steps(thread, (size_t)8 * STEPS_PER_CACHE_MISS);
  }
  gc_keep(cache.buckets);
}

const bench_program cache_program = {.name = "cache", .prepare = prepare, .run = run};
