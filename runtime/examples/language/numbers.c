#include "runtime.h"

#include <math.h>

size_t ebb_expect_index(ebb_thread *thread, value any, size_t bound) {
  double number = expect_number(thread, any);
  if (number >= 0 && number < (double)bound && number == (double)(size_t)number)
    return (size_t)number;
  char wanted[64];
  snprintf(wanted, sizeof wanted, "a whole number below %zu", bound);
  ebb_fail_expecting(thread, wanted, any);
}

DEFINE_PRIMITIVE(add) {
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += expect_number(thread, args[i]);
  return from_number(sum);
}

DEFINE_PRIMITIVE(multiply) {
  double product = 1;
  for (size_t i = 0; i < count; i++)
    product *= expect_number(thread, args[i]);
  return from_number(product);
}

DEFINE_PRIMITIVE(subtract) {
  double first = expect_number(thread, args[0]);
  return from_number(count == 1 ? -first : first - to_number(add(thread, args + 1, count - 1)));
}

DEFINE_PRIMITIVE(divide) {
  return from_number(expect_number(thread, args[0]) / expect_number(thread, args[1]));
}

DEFINE_PRIMITIVE(remainder_of) {
  return from_number(fmod(expect_number(thread, args[0]), expect_number(thread, args[1])));
}

DEFINE_PRIMITIVE(round_down) {
  return from_number(floor(expect_number(thread, args[0])));
}

DEFINE_PRIMITIVE(is_same) {
  return from_bool(expect_number(thread, args[0]) == expect_number(thread, args[1]));
}

DEFINE_PRIMITIVE(is_less) {
  return from_bool(expect_number(thread, args[0]) < expect_number(thread, args[1]));
}

DEFINE_PRIMITIVE(is_greater) {
  return from_bool(expect_number(thread, args[0]) > expect_number(thread, args[1]));
}

static const primitive primitives[] = {
    {"+", 0, ANY_COUNT, add},
    {"*", 0, ANY_COUNT, multiply},
    {"-", 1, ANY_COUNT, subtract},
    {"/", 2, 2, divide},
    {"remainder", 2, 2, remainder_of},
    {"floor", 1, 1, round_down},
    {"=", 2, 2, is_same},
    {"<", 2, 2, is_less},
    {">", 2, 2, is_greater},
    {0},
};

const module ebb_numbers = {NULL, primitives};
