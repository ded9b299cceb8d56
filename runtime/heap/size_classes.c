#include "runtime/heap/size_classes.h"

enum { LARGEST_EXACT = 256, LARGEST_IN_ONE_BLOCK = NP_BLOCK_SIZE / 4 };

/* The classes over 8 KiB, where one block can be cut in too few ways. Each gives a cell at most 9/8
 * of the memory that the one before does, so no object wastes over an eighth of its size. Within
 * that, the spans are few and short, since a thread holds one for each class that it is using. */
static const struct {
  uint8_t blocks, cells;
} spans[] = {
    {3, 11}, {3, 10}, {1, 3},  {3, 8}, {2, 5},  {4, 9},  {1, 2},  /* up to 16 KiB */
    {5, 9},  {3, 5},  {2, 3},  {3, 4}, {4, 5},  {8, 9},  {1, 1},  /* 32 KiB */
    {9, 8},  {5, 4},  {4, 3},  {3, 2}, {5, 3},  {9, 5},  {2, 1},  /* 64 KiB */
    {9, 4},  {5, 2},  {8, 3},  {3, 1}, {10, 3}, {11, 3}, {4, 1},  /* 128 KiB */
    {9, 2},  {5, 1},  {11, 2}, {6, 1}, {13, 2}, {7, 1},  {15, 2}, /* 240 KiB */
};

static void add_class(np_size_classes *sizes, size_t alignment, size_t widest, size_t span_cells) {
  uint32_t cell_size = (uint32_t)(widest - widest % alignment);
  if (cell_size > (sizes->count ? sizes->classes[sizes->count - 1].cell_size : 0))
    sizes->classes[sizes->count++] = (np_size_class){cell_size, (uint32_t)span_cells};
}

static size_t first_to_fit(const np_size_classes *sizes, size_t from, size_t bytes) {
  while (sizes->classes[from].cell_size < bytes)
    from++;
  return from;
}

void np_size_classes_init(np_size_classes *sizes, size_t alignment) {
  /* Eight classes to each doubling, each widened as far as it can go without losing a cell. */
  for (size_t size = NP_GRANULE; size <= LARGEST_IN_ONE_BLOCK;
       size += np_max(NP_GRANULE, np_bit(np_highest_bit(size)) / 8)) {
    size_t cells = NP_BLOCK_SIZE / size;
    add_class(sizes, alignment, size <= LARGEST_EXACT ? size : NP_BLOCK_SIZE / cells, cells);
  }
  for (size_t i = 0; i < sizeof spans / sizeof *spans; i++)
    add_class(sizes, alignment, (size_t)spans[i].blocks * NP_BLOCK_SIZE / spans[i].cells,
              spans[i].cells);
  for (size_t granules = 1; granules < sizeof sizes->by_granules; granules++)
    sizes->by_granules[granules] =
        (uint8_t)first_to_fit(sizes, sizes->by_granules[granules - 1], granules * NP_GRANULE);
}

size_t np_size_class_of(const np_size_classes *sizes, size_t bytes) {
  size_t granules = np_divide_up(np_min(bytes, NP_MAX_SMALL_CELL), NP_GRANULE);
  return first_to_fit(sizes, sizes->by_granules[granules], bytes);
}
