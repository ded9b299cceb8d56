/* A *size class* is a range of sizes that get the same cell, so that arrays of many lengths can
 * share spans. It also says how many cells a span has, for arrays and for types of a fixed size. */
#ifndef NP_HEAP_SIZE_CLASSES_H
#define NP_HEAP_SIZE_CLASSES_H

#include "runtime/heap/block.h"

typedef struct {
  uint32_t cell_size;  /* bytes: the largest size in the class */
  uint32_t span_cells; /* 1 if its objects are large: each is then only rounded up to a granule */
} np_size_class;

enum { NP_MAX_SIZE_CLASSES = 96, NP_MAX_ALIGNMENT = 4096 };
_Static_assert(NP_MAX_CLASS_CELL % NP_MAX_ALIGNMENT == 0, "every alignment has the largest class");

typedef struct {
  uint8_t by_granules[NP_MAX_SMALL_CELL / NP_GRANULE + 1]; /* the inline path's table of classes */
  np_size_class classes[NP_MAX_SIZE_CLASSES];              /* from the smallest up */
  size_t count;
} np_size_classes;

/* For a zeroed struct. Every cell's size is a multiple of `alignment`, and so its address is. */
void np_size_classes_init(np_size_classes *sizes, size_t alignment);
/* An index into `classes`. `bytes` is at most NP_MAX_CLASS_CELL. */
size_t np_size_class_of(const np_size_classes *sizes, size_t bytes);

#endif
