/* Threads allocate, store and poll while the collector marks: by the header's inline functions, and
 * by the sequences that the manual gives to JITs, which know only numbers. */
#include "tests/compatibility/1.0/programs/common.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define AT(type, base, offset) ((type *)((uintptr_t)(base) + (offset)))

static size_t jit_run_bound(neap_mutator *me) {
  return __atomic_load_n(AT(size_t, me, 0), __ATOMIC_RELAXED);
}

static void jit_poll(neap_mutator *me) {
  if (jit_run_bound(me) == 0)
    neap_safepoint_slow(me);
}

static uint64_t jit_fast_allocations, jit_fast_stores; /* one thread at a time counts */

static void *jit_alloc(neap_mutator *me, const neap_type *type, size_t count) {
  size_t index = *AT(size_t, type, 0);
  if (count > 0) {
    if (count >= *AT(size_t, type, 8))
      return neap_alloc_slow(me, type, count);
    size_t bytes = *AT(size_t, type, 16) + count * *AT(size_t, type, 24);
    index = *AT(size_t, type, 32) + (*AT(uint8_t *, type, 40))[(bytes + 15) / 16];
  }
  if (index >= jit_run_bound(me))
    return neap_alloc_slow(me, type, count);
  char *run = *AT(char *, me, 8) + 32 * index;
  char *cell = *AT(char *, run, 0);
  if (cell == *AT(char *, run, 8))
    return neap_alloc_slow(me, type, count);
  *AT(char *, run, 0) = cell + *AT(size_t, run, 16);
  jit_fast_allocations++;
  return cell;
}

static void jit_store(neap_mutator *me, void *slot, const void *pointer) {
  uintptr_t offset = (uintptr_t)slot - *AT(uintptr_t, me, 16);
  if (offset < *AT(size_t, me, 24) && __atomic_load_n(*AT(uint8_t *, me, 32) + (offset >> 7),
                                                      __ATOMIC_RELAXED) < *AT(uint8_t, me, 40)) {
    neap_store_slow(me, slot, (uintptr_t)pointer);
  } else {
    __atomic_store_n((const void **)slot, pointer, __ATOMIC_RELEASE);
    jit_fast_stores++;
  }
}

static void *inline_alloc(neap_mutator *me, const neap_type *type, size_t count) {
  return count > 0 ? neap_alloc_array(me, type, count) : neap_alloc(me, type);
}

typedef struct {
  void *(*alloc)(neap_mutator *, const neap_type *, size_t);
  void (*store)(neap_mutator *, void *, const void *);
  void (*poll)(neap_mutator *);
} paths;

static const paths by_header = {inline_alloc, neap_store, neap_safepoint};
static const paths by_numbers = {jit_alloc, jit_store, jit_poll};

/* Every word follows from the serial, so a cell that was freed, shared or too short shows. */
typedef struct {
  node *child;
  uint64_t serial;
  uint64_t words[];
} record;

enum { SLOTS = 4096, LEAST_STEPS = 40000, LEAST_CYCLES = 12 };

static host shared;
static const neap_type *record_type, *table_type;
static atomic_int working;

static size_t length_of(uint64_t serial) {
  return serial % 1021 == 0 ? 3000 : serial % 37; /* 3000 words are too many for a run */
}

static record *record_new(const paths *by, neap_mutator *me, uint64_t serial) {
  record *fresh = by->alloc(me, record_type, length_of(serial));
  CHECK(fresh && !fresh->child && fresh->serial == 0);
  fresh->serial = serial;
  for (size_t i = 0; i < length_of(serial); i++) {
    CHECK(fresh->words[i] == 0);
    fresh->words[i] = serial + i;
  }
  node *child = by->alloc(me, shared.node, 0);
  child->number = ~serial;
  by->store(me, &fresh->child, child);
  return fresh;
}

static void check_record(const record *found, uint64_t serial) {
  CHECK(found->serial == serial && found->child->number == ~serial);
  for (size_t i = 0; i < length_of(serial); i++)
    CHECK(found->words[i] == serial + i);
}

static uint64_t cycles(void) {
  neap_stats stats = stats_of(&shared);
  return stats.eden_collections + stats.full_collections;
}

/* Replaces records in an old table, which needs the cards, and moves the only reference to others
 * from slot to slot, which needs the snapshot barrier. */
static void *shuffle(void *chosen) {
  const paths *by = chosen;
  neap_mutator *me = neap_attach(shared.heap);
  record **table = by->alloc(me, table_type, SLOTS);
  uint64_t serials[SLOTS];
  for (size_t i = 0; i < SLOTS; i++)
    by->store(me, &table[i], record_new(by, me, serials[i] = i));

  uint64_t random = 1;
  uint64_t last_cycle = cycles() + LEAST_CYCLES;
  for (uint64_t step = SLOTS; step < LEAST_STEPS || cycles() < last_cycle; step++) {
    random = random * 6364136223846793005U + 1442695040888963407U;
    size_t from = (random >> 32) % SLOTS;
    size_t to = (random >> 48) % SLOTS;
    record *moved = neap_load(&table[from]);
    uint64_t serial = serials[from];
    check_record(moved, serial);
    by->store(me, &table[from], record_new(by, me, serials[from] = step));
    by->poll(me);
    by->store(me, &table[to], moved);
    serials[to] = serial;
  }
  neap_collect(me, NEAP_FULL);
  for (size_t i = 0; i < SLOTS; i++)
    check_record(table[i], serials[i]);
  neap_keep_alive(table);
  neap_detach(me);
  working--;
  return NULL;
}

static void run(const char *options) {
  shared = host_open((neap_config){.options = options});
  record_type = type_of(shared.heap, (neap_type_info){.name = "record",
                                                      .size = sizeof(record),
                                                      .refs = NEAP_SLOT(record, child),
                                                      .element_size = 8});
  table_type =
      type_of(shared.heap, (neap_type_info){.name = "table", .element_size = 8, .element_refs = 1});
  pthread_t threads[2];
  working = 2;
  CHECK(pthread_create(&threads[0], NULL, shuffle, (void *)&by_header) == 0);
  CHECK(pthread_create(&threads[1], NULL, shuffle, (void *)&by_numbers) == 0);
  while (working > 0) { /* no cycle can start unless these polls work */
    (working == 2 ? by_header : by_numbers).poll(shared.me);
    sched_yield();
  }
  CHECK(pthread_join(threads[0], NULL) == 0 && pthread_join(threads[1], NULL) == 0);
  host_close(&shared);
}

/* A JIT may fold these into its code, however far the heap grows afterwards. */
static void constants(void) {
  host h = host_open((neap_config){.options = "heap-limit=1G"});
  const uintptr_t base = *AT(uintptr_t, h.me, 16);
  const size_t size = *AT(size_t, h.me, 24);
  const neap_type *bytes = type_of(h.heap, (neap_type_info){.name = "bytes", .element_size = 1});
  char head[48];
  memcpy(head, bytes, sizeof head);
  uintptr_t large = (uintptr_t)kept(&h, jit_alloc(h.me, bytes, 256 * MIB));
  neap_collect(h.me, NEAP_FULL);
  CHECK(large >= base && large + 256 * MIB <= base + size);
  CHECK(*AT(uintptr_t, h.me, 16) == base && *AT(size_t, h.me, 24) == size);
  CHECK(memcmp(head, bytes, sizeof head) == 0);
  host_close(&h);
}

int main(void) {
  constants();
  run("");
  CHECK(jit_fast_allocations > SLOTS && jit_fast_stores > SLOTS);
  run("continuous=on,generational=off");
  run("continuous=on,verify=on");
}
