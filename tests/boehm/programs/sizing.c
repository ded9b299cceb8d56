/* The heap's least and greatest size, and what happens at the greatest. */
#include "tests/boehm/support/client.h"

#include <stdlib.h>
#include <string.h>

#define LIMIT (16 * MIB)
#define PIECE (64 * KIB - 64)

static void *volatile pieces[2 * LIMIT / PIECE];
static size_t refused_bytes;
static char reserve;

static void *use_reserve(size_t bytes) {
  refused_bytes = bytes;
  return &reserve;
}

static void garbage_never_reaches_the_limit(void) {
  for (size_t i = 0; i < 2 * COUNT(pieces); i++)
    CHECK(GC_MALLOC_ATOMIC(PIECE));
}

static void live_data_does(void) {
  size_t count = 0;
  while ((pieces[count] = GC_MALLOC_ATOMIC(PIECE)))
    CHECK(++count * PIECE <= LIMIT);
  CHECK(count * PIECE > LIMIT / 2);
  CHECK(!GC_expand_hp(LIMIT));
}

static void the_handler_gives_the_result(void) {
  GC_oom_func before = GC_get_oom_fn();
  GC_set_oom_fn(use_reserve);
  /* The header promises the compiler that a result is no other object. */
  void *(*volatile allocate)(size_t) = GC_malloc;
  CHECK(allocate(LIMIT) == &reserve);
  CHECK(refused_bytes >= LIMIT && refused_bytes < LIMIT + 16); /* Boehm may add its padding */
  GC_set_oom_fn(before);
}

static void a_failed_resize_keeps_the_object(void) {
  memset(pieces[0], 'x', PIECE);
  CHECK(!GC_REALLOC(pieces[0], LIMIT));
  CHECK(is_filled(pieces[0], 'x', PIECE));
}

static void there_is_room_again_once_it_dies(void) {
  for (size_t i = 0; i < COUNT(pieces); i++)
    pieces[i] = NULL;
  collect();
  garbage_never_reaches_the_limit();
}

static void the_limit_may_be_lifted(void) {
  static const volatile size_t absurd = SIZE_MAX / 2;
  GC_set_max_heap_size(0);
  CHECK(GC_MALLOC_ATOMIC(2 * LIMIT));
  CHECK(!GC_MALLOC(absurd));
}

static bool collects_continuously(void) {
  const char *options = secure_getenv("NEAP_OPTIONS");
  return options && strstr(options, "continuous=on");
}

/* Without the expansion each library collects at least four times here. */
static void an_expanded_heap_collects_less_often(void) {
  CHECK(GC_expand_hp(256 * MIB));
  collect();
  GC_word before = GC_get_gc_no();
  for (size_t total = 0; total < 80 * MIB; total += PIECE)
    CHECK(GC_MALLOC_ATOMIC(PIECE));
  CHECK(GC_get_gc_no() <= before + 1 || collects_continuously());
}

int main(void) {
  GC_INIT();
  GC_set_warn_proc(GC_ignore_warn_proc); /* each library has its own words */
  GC_set_max_heap_size(LIMIT);
  RUN(garbage_never_reaches_the_limit);
  RUN(live_data_does);
  RUN(the_handler_gives_the_result);
  RUN(a_failed_resize_keeps_the_object);
  RUN(there_is_room_again_once_it_dies);
  RUN(the_limit_may_be_lifted);
  RUN(an_expanded_heap_collects_less_often);
}
