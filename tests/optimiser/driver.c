/* Runs each generated loop at several sizes, collects inside it, and prints the names of those
 * whose objects died while in use. Exits with 0 unless it could not tell. */
#include "tests/optimiser/shapes.h"

#include <neap/neap.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noinline))

enum { WATCHED = 2, MOST_FIXED_BYTES = 2048, COLLECTED_STEPS = 3, FAR_INDEX = 1000 };

/* With room to spare in the cell, filling it, filling a block, and filling many. Each is rounded
 * down to whole elements. */
static const size_t sizes[] = {192, 256, 1000, 32 << 10, 256 << 10};

const neap_type *pair_type;
int always = 1;

static neap_heap *heap;
/* A type for each of a loop's objects, since a pointer to one would keep a neighbour alive. */
static const neap_type *array_types[WATCHED], *fixed_types[WATCHED][MOST_FIXED_BYTES + 1];
static size_t alive, steps, expected_steps;
static bool lost;

static void require(bool condition, const char *failure) {
  if (!condition) {
    fprintf(stderr, "%s\n", failure);
    abort();
  }
}

static void count_death(void *object, void *data) {
  (void)object;
  (void)data;
  alive--;
}

static const neap_type *type_of(neap_type_info info) {
  neap_error error;
  const neap_type *type = neap_type_register(heap, &info, &error);
  require(type, error.message);
  return type;
}

void *watched_array(neap_mutator *me, int which, size_t bytes) {
  alive++;
  return neap_alloc_array(me, array_types[which], bytes);
}

void *watched_fixed(neap_mutator *me, int which, size_t bytes) {
  require(bytes <= MOST_FIXED_BYTES, "a fixed object is too large for the driver");
  const neap_type **type = &fixed_types[which][bytes];
  if (!*type)
    *type = type_of((neap_type_info){.size = bytes, .destroy = count_death});
  alive++;
  return neap_alloc(me, *type);
}

pair *watched_in_pair(neap_mutator *me, int which, size_t bytes) {
  void *array = watched_array(me, which, bytes);
  pair *holder = neap_alloc(me, pair_type);
  holder->first = array;
  return holder;
}

/* A stale copy of an object's address, in a gap of a later frame, would hide a loss. */
static NOINLINE void wipe_stack(void) {
  char room[8 << 10];
  memset(room, 0, sizeof room);
  neap_keep_alive(room);
}

static NOINLINE void collect(neap_mutator *me) {
  size_t before = alive;
  neap_collect(me, NEAP_FULL);
  lost |= alive != before;
}

/* A pointer that is biased or that runs ahead is furthest out at one end of the loop. */
void step(neap_mutator *me) {
  steps++;
  if (expected_steps && (steps <= COLLECTED_STEPS || steps + COLLECTED_STEPS > expected_steps)) {
    wipe_stack();
    collect(me);
  }
}

static NOINLINE void run_once(neap_mutator *me, const shape *loop, long n) {
  char cushion[512] = {0}; /* puts the loop's frame where a later wipe leaves no gap */
  steps = 0;
  lost = false;
  wipe_stack();
  loop->run(me, n, FAR_INDEX);
  neap_keep_alive(cushion);
}

static NOINLINE void require_all_to_die(neap_mutator *me) {
  wipe_stack();
  neap_collect(me, NEAP_FULL);
  require(alive == 0, "a stale word keeps an object, and could hide a loss");
}

static bool loses_at(neap_mutator *me, const shape *loop, long n) {
  expected_steps = 0;
  neap_defer_begin(me); /* this run only counts the steps */
  run_once(me, loop, n);
  neap_defer_end(me);
  require_all_to_die(me);
  require(steps > 0, "a loop took no step");

  expected_steps = steps;
  run_once(me, loop, n);
  require_all_to_die(me);
  return lost;
}

static bool loses(neap_mutator *me, const shape *loop) {
  if (loop->fixed_count)
    return loses_at(me, loop, loop->fixed_count);
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
    if (loses_at(me, loop, (long)((sizes[i] - loop->header_size) / loop->element_size / 4 * 4)))
      return true;
  return false;
}

static long hide_on_purpose(neap_mutator *me, long n, long low) {
  (void)low;
  uintptr_t hidden = ~(uintptr_t)watched_array(me, 0, (size_t)n);
  __asm__ volatile("" : "+r"(hidden));
  step(me);
  return *(char *)~hidden;
}

int main(void) {
  neap_error error;
  /* Without threads, destructors have run by the time that a collection returns. */
  heap = neap_heap_create(&(neap_config){.options = "concurrent=off,heap-limit=64M"}, &error);
  require(heap, error.message);
  neap_mutator *me = neap_attach(heap);
  pair_type = type_of((neap_type_info){.size = sizeof(pair),
                                       .refs = NEAP_SLOT(pair, first) | NEAP_SLOT(pair, second)});
  for (size_t i = 0; i < WATCHED; i++)
    array_types[i] = type_of((neap_type_info){.element_size = 1, .destroy = count_death});

  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
    require(loses_at(me, &(shape){.run = hide_on_purpose}, (long)sizes[i]),
            "the driver missed the loss of a hidden object");
  size_t losses = 0;
  for (size_t i = 0; i < shape_count; i++)
    if (loses(me, &shapes[i])) {
      losses++;
      printf("lost: %s\n", shapes[i].name);
    }
  printf("%zu of %zu loops lose an object\n", losses, shape_count);
}
