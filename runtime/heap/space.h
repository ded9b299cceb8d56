/* The heap's one reservation: the blocks, and the side tables that are found from them by shifting.
 * It starts closed, and is opened as the heap grows: the blocks by the pool, and the tables here,
 * up to the *extent*. Inside the library an address in the heap is kept as an offset. */
#ifndef NP_HEAP_SPACE_H
#define NP_HEAP_SPACE_H

#include "runtime/heap/block.h"

/* Card values. A store takes the slow path if its card is below the mutator's card_bound. */
enum {
  NP_CARD_CLEAN,
  NP_CARD_DIRTY, /* written since the last snapshot */
  NP_CARD_FRESH  /* holds only objects allocated since the last snapshot */
};

enum { NP_FIRST_EPOCH = 1 };
enum { NP_NOT_CONDEMNED, NP_CONDEMNED, NP_CONDEMNED_TAIL };

/* How a slot's word becomes an offset. */
typedef struct {
  uint64_t tag_mask, tag_value, address_mask;
  uintptr_t base;
  /* In bytes: no block from here on has been used, and the tables end here. It only grows, under
   * the pool's lock, and is read with np_extent. */
  size_t extent;
  const _Atomic bool *kept_by_end; /* the space's, for words of native stacks */
} np_decoder;

static inline size_t np_extent(const np_decoder *decoder) {
  return __atomic_load_n(&decoder->extent, __ATOMIC_RELAXED);
}

/* Not below the extent if the word points outside the heap. */
static inline size_t np_word_offset(const np_decoder *decoder, uint64_t word) {
  if ((word & decoder->tag_mask) == decoder->tag_value)
    word &= decoder->address_mask;
  return word - decoder->base;
}

/* False if the word points outside the heap. */
static inline bool np_decode(const np_decoder *decoder, uint64_t word, size_t *offset) {
  *offset = np_word_offset(decoder, word);
  return *offset < np_extent(decoder);
}

/* Opening a table costs a short process as much as all else that it does with the heap, and most
 * heaps never use some. So each group stays closed until it is wanted. */
typedef enum {
  NP_FOR_ALLOCATION,
  NP_FOR_CYCLES,
  NP_FOR_WEAK_MOVES,
  NP_FOR_FINALIZERS,
  NP_TABLE_GROUPS
} np_table_group;

/* Address space with so many bits for each block. */
typedef struct {
  char *start;
  size_t bits_per_block;
  np_table_group group;
} np_table;

enum { NP_MOST_TABLES = 32, NP_FINALIZER_BUCKET = 1024 };

typedef enum { NP_IS_TAKEN, NP_IS_RESIDENT, NP_IS_OPEN, NP_BLOCK_PROPERTIES } np_block_property;
typedef uint64_t np_block_bits[NP_BLOCK_PROPERTIES];

typedef struct {
  char *base;
  size_t size;
  np_decoder decoder;
  np_block_index block_count;
  np_block *blocks;

  /* Bitmaps, with NP_BITMAP_WORDS words for each block. A head's have a bit for each cell of its
   * span, and a tail's are unused. */
  uint64_t *allocated; /* as of the last snapshot. Only the collector writes; see directory.h */
  uint64_t *doomed;    /* dead, with the destructor still to run. Under the directory's lock */
  /* Condemned and not marked yet, so one bit both validates a word and tests its mark. */
  _Atomic uint64_t *white[NP_SCOPES];
  _Atomic uint64_t *revivable; /* see collector/forecast.h. Zeros between cycles */
  /* The cells that were free when a mutator took the block. Its holder's, and written only if the
   * block is `partly_used`; otherwise stale. */
  uint64_t *free_cells;

  /* For each block, a bitmap for each scope with a bit for each granule: marking work at that
   * address found no room. See collector/rescan.h. */
  _Atomic uint64_t *overflow_notes;
  /* Likewise, with a bit for each cell: neap_weak_move wrote there. See collector/weak.h. */
  _Atomic uint64_t *moved_into;
  /* For each NP_FINALIZER_BUCKET bytes: see collector/finalizer_index.h. */
  neap_handle **finalizer_buckets;

  /* A byte for each block. */
  uint8_t *condemned[NP_SCOPES]; /* the collector's; constant while markers run */
  _Atomic uint8_t *overflowed;   /* a bit for each scope: the block has some in `overflow_notes` */
  _Atomic uint8_t *has_moves;    /* the same for `moved_into` */
  /* A word of a native stack keeps a cell here by pointing at its end. Written at adoption, and
   * read at any time, when the descriptor may be changing. Stale in a free block. */
  _Atomic bool *kept_by_end;

  /* Indexed by the epoch's parity: mutators write one pair while the collector clears the other. */
  uint8_t *cards[2];
  uint8_t *has_dirty_cards[2]; /* a byte for each block */

  _Atomic uint32_t *pins; /* for each block: see sweeper/readers.h */

  np_block_bits *block_bits; /* for each 64 blocks: the pool's */
  char *work_arena;          /* for mark stacks and barrier logs, which open it as they need */
  size_t work_arena_size;

  np_table tables[NP_MOST_TABLES];
  size_t table_count;
  _Atomic bool is_wanted[NP_TABLE_GROUPS]; /* written under the pool's lock */
  uintptr_t spare;                         /* where the next table goes */
  void *mapping;
  size_t mapping_size;
  bool tables_are_open; /* in full, and the work arena too */
} np_space;

/* Reserves room for about `bytes` of blocks, or for half as much as the system allows. With
 * `extra_bits` for each block there is also room for np_space_add_table. */
bool np_space_reserve(np_space *space, size_t bytes, size_t extra_bits, const neap_config *config,
                      neap_error *error);
/* How much address space all of the process's heaps have, in bytes. */
uint64_t np_space_total(void);
/* Just after reserving. A table that is partly open takes two mappings, and this makes one of them
 * all, if the kernel agrees. The price is that mlockall would fault them in, and no core has them.
 */
void np_space_open_tables(np_space *space);
/* np_open_pages, for part of a table or of the work arena. */
bool np_space_open(const np_space *space, void *start, size_t bytes);
/* Before the tables for cycles are opened: carves a table out of the extra room. */
void *np_space_add_table(np_space *space, size_t bits_per_block);
/* With the pool's lock held: moves the extent to at least that block. False if the kernel refuses.
 */
bool np_space_extend(np_space *space, size_t end);
/* With the same lock held: opens the group as far as the others. False if the kernel refuses. */
bool np_space_open_group(np_space *space, np_table_group group);
void np_space_unmap(np_space *space);
/* Releases what the side tables hold for a run of free blocks that only the caller can take. */
void np_space_release_tables(const np_space *space, np_block_index first, size_t count);

static inline np_block_index np_block_of(size_t offset) {
  return (np_block_index)(offset >> NP_BLOCK_SHIFT);
}

static inline bool np_block_has(const np_space *space, np_block_property property, size_t index) {
  return (space->block_bits[index / 64][property] & np_bit(index)) != 0;
}

static inline size_t np_block_offset(np_block_index index) {
  return (size_t)index << NP_BLOCK_SHIFT;
}

static inline char *np_block_start(const np_space *space, np_block_index index) {
  return space->base + np_block_offset(index);
}

static inline size_t np_offset_of(const np_space *space, const void *address) {
  return (uintptr_t)address - (uintptr_t)space->base;
}

/* Where a block's bits start in any of the bitmaps. */
static inline size_t np_bitmap_of(np_block_index index) {
  return (size_t)index * NP_BITMAP_WORDS;
}

static inline _Atomic uint64_t *np_overflow_notes(const np_space *space, np_scope scope,
                                                  np_block_index index) {
  return space->overflow_notes + ((size_t)index * NP_SCOPES + scope) * NP_BITMAP_WORDS;
}

static inline _Atomic uint64_t *np_moved_into(const np_space *space, np_scope scope,
                                              np_block_index index) {
  return space->moved_into + ((size_t)index * NP_SCOPES + scope) * NP_BITMAP_WORDS;
}

typedef struct {
  np_block_index block; /* the head */
  uint32_t cell;
} np_cell;

/* The descriptors of the span at `offset` must be constant during the call. */
static inline np_cell np_cell_of(const np_space *space, size_t offset) {
  np_block_index head = space->blocks[np_block_of(offset)].head;
  return (np_cell){head,
                   (uint32_t)np_cell_at(&space->blocks[head], offset - np_block_offset(head))};
}

static inline size_t np_cell_offset(const np_space *space, np_cell cell) {
  return np_block_offset(cell.block) + cell.cell * space->blocks[cell.block].cell_size;
}

/* The cell's position in any of the bitmaps. */
static inline size_t np_cell_bit(np_cell cell) {
  return np_bitmap_of(cell.block) * 64 + cell.cell;
}

/* Whether the offset is in a cell that the scope has condemned and not marked; if so, which. */
static inline bool np_find_white_at(const np_space *space, np_scope scope, size_t offset,
                                    np_cell *cell) {
  /* Both loads pair with the sweep's stores, for weak.h; the second also serves ephemerons.h. */
  if (!__atomic_load_n(&space->condemned[scope][np_block_of(offset)], __ATOMIC_ACQUIRE))
    return false;
  *cell = np_cell_of(space, offset);
  size_t bit = np_cell_bit(*cell);
  return (atomic_load(&space->white[scope][bit / 64]) & np_bit(bit)) != 0;
}

static inline bool np_find_white(const np_space *space, np_scope scope, uint64_t word,
                                 np_cell *cell) {
  size_t offset;
  return np_decode(&space->decoder, word, &offset) && np_find_white_at(space, scope, offset, cell);
}

static inline bool np_is_white(const np_space *space, np_scope scope, uint64_t word) {
  np_cell cell;
  return np_find_white(space, scope, word, &cell);
}

/* The first block from `from` up to `end` whose byte in `table` is `value`, or 0. */
np_block_index np_next_block_with(const uint8_t *table, uint8_t value, np_block_index from,
                                  np_block_index end);

#endif
