/* Comparison, and what self-checking programs and benchmarks need. */
#include "runtime.h"

enum { MOST_NESTING = 200 };

static bool equal(ebb_thread *thread, value a, value b, int nesting);

static bool equal_vectors(ebb_thread *thread, value a, value b, int nesting) {
  size_t length = ebb_vector_length(a);
  bool same = length == ebb_vector_length(b);
  for (size_t i = 0; same && i < length; i++)
    same = equal(thread, ebb_vector_item(a, i), ebb_vector_item(b, i), nesting + 1);
  return same;
}

static bool equal(ebb_thread *thread, value a, value b, int nesting) {
  if (nesting > MOST_NESTING)
    ebb_fail(thread, "cannot compare values that are nested more than 200 deep");
  neap_safepoint(thread->mutator);
  for (; kind_of(a) == PAIR && kind_of(b) == PAIR; a = cdr(a), b = cdr(b))
    if (!equal(thread, car(a), car(b), nesting + 1))
      return false;
  if (kind_of(a) == NUMBER && kind_of(b) == NUMBER)
    return to_number(a) == to_number(b);
  return a == b ||
         (kind_of(a) == VECTOR && kind_of(b) == VECTOR && equal_vectors(thread, a, b, nesting));
}

DEFINE_PRIMITIVE(is_identical) {
  return from_bool(args[0] == args[1]);
}

DEFINE_PRIMITIVE(is_equal) {
  return from_bool(equal(thread, args[0], args[1], 0));
}

DEFINE_PRIMITIVE(negate) {
  return from_bool(args[0] == FALSE);
}

DEFINE_PRIMITIVE(check) {
  value wanted = count == 2 ? args[1] : TRUE;
  if (equal(thread, args[0], wanted, 0))
    return TRUE;
  char text[201];
  snprintf(text, sizeof text, "%s", ebb_print(thread, &wanted, 1, true)->bytes);
  ebb_fail_expecting(thread, text, args[0]);
}

DEFINE_PRIMITIVE(collect) {
  bool eden = count == 1;
  if (eden && args[0] != ebb_symbol(thread, "eden"))
    ebb_fail_expecting(thread, "eden, or no argument", args[0]);
  neap_collect(thread->mutator, eden ? NEAP_EDEN : NEAP_FULL);
  ebb_close_dead_files(thread);
  return TRUE;
}

DEFINE_PRIMITIVE(tick) {
  const ebb_options *options = &thread->machine->options;
  if (options->tick)
    options->tick(options->data);
  return TRUE;
}

static const primitive primitives[] = {
    {"eq?", 2, 2, is_identical},
    {"equal?", 2, 2, is_equal},
    {"not", 1, 1, negate},
    {"check", 1, 2, check},
    {"collect", 0, 1, collect},
    {"tick", 0, 0, tick},
    {0},
};

const module ebb_checks = {NULL, primitives};
