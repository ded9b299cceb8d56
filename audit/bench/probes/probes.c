#include "audit/bench/probes/probes.h"

#include "audit/bench/hash.h"
#include "audit/bench/worker/result.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Enough to cause several collections. */
#define TRAFFIC (96 * MIB)

/* Every object starts so, and has a tail of bytes. */
typedef struct item {
  struct item *next;
  uint64_t stamp;
} item;

enum { SMALL = 64, EXTERNAL_BYTES = 256 * 1024 };

static neap_heap *probed_heap;
static const neap_type *item_type, *table_type;
/* As a rule stacks are not scanned, so whatever must outlive an allocation hangs from here. */
static struct {
  item **table;
  item *list;
} roots;

static void visit_roots(neap_visitor *visitor, void *data) {
  neap_visit(visitor, data, sizeof roots / sizeof(void *));
}

static void require(bool condition, const char *complaint) {
  if (!condition)
    result_fail("wrong result: %s", complaint);
}

static const neap_type *type_new(const neap_type_info *info) {
  neap_error error;
  const neap_type *type = neap_type_register(probed_heap, info, &error);
  if (!type)
    result_fail("%s", error.message);
  return type;
}

static const neap_type *item_type_new(void (*destroy)(void *, void *)) {
  neap_type_info info = {.name = "item",
                         .size = sizeof(item),
                         .refs = NEAP_SLOT(item, next),
                         .element_size = 1,
                         .destroy = destroy,
                         .data = probed_heap};
  return type_new(&info);
}

void probes_prepare(neap_heap *heap, neap_mutator *mutator) {
  neap_type_info table = {.name = "table", .element_size = sizeof(item *), .element_refs = 1};
  probed_heap = heap;
  table_type = type_new(&table);
  item_type = item_type_new(NULL);
  require(neap_roots_add(mutator, visit_roots, &roots), "the roots were refused");
}

static item *item_new(neap_mutator *mutator, size_t bytes, uint64_t stamp) {
  item *fresh = allocated(neap_alloc_array(mutator, item_type, bytes - sizeof(item)));
  fresh->stamp = stamp;
  return fresh;
}

static void make_garbage(neap_mutator *mutator, size_t bytes, size_t total_bytes) {
  for (size_t i = 0; i < total_bytes / bytes; i++)
    item_new(mutator, bytes, i);
}

static void new_table(neap_mutator *mutator, size_t slots) {
  roots.table = allocated(neap_alloc_array(mutator, table_type, slots));
}

static void replace(neap_mutator *mutator, size_t slot, size_t bytes) {
  require(!roots.table[slot] || roots.table[slot]->stamp == slot, "a live object was overwritten");
  neap_store(mutator, &roots.table[slot], item_new(mutator, bytes, slot));
}

/* Objects die in the order in which they were made. */
static void turn_ring(neap_mutator *mutator, size_t bytes, size_t live_bytes, size_t total_bytes) {
  size_t slots = live_bytes / bytes;
  new_table(mutator, slots);
  for (size_t i = 0; i < total_bytes / bytes; i++)
    replace(mutator, i % slots, bytes);
}

static void grow_list(neap_mutator *mutator, size_t total_bytes, size_t keep_one_in) {
  size_t kept = 0;
  for (size_t i = 0; i < total_bytes / SMALL; i++) {
    item *fresh = item_new(mutator, SMALL, kept);
    if (i % keep_one_in == 0) {
      fresh->next = roots.list;
      roots.list = fresh;
      kept++;
    }
  }
  for (const item *each = roots.list; kept-- > 0; each = each->next)
    require(each && each->stamp == kept, "a list lost a link");
}

static void churn(neap_mutator *mutator) {
  make_garbage(mutator, SMALL, TRAFFIC);
}

static void growth(neap_mutator *mutator) {
  grow_list(mutator, TRAFFIC, 2);
}

static void ring(neap_mutator *mutator) {
  turn_ring(mutator, 4 * SMALL, 16 * MIB, TRAFFIC);
}

static void remembered(neap_mutator *mutator) {
  enum { SLOTS = 100000 };
  new_table(mutator, SLOTS);
  for (size_t i = 0; i < TRAFFIC / SMALL / 8; i++) {
    replace(mutator, bench_hash(i) % SLOTS, SMALL);
    make_garbage(mutator, SMALL, 7 * SMALL);
  }
}

static void phases(neap_mutator *mutator) {
  for (size_t bytes = SMALL; bytes <= 2 * KIB; bytes *= 2) {
    item_type = item_type_new(NULL);
    turn_ring(mutator, bytes, 4 * MIB, TRAFFIC / 4);
  }
}

static uint64_t count_pauses(void) {
  neap_stats stats;
  neap_stats_read(probed_heap, &stats);
  return stats.pause_count;
}

/* Ends just after a collection, while the directories still hold the blocks that they retained. */
static void types(neap_mutator *mutator) {
  enum { TYPES = 256 };
  for (size_t i = 0; i < TYPES; i++) {
    item_type = item_type_new(NULL);
    make_garbage(mutator, SMALL, TRAFFIC / TYPES);
  }
  uint64_t pauses = count_pauses();
  for (size_t i = 0; i < TRAFFIC / KIB && count_pauses() == pauses; i++)
    item_new(mutator, KIB, i);
  require(count_pauses() > pauses, "allocation between readings of the statistics never collected");
}

static void large(neap_mutator *mutator) {
  enum { SLOTS = 16 };
  new_table(mutator, SLOTS);
  for (size_t i = 0; i < 2 * TRAFFIC / MIB; i++)
    replace(mutator, i % SLOTS, 32 * KIB + bench_hash(i) % MIB);
}

static void sparse(neap_mutator *mutator) {
  grow_list(mutator, TRAFFIC, 257);
  make_garbage(mutator, KIB, TRAFFIC / 2);
}

static void spike(neap_mutator *mutator) {
  grow_list(mutator, TRAFFIC / 2, 1);
  roots.list = NULL;
  turn_ring(mutator, KIB, 8 * MIB, 2 * TRAFFIC);
}

static void reduce(neap_mutator *mutator) {
  turn_ring(mutator, KIB, TRAFFIC / 2, TRAFFIC);
  for (size_t i = 0; i < TRAFFIC / 2 / KIB; i++)
    if (i % 64 != 0)
      neap_store(mutator, &roots.table[i], NULL);
  neap_collect(mutator, NEAP_REDUCE);
}

static void give_back(void *object, void *heap) {
  (void)object;
  neap_external_remove(heap, EXTERNAL_BYTES);
}

static void external(neap_mutator *mutator) {
  enum { SLOTS = 32 };
  item_type = item_type_new(give_back);
  new_table(mutator, SLOTS);
  for (size_t i = 0; i < 8 * TRAFFIC / EXTERNAL_BYTES; i++) {
    neap_external_add(mutator, EXTERNAL_BYTES);
    replace(mutator, i % SLOTS, SMALL);
  }
}

/* Each object of a ring has a finalizer, and a weak reference that it alone holds. */
static void weak(neap_mutator *mutator) {
  enum { SLOTS = 4096 };
  new_table(mutator, SLOTS);
  for (size_t i = 0; i < TRAFFIC / KIB; i++) {
    replace(mutator, i % SLOTS, KIB);
    item *fresh = roots.table[i % SLOTS];
    neap_store(mutator, &fresh->next, allocated(neap_weak_new(mutator, fresh)));
    require(neap_finalizer_add(mutator, fresh), "a finalizer was refused");
    for (item *dead; (dead = neap_finalizer_next(mutator));)
      require(!neap_weak_get(mutator, (neap_weak *)dead->next), "a weak reference was not cleared");
  }
}

static void limit(neap_mutator *mutator) {
  turn_ring(mutator, KIB, 24 * MIB, TRAFFIC);
}

static void snapshot(neap_mutator *mutator) {
  grow_list(mutator, MIB, 1);
  neap_error error;
  char path[] = P_tmpdir "/neap-probe-XXXXXX";
  int file = mkstemp(path);
  if (file < 0)
    result_fail("cannot make a file in %s", P_tmpdir);
  bool written = neap_snapshot_write(mutator, path, &error);
  close(file);
  unlink(path);
  if (!written)
    result_fail("%s", error.message);
  make_garbage(mutator, SMALL, TRAFFIC / 2);
  neap_collect(mutator, NEAP_FULL);
}

enum { QUEUED = 16384 };
static uint64_t falsely_kept_bytes;

uint64_t probes_falsely_kept_bytes(void) {
  return falsely_kept_bytes;
}

/* In whole KiB, since a compiler may keep an item or two in registers. */
static void count_false_survivors(const neap_event *event, void *unused) {
  (void)unused;
  if (event->kind == NEAP_EVENT_CYCLE && event->after_bytes > (uint64_t)QUEUED * SMALL)
    falsely_kept_bytes += (event->after_bytes - (uint64_t)QUEUED * SMALL) / KIB * KIB;
}

/* A stale word that points to any dead item keeps all the later ones. */
static void queue(neap_mutator *mutator) {
  require(neap_subscribe(probed_heap, count_false_survivors, NULL), "the subscription was refused");
  const neap_type *type =
      type_new(&(neap_type_info){.name = "link", .size = SMALL, .refs = NEAP_SLOT(item, next)});
  item *last = roots.list = allocated(neap_alloc(mutator, type));
  for (size_t i = 1; i < TRAFFIC / SMALL; i++) {
    item *fresh = allocated(neap_alloc(mutator, type));
    neap_store(mutator, &last->next, fresh);
    last = fresh;
    if (i >= QUEUED)
      roots.list = roots.list->next;
  }
}

/* The limit is stated, because its default comes from the machine. */
#define ROOMY "heap-limit=1G"

const probe probes[] = {
    {"churn", churn, .options = ROOMY},
    {"growth", growth, .options = ROOMY},
    {"ring", ring, .options = ROOMY},
    {"remembered", remembered, .options = ROOMY},
    {"phases", phases, .options = ROOMY},
    {"types", types, .options = ROOMY},
    {"large", large, .options = ROOMY},
    {"sparse", sparse, .options = ROOMY},
    {"spike", spike, .options = ROOMY},
    {"reduce", reduce, .options = ROOMY},
    {"external", external, .options = ROOMY},
    {"weak", weak, .options = ROOMY},
    {"limit", limit, .options = "heap-limit=32M"},
    {"snapshot", snapshot, .options = ROOMY},
    {"queue", queue, .options = ROOMY ",generational=off", .scans_stack = true},
    {0},
};
