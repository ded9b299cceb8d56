#include "runtime.h"

value ebb_cons(ebb_thread *thread, value first, value rest) {
  pair *fresh = new_object(thread, PAIR_TYPE);
  *fresh = (pair){first, rest};
  return box(fresh, PAIR);
}

size_t ebb_length(ebb_thread *thread, value list) {
  size_t length = 0;
  for (value rest = list; rest != NIL; rest = cdr(rest), length++) {
    if (kind_of(rest) != PAIR)
      ebb_fail_expecting(thread, "a list", list);
    neap_safepoint(thread->mutator); /* a long loop that does not allocate must poll */
  }
  return length;
}

value ebb_reverse(ebb_thread *thread, value list) {
  value reversed = NIL;
  for (size_t left = ebb_length(thread, list); left > 0; left--, list = cdr(list))
    reversed = ebb_cons(thread, car(list), reversed);
  return reversed;
}

DEFINE_PRIMITIVE(make_pair) {
  return ebb_cons(thread, args[0], args[1]);
}

DEFINE_PRIMITIVE(first_of) {
  return ((const pair *)expect(thread, args[0], PAIR))->car;
}

DEFINE_PRIMITIVE(rest_of) {
  return ((const pair *)expect(thread, args[0], PAIR))->cdr;
}

DEFINE_PRIMITIVE(make_list) {
  value list = NIL;
  while (count > 0)
    list = ebb_cons(thread, args[--count], list);
  return list;
}

DEFINE_PRIMITIVE(length_of) {
  return from_number((double)ebb_length(thread, args[0]));
}

DEFINE_PRIMITIVE(reverse) {
  return ebb_reverse(thread, args[0]);
}

DEFINE_PRIMITIVE(is_null) {
  return from_bool(args[0] == NIL);
}

DEFINE_PRIMITIVE(is_pair) {
  return from_bool(kind_of(args[0]) == PAIR);
}

static const module_type types[] = {
    {PAIR_TYPE,
     {.name = "pair", .size = sizeof(pair), .refs = NEAP_SLOT(pair, car) | NEAP_SLOT(pair, cdr)}},
    {0},
};

static const primitive primitives[] = {
    {"cons", 2, 2, make_pair},         {"car", 1, 1, first_of},     {"cdr", 1, 1, rest_of},
    {"list", 0, ANY_COUNT, make_list}, {"length", 1, 1, length_of}, {"reverse", 1, 1, reverse},
    {"null?", 1, 1, is_null},          {"pair?", 1, 1, is_pair},    {0},
};

const module ebb_lists = {types, primitives};
