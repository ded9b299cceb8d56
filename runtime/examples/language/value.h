/* NaN-boxed values. A value is a double, unless its top 16 bits are BOX_TAG, which no arithmetic
 * produces. Then the rest is an address, with its kind in the 4 bits that alignment leaves free.
 *
 * The collector needs to know only the tag and the address mask (see ebb_config). The kind merely
 * makes the word point a few bytes into its object, and an address outside the heap is ignored. */
#ifndef EBB_VALUE_H
#define EBB_VALUE_H

#include <neap/neap.h>
#include <string.h>

typedef uint64_t value;

typedef enum {
  CONSTANT,
  PAIR,
  STRING,
  SYMBOL,
  VECTOR,
  WEAK_MAP,
  CLOSURE,
  PRIMITIVE,
  COROUTINE,
  CHANNEL,
  FILE_PORT,
  INTERNAL, /* never seen by a program */
  NUMBER
} value_kind;

#define BOX_TAG UINT64_C(0xfffc000000000000)
#define ADDRESS_MASK UINT64_C(0x0000ffffffffffff)
#define KIND_MASK UINT64_C(15)

#define NIL (BOX_TAG | 0x10)
#define FALSE (BOX_TAG | 0x20)
#define TRUE (BOX_TAG | 0x30)
#define UNSET (BOX_TAG | 0x40) /* a variable before its definition has run */

static inline value box(const void *object, value_kind kind) {
  return BOX_TAG | (uintptr_t)object | kind;
}

static inline void *unbox(value boxed) {
  return (void *)(uintptr_t)(boxed & ADDRESS_MASK & ~KIND_MASK);
}

static inline value_kind kind_of(value any) {
  return (any & ~ADDRESS_MASK) == BOX_TAG ? (value_kind)(any & KIND_MASK) : NUMBER;
}

static inline value from_bool(bool truth) {
  return truth ? TRUE : FALSE;
}

static inline value from_number(double number) {
  value bits;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

static inline double to_number(value bits) {
  double number;
  memcpy(&number, &bits, sizeof number);
  return number;
}

/* Where Neap takes or returns an object as a `void *`, any word will do. */
static inline void *to_word(value any) {
  return (void *)(uintptr_t)any;
}

static inline value from_word(void *word) {
  return (uintptr_t)word;
}

#endif
