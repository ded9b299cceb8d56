#include "tsan/stress/side_heap.h"

#include "tsan/stress/stress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 32, MOST_ADDS = 48, LONGEST_STEP_NS = 50000 };
/* The first is more than an eden, so it would start one if anything could. */
enum { TEMPTING_BYTES = 6 << 20, PIECE_BYTES = 256 << 10, FILL_DOUBLINGS = 9 };

typedef struct {
  uint64_t stamp; /* 0 once destroyed */
  bool stalls;
} item;

typedef enum { ITEM, SHELF, EARLY_INDEX, LATE_INDEX, BALLAST, SIDE_TYPES } side_type;

/* Item i is held by slot i of the shelf, and by weak slot i of the index. */
struct side_heap {
  uint64_t random;
  neap_heap *heap;
  neap_mutator *mutator;
  const neap_type *types[SIDE_TYPES];
  neap_handle *shelf, *index;
  side_type index_type;
  item *items[ITEMS]; /* NULL once dropped */
  uint64_t stamps[ITEMS];
  uint64_t made;
  _Atomic uint64_t destroyed;
  bool logs;
  uint64_t unheard_cycles; /* at most; from before the callback was set */
  uint64_t cycles_logged;  /* plain, so that TSan sees calls that overlap or come too late */
  void (*stall)(void *data);
  void *stall_data;
};

static void destroy_item(void *object, void *data) {
  side_heap *side = data;
  item *dead = object;
  EXPECT(dead->stamp % 2 == 1, "the side heap's item at %p was destroyed twice", object);
  dead->stamp = 0;
  if (dead->stalls)
    side->stall(side->stall_data);
  BUMP(side->destroyed, 1);
}

static void hear_warning(const char *message, void *data) {
  side_heap *side = data;
  side->cycles_logged += strncmp(message, "gc ", 3) == 0;
  if (strstr(message, "(other heaps)"))
    BUMP(run.squeezes, 1);
}

static uint64_t cycles_of(const side_heap *side) {
  neap_stats stats;
  neap_stats_read(side->heap, &stats);
  return stats.eden_collections + stats.full_collections;
}

static void *new_object(side_heap *side, side_type type, size_t elements) {
  void *object = type == ITEM ? neap_alloc(side->mutator, side->types[type])
                              : neap_alloc_array(side->mutator, side->types[type], elements);
  EXPECT(object, "cannot allocate in a side heap");
  return object;
}

static item *new_item(side_heap *side) {
  item *fresh = new_object(side, ITEM, 0);
  fresh->stamp = random_bits(&side->random) | 1;
  side->made++;
  return fresh;
}

static void **slot_in(const neap_handle *array, size_t place) {
  return (void **)neap_handle_get(array) + place;
}

static void drop(side_heap *side, size_t place) {
  neap_store(side->mutator, slot_in(side->shelf, place), NULL);
  side->items[place] = NULL;
}

static void restock(side_heap *side) {
  for (size_t place = 0; place < ITEMS; place++) {
    if (side->items[place])
      continue;
    item *fresh = side->items[place] = new_item(side);
    side->stamps[place] = fresh->stamp;
    neap_store(side->mutator, slot_in(side->shelf, place), fresh);
    neap_store(side->mutator, slot_in(side->index, place), fresh);
  }
}

static void check_item(const side_heap *side, size_t place, const item *found) {
  EXPECT(found && found->stamp == side->stamps[place],
         "lost object: item %zu of a side heap, at %p", place, (const void *)found);
}

/* Whatever was dropped must have been through a full collection since. */
static void check_stock(const side_heap *side) {
  for (size_t place = 0; place < ITEMS; place++) {
    EXPECT_EQUAL(word_of(*slot_in(side->shelf, place)), word_of(side->items[place]));
    const item *indexed = neap_weak_load(side->mutator, slot_in(side->index, place));
    EXPECT(indexed == side->items[place], "weak slot %zu of a side heap is %p, not %p", place,
           (const void *)indexed, (void *)side->items[place]);
    if (indexed)
      check_item(side, place, indexed);
  }
}

/* Pieces that are never touched cost little time, even under TSan. */
static void make_ballast(side_heap *side, size_t bytes) {
  for (size_t made = 0; made < bytes; made += PIECE_BYTES)
    new_object(side, BALLAST, PIECE_BYTES);
}

/* The amounts differ widely, so that the heaps' shares of spare memory keep changing. */
static void fill(side_heap *side) {
  make_ballast(side, (size_t)PIECE_BYTES << random_below(&side->random, FILL_DOUBLINGS));
}

static void move_index(side_heap *side) {
  void **fresh = new_object(side, side->index_type, ITEMS);
  for (size_t place = 0; place < ITEMS; place++)
    neap_weak_move(side->mutator, &fresh[place], slot_in(side->index, place));
  neap_handle_set(side->mutator, side->index, fresh);
}

static void renew_index(side_heap *side) {
  side->index_type = one_in(&side->random, 2) ? EARLY_INDEX : LATE_INDEX;
  move_index(side);
}

static bool step(side_heap *side) {
  return neap_step(side->mutator,
                   one_in(&side->random, 2) ? 0 : random_below(&side->random, LONGEST_STEP_NS));
}

/* Moves keep nothing alive, so the collection that the steps make must clear all that was dropped.
 */
static void step_through_collection(side_heap *side) {
  for (size_t place = 0; place < ITEMS; place++)
    if (one_in(&side->random, 2))
      drop(side, place);
  while (!step(side))
    renew_index(side);
  check_stock(side);
}

/* ---- The order of finalizers ---- */

/* The places of the items that have finalizers, once for each add and in that order. */
typedef struct {
  size_t places[MOST_ADDS];
  size_t count;
} add_list;

static bool is_listed(const add_list *adds, size_t place) {
  for (size_t i = 0; i < adds->count; i++)
    if (adds->places[i] == place)
      return true;
  return false;
}

static void cancel(const side_heap *side, add_list *adds, size_t place, item *object) {
  EXPECT_EQUAL(neap_finalizer_cancel(side->mutator, object), is_listed(adds, place));
  size_t kept = 0;
  for (size_t i = 0; i < adds->count; i++)
    if (adds->places[i] != place)
      adds->places[kept++] = adds->places[i];
  adds->count = kept;
}

/* Edens and the steps of a full collection come between, and must not disturb the order. */
static void add_finalizers(side_heap *side, add_list *adds) {
  bool is_stepping = false;
  for (size_t left = random_below(&side->random, MOST_ADDS); left > 0; left--) {
    size_t place = random_below(&side->random, ITEMS);
    if (one_in(&side->random, 8)) {
      cancel(side, adds, place, side->items[place]);
    } else {
      EXPECT(neap_finalizer_add(side->mutator, side->items[place]), "cannot add a finalizer");
      adds->places[adds->count++] = place;
    }
    if (one_in(&side->random, 16))
      is_stepping = !step(side);
    if (one_in(&side->random, 16))
      neap_collect(side->mutator, NEAP_EDEN);
  }
  while (is_stepping)
    is_stepping = !step(side);
}

/* A late index still has those that wait in the queue, so they can be cancelled there. */
static void cancel_queued(side_heap *side, add_list *adds) {
  for (size_t place = 0; place < ITEMS; place++) {
    item *revived = neap_weak_load(side->mutator, slot_in(side->index, place));
    EXPECT_EQUAL(revived != NULL, side->index_type == LATE_INDEX && is_listed(adds, place));
    if (revived && one_in(&side->random, 4))
      cancel(side, adds, place, revived);
  }
}

/* With automatic collection off, all the items die in the one collection that is asked for. */
static void finalize_in_order(side_heap *side) {
  EXPECT(neap_set_automatic(side->heap, false), "automatic collection had turned itself off");
  neap_collect(side->mutator, NEAP_FULL); /* outlasts any that was due already */
  uint64_t cycles = cycles_of(side);
  make_ballast(side, TEMPTING_BYTES);
  EXPECT(cycles_of(side) == cycles, "a side heap collected with automatic collection off");

  add_list adds = {0};
  add_finalizers(side, &adds);
  EXPECT(!neap_finalizer_pending(side->mutator), "a reachable item was queued");
  for (size_t place = 0; place < ITEMS; place++)
    drop(side, place);
  while (!step(side))
    move_index(side); /* a late one must not lose what is about to be revived */
  EXPECT_EQUAL(neap_finalizer_pending(side->mutator), adds.count > 0);
  cancel_queued(side, &adds);
  for (size_t i = 0; i < adds.count; i++) {
    const item *next = neap_finalizer_next(side->mutator);
    EXPECT(next && next->stamp == side->stamps[adds.places[i]],
           "finalizer %zu of %zu came out of turn, or its item was lost", i, adds.count);
  }
  EXPECT(!neap_finalizer_next(side->mutator) && !neap_finalizer_pending(side->mutator),
         "more finalizers were queued than added");
  EXPECT(!neap_set_automatic(side->heap, true), "automatic collection had turned itself on");
}

/* ---- Visits ---- */

static void register_types(side_heap *side) {
  const neap_type_info infos[SIDE_TYPES] = {
      [ITEM] = {.name = "item", .size = sizeof(item), .destroy = destroy_item, .data = side},
      [SHELF] = {.name = "shelf", .element_size = 8, .element_refs = 1},
      [EARLY_INDEX] = {.name = "early index", .element_size = 8, .element_weak_refs = 1},
      [LATE_INDEX] = {.name = "late index", .element_size = 8, .element_late_weak_refs = 1},
      [BALLAST] = {.name = "ballast", .element_size = 1, .no_zeroing = true},
  };
  for (side_type type = 0; type < SIDE_TYPES; type++) {
    neap_error error;
    side->types[type] = neap_type_register(side->heap, &infos[type], &error);
    EXPECT(side->types[type], "%s", error.message);
  }
}

static void create_heap(side_heap *side, bool is_concurrent) {
  static const char *const variants[] = {"", "verify=on,", "retain-blocks=0,", "markers=3,"};
  char options[80];
  side->logs = !one_in(&side->random, 4); /* which orders threads, and can hide races */
  snprintf(options, sizeof options, "%s%s%sheap-limit=64M", side->logs ? "log=gc," : "",
           is_concurrent ? "" : "concurrent=off,",
           variants[random_below(&side->random, sizeof variants / sizeof *variants)]);
  neap_error error;
  side->heap = neap_heap_create(&(neap_config){.options = options, .precise_stacks = true}, &error);
  EXPECT(side->heap, "%s", error.message);
  neap_on_warning(side->heap, hear_warning, side);
  side->unheard_cycles = cycles_of(side);
}

side_heap *open_side_heap(uint64_t seed, bool is_concurrent) {
  side_heap *side = zeroed_memory(sizeof *side);
  side->random = seed;
  create_heap(side, is_concurrent);
  register_types(side);
  side->mutator = neap_attach(side->heap);
  EXPECT(side->mutator, "cannot attach");
  side->index_type = LATE_INDEX;
  side->shelf = neap_handle_new(side->mutator, new_object(side, SHELF, ITEMS));
  side->index = neap_handle_new(side->mutator, new_object(side, side->index_type, ITEMS));
  EXPECT(side->shelf && side->index, "cannot make a handle");
  restock(side);
  neap_leave(side->mutator);
  return side;
}

static void enter(const side_heap *side) {
  EXPECT(neap_reenter(side->mutator), "a mutator that was left counted as this thread's");
  check_stock(side);
}

void visit_side_heap(side_heap *side) {
  static void (*const errands[])(side_heap *) = {fill, fill, renew_index, step_through_collection,
                                                 finalize_in_order};
  enter(side);
  errands[random_below(&side->random, sizeof errands / sizeof *errands)](side);
  restock(side);
  neap_leave(side->mutator);
}

/* It only requests, so that the heap is left, and may be closed, with a cycle under way. */
static void request_collection(const side_heap *side) {
  neap_defer_begin(side->mutator);
  neap_collect(side->mutator, NEAP_FULL);
  neap_defer_end(side->mutator);
  neap_safepoint(side->mutator);
}

void stall_side_heap(side_heap *side, void (*stall)(void *data), void *data) {
  enter(side);
  side->stall = stall;
  side->stall_data = data;
  new_item(side)->stalls = true;
  request_collection(side);
  neap_leave(side->mutator);
}

void close_side_heap(side_heap *side) {
  if (one_in(&side->random, 2)) { /* or else it is detached while it is left */
    enter(side);
    if (one_in(&side->random, 2))
      request_collection(side);
    else
      step(side);
  }
  neap_detach(side->mutator);
  uint64_t cycles = cycles_of(side) - side->unheard_cycles;
  neap_heap_destroy(side->heap);
  EXPECT_EQUAL(PEEK(side->destroyed), side->made);
  EXPECT(!side->logs || side->cycles_logged >= cycles,
         "only %" PRIu64 " of %" PRIu64 " log lines reached the callback", side->cycles_logged,
         cycles);
  free(side);
  BUMP(run.side_heaps_destroyed, 1);
}
