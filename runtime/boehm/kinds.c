#include "runtime/boehm/kinds.h"

#include "runtime/boehm/table.h"
#include "runtime/os/report.h"

#include <stdlib.h>

/* A descriptor's two lowest bits say what the rest is. */
enum { LENGTH, BITMAP, PROCEDURE, IN_OBJECT, FORMS };

/* The rest of a PROCEDURE is a number and, above it, an argument. The numbers below
 * FIRST_PROCEDURE are the collector's own, and one stands for a bitmap that is too long to fit. */
enum { MOST_PROCEDURES = 64, FIRST_PROCEDURE = 8, LONG_BITMAP = 1, SHORT_BITMAP_WORDS = 62 };

const neap_type *nb_kinds[NB_MOST_KINDS];

/* Under the lock. A procedure is also read by markers, once a type has its number. */
static nb_table types; /* by descriptor */
static nb_mark_procedure *procedures[MOST_PROCEDURES];
static unsigned kind_count, procedure_count = FIRST_PROCEDURE;

static const neap_type *add_type(neap_heap *heap, neap_type_info info, const char *caller) {
  neap_error error;
  info.element_size = 8;
  const neap_type *type = neap_type_register(heap, &info, &error);
  NP_REQUIRE(type, "%s: %s", caller, error.message);
  return type;
}

void nb_kinds_start(neap_heap *heap) {
  static const neap_type_info first[] = {
      [NB_ATOMIC] = {.name = "atomic", .no_zeroing = true},
      [NB_SCANNED] = {.name = "scanned", .element_refs = 1},
      [NB_UNCOLLECTABLE] = {.name = "uncollectable", .element_refs = 1},
      [NB_ATOMIC_UNCOLLECTABLE] = {.name = "atomic uncollectable", .no_zeroing = true}};
  for (; kind_count < sizeof first / sizeof *first; kind_count++)
    nb_kinds[kind_count] = add_type(heap, first[kind_count], "GC_init");
}

static const neap_type *remember(nb_word descriptor, neap_type_info info, const char *caller) {
  const neap_type *type = add_type(nb_heap(), info, caller);
  nb_entry *entry = nb_table_put(&types, descriptor);
  NP_REQUIRE(entry, "%s: no memory for another descriptor", caller);
  entry->value = (uintptr_t)type;
  return type;
}

/* A NULL bitmap has every bit set. */
static const neap_type *add_typed(nb_word descriptor, const nb_word *bitmap, size_t words,
                                  const char *caller) {
  uint64_t *map = calloc(words / 64 + 1, sizeof *map);
  NP_REQUIRE(map, "%s: no memory for a descriptor of %zu words", caller, words);
  for (size_t word = 0; word * 64 < words; word++)
    map[word] = (bitmap ? bitmap[word] : UINT64_MAX) & np_low_bits(words - word * 64);
  const neap_type *type = remember(
      descriptor, (neap_type_info){.name = "typed", .size = 8 * words, .refs_map = map}, caller);
  free(map);
  return type;
}

static void call_procedure(void *object, neap_visitor *visitor, void *descriptor) {
  nb_word call = (uintptr_t)descriptor / FORMS;
  procedures[call % MOST_PROCEDURES](object, visitor, visitor, call / MOST_PROCEDURES);
}

/* In a descriptor the first word has the highest bit. */
static nb_word mirrored(nb_word bits) {
  nb_word result = 0;
  for (; bits; bits &= bits - 1)
    result |= np_bit(63 - np_lowest_bit(bits));
  return result;
}

const neap_type *nb_type_for(nb_word descriptor, const char *caller) {
  NP_REQUIRE(descriptor % FORMS != IN_OBJECT,
             "%s: Neap does not support GC_DS_PER_OBJECT descriptors", caller);
  const nb_entry *known = nb_table_find(&types, descriptor);
  if (known)
    return (const neap_type *)known->value;
  if (descriptor % FORMS == LENGTH)
    return add_typed(descriptor, NULL, descriptor / 8, caller);
  if (descriptor % FORMS == BITMAP) {
    nb_word bitmap = mirrored(descriptor - BITMAP);
    return add_typed(descriptor, &bitmap, bitmap ? np_highest_bit(bitmap) + 1 : 0, caller);
  }
  NP_REQUIRE(procedures[descriptor / FORMS % MOST_PROCEDURES],
             "%s was given a mark procedure that is not from GC_new_proc", caller);
  neap_type_info info = {
      .name = "marked by a procedure", .trace = call_procedure, .data = (void *)descriptor};
  return remember(descriptor, info, caller);
}

nb_word nb_describe(const nb_word *bitmap, size_t words) {
  while (words > 0 && !np_bit_test(bitmap, words - 1))
    words--;
  if (words <= SHORT_BITMAP_WORDS)
    return words > 0 ? mirrored(bitmap[0] & np_low_bits(words)) + BITMAP : LENGTH;
  nb_word descriptor = ((nb_word)types.count * MOST_PROCEDURES + LONG_BITMAP) * FORMS + PROCEDURE;
  add_typed(descriptor, bitmap, words, "GC_make_descriptor");
  return descriptor;
}

unsigned nb_add_kind(nb_word descriptor, bool adds_size) {
  NP_REQUIRE(kind_count < NB_MOST_KINDS, "GC_new_kind: there can be only %d kinds", NB_MOST_KINDS);
  NP_REQUIRE(!adds_size || descriptor % FORMS == LENGTH,
             "GC_new_kind: Neap can add an object's size only to a GC_DS_LENGTH descriptor");
  nb_kinds[kind_count] = adds_size ? nb_kinds[NB_SCANNED] : nb_type_for(descriptor, "GC_new_kind");
  return kind_count++;
}

unsigned nb_add_procedure(nb_mark_procedure *procedure) {
  NP_REQUIRE(procedure_count < MOST_PROCEDURES, "GC_new_proc: there can be only %d procedures",
             MOST_PROCEDURES - FIRST_PROCEDURE);
  procedures[procedure_count] = procedure;
  return procedure_count++;
}
