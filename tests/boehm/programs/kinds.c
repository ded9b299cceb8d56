/* Kinds of object that the program defines, by a descriptor or by a mark procedure. */
#include "tests/boehm/support/client.h"

#include <gc/gc_mark.h>
#include <stdlib.h>

enum { ENVIRONMENT = 1234 };

/* Boehm also calls the procedure on free cells, which are zero but for the first word. */
typedef struct {
  void *unused;
  item **slots; /* from malloc, where only the procedure looks */
  size_t count;
} vector;

static int vector_kind;

static struct GC_ms_entry *mark_vector(GC_word *object, struct GC_ms_entry *top,
                                       struct GC_ms_entry *limit, GC_word environment) {
  vector *self = (vector *)object;
  CHECK(environment == ENVIRONMENT);
  for (size_t i = 0; i < self->count; i++)
    top = GC_MARK_AND_PUSH(self->slots[i], top, limit, (void **)object);
  return top;
}

static int new_kind(GC_word descriptor, bool adds_size) {
  return (int)GC_new_kind(GC_new_free_list(), descriptor, adds_size, true);
}

static vector *new_vector(void) {
  vector *self = GC_generic_malloc(sizeof *self, vector_kind);
  CHECK(self && is_filled(self, 0, sizeof *self));
  self->slots = calloc(WATCHED, sizeof(item *));
  CHECK(self->slots);
  self->count = WATCHED;
  return self;
}

static void a_procedure_decides_what_is_kept(void) {
  vector *self = new_vector();
  const watch *group = fill(self->slots, WATCHED);
  CHECK(all_live(group));
  self->count = 0;
  CHECK(most_die(group));
  GC_reachable_here(self);
}

static void what_a_procedure_marks_is_traced(void) {
  vector *self = new_vector();
  vector *inner = new_vector();
  self->slots[0] = new_item(0);
  self->slots[0]->next = (item *)inner;
  CHECK(all_live(fill(inner->slots, WATCHED)));
  GC_reachable_here(self);
}

static void a_length_covers_the_first_words(void) {
  item **object = GC_generic_malloc(2 * WATCHED * sizeof(item *),
                                    new_kind(WATCHED * sizeof(item *) | GC_DS_LENGTH, false));
  const watch *within = fill(object, WATCHED);
  CHECK(most_die(fill(object + WATCHED, WATCHED)));
  CHECK(all_live(within));
  GC_reachable_here(object);
}

static void a_length_may_be_the_objects_own(void) {
  item **object = GC_generic_malloc(WATCHED * sizeof(item *), new_kind(GC_DS_LENGTH, true));
  CHECK(all_live(fill(object, WATCHED)));
  GC_reachable_here(object);
}

/* No write to the object itself tells of these changes. */
static void what_a_procedure_reads_may_change_during_marking(void) {
  keep_ballast();
  vector *self = new_vector();
  juggle(self->slots, WATCHED, 1);
  GC_reachable_here(self);
}

int main(void) {
  GC_INIT();
  vector_kind = new_kind(GC_MAKE_PROC(GC_new_proc(mark_vector), ENVIRONMENT), false);
  RUN(a_procedure_decides_what_is_kept);
  RUN(what_a_procedure_marks_is_traced);
  RUN(a_length_covers_the_first_words);
  RUN(a_length_may_be_the_objects_own);
  RUN(what_a_procedure_reads_may_change_during_marking);
}
