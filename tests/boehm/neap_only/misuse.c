/* Usage: misuse CASE. Makes one call that Neap refuses. */
#include "tests/boehm/support/client.h"

#include <gc/gc_inline.h>
#include <gc/gc_mark.h>
#include <gc/gc_typed.h>
#include <string.h>
#include <ucontext.h>

static void *words[2];

static void free_foreign(void) {
  GC_free(words);
}

static void free_interior(void) {
  GC_free(&new_item(0)->id);
}

static void free_twice(void) {
  void *object = GC_malloc_uncollectable(8);
  GC_free(object);
  GC_free(object);
}

static void resize_foreign(void) {
  words[0] = GC_realloc(words, 8);
}

static void unknown_kind(void) {
  words[0] = GC_generic_malloc(8, 12);
}

static void list_of_unknown_kind(void) {
  GC_generic_malloc_many(16, -1, words);
}

static void list_of_uncollectable(void) {
  GC_generic_malloc_many(16, GC_I_NORMAL + 1, words);
}

static void new_kind(GC_word descriptor, bool adds_size) {
  GC_new_kind(GC_new_free_list(), descriptor, adds_size, true);
}

static void kind_per_object(void) {
  new_kind(GC_DS_PER_OBJECT, false);
}

static void typed_per_object(void) {
  words[0] = GC_malloc_explicitly_typed(8, GC_DS_PER_OBJECT);
}

static void size_added_to_bitmap(void) {
  new_kind(GC_DS_BITMAP, true);
}

static void unknown_procedure(void) {
  new_kind(GC_MAKE_PROC(20, 0), false);
}

static void too_many_kinds(void) {
  for (int i = 0; i < 1000; i++)
    new_kind(GC_DS_LENGTH, true);
}

static void too_many_procedures(void) {
  for (int i = 0; i < 1000; i++)
    GC_new_proc(NULL);
}

static void push_all(void) {
  GC_push_all(words, words + 1);
}

static void push_all_eager(void) {
  GC_push_all_eager(words, words + 1);
}

static void push_conditional(void) {
  GC_push_conditional(words, words + 1, true);
}

static void set_mark_bit(void) {
  GC_set_mark_bit(new_item(0));
}

static void odd_link(void) {
  GC_general_register_disappearing_link((void **)((uintptr_t)words + 1), new_item(0));
}

static void move_to_null(void) {
  GC_move_disappearing_link(words, words[0]);
}

static void link_in_no_object(void) {
  GC_register_disappearing_link(words);
}

static void zero_divisor(void) {
  GC_set_free_space_divisor(0);
}

static void unknown_stack(void) {
  static char stack[256 * KIB];
  ucontext_t own;
  ucontext_t other;
  CHECK(getcontext(&other) == 0);
  other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  other.uc_link = &own;
  makecontext(&other, GC_gcollect, 0);
  CHECK(swapcontext(&own, &other) == 0);
}

#define CASE(function)                                                                             \
  { #function, function }

static const struct {
  const char *name;
  void (*function)(void);
} cases[] = {CASE(free_foreign),          CASE(free_interior),     CASE(free_twice),
             CASE(resize_foreign),        CASE(unknown_kind),      CASE(list_of_unknown_kind),
             CASE(list_of_uncollectable), CASE(kind_per_object),   CASE(typed_per_object),
             CASE(size_added_to_bitmap),  CASE(unknown_procedure), CASE(too_many_kinds),
             CASE(too_many_procedures),   CASE(push_all),          CASE(push_all_eager),
             CASE(push_conditional),      CASE(set_mark_bit),      CASE(odd_link),
             CASE(move_to_null),          CASE(link_in_no_object), CASE(zero_divisor),
             CASE(unknown_stack),         CASE(GC_abort_on_oom)};

int main(int argc, char **argv) {
  CHECK(argc == 2);
  GC_INIT();
  for (size_t i = 0; i < COUNT(cases); i++)
    if (strcmp(argv[1], cases[i].name) == 0)
      cases[i].function();
}
