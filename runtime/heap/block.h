/* The heap is cut into *blocks* of 32 KiB. Objects live in *cells*, and a *span* is some adjacent
 * blocks that are cut into cells of one type and size. Most spans are one block. Cells over 8 KiB
 * may straddle the blocks of a longer one, and a *large* object is the only cell in its span.
 *
 * Each block has a descriptor. That of a span's first block, its *head*, stands for the whole span,
 * so where lists and states speak of a block they mean a span. The others, the *tails*, use only
 * `directory`, `head`, `dirty` and `released_pages`. Descriptors stand apart from the blocks, so
 * giving a block's pages back to the kernel loses nothing. */
#ifndef NP_HEAP_BLOCK_H
#define NP_HEAP_BLOCK_H

#include "runtime/heap/bits.h"
#include "runtime/os/sync.h"

enum {
  NP_BLOCK_SHIFT = 15,
  NP_BLOCK_SIZE = 1 << NP_BLOCK_SHIFT,
  NP_GRANULE = 16,                       /* every cell's size and address is a multiple of this */
  NP_MAX_SMALL_CELL = NP_BLOCK_SIZE / 2, /* the largest array that the inline path allocates */
  NP_LONGEST_SPAN = 15,                  /* blocks, unless it is a large object's */
  NP_MAX_CLASS_CELL = NP_LONGEST_SPAN * NP_BLOCK_SIZE / 2, /* any object over this is large */
  NP_BITMAP_WORDS = NP_BLOCK_SIZE / NP_GRANULE / 64,
  NP_CARD_SIZE = 1 << NEAP_CARD_SHIFT,
  NP_CARDS_PER_BLOCK = NP_BLOCK_SIZE / NP_CARD_SIZE
};

/* Block 0 is never used, so zeroed memory is a valid empty list and a valid free descriptor. */
typedef uint32_t np_block_index;

/* A full collection and an eden collection can be marking at once, each with tables of its own.
 * A cycle with no scope collects nothing: it only gives memory back. */
typedef enum { NP_EDEN, NP_FULL, NP_SCOPES, NP_NO_SCOPE = NP_SCOPES } np_scope;

typedef enum {
  NP_BLOCK_FREE,     /* in the pool, or a tail */
  NP_BLOCK_YOUNG,    /* taken by a mutator: its own, until a cycle has dealt with the new cells */
  NP_BLOCK_FULL,     /* too few free cells to be worth allocating from; on no list */
  NP_BLOCK_HAS_ROOM, /* on its directory's has_room list */
  NP_BLOCK_SHARED,   /* has room, but is on its directory's shared list: see directory.h */
  NP_BLOCK_EMPTY,    /* on its directory's empty list, or unlinked from there and being retired */
  NP_BLOCK_TRIMMING  /* taken by the reclaimer, which is releasing its free pages */
} np_block_state;

typedef enum {
  NP_SCAN_NOTHING,
  NP_SCAN_MASK,   /* slot_mask covers the cell */
  NP_SCAN_LAYOUT, /* ask the type's layout */
  NP_SCAN_SPECIAL /* an ephemeron, a stack, or a type with a trace callback */
} np_scan_method;

typedef struct np_directory np_directory;

typedef struct {
  /* Written by the mutator that takes the block from the pool, with `directory` last, and constant
   * until the block is retired. Retirement clears `directory` a grace period before the rest. */
  _Alignas(NP_CACHE_LINE) _Atomic(np_directory *) directory;
  _Atomic uint64_t cell_size; /* bytes. A large object's can grow: see np_directory_extend */
  uint64_t slot_mask;         /* for NP_SCAN_MASK */
  uint32_t reciprocal;        /* see np_reciprocal_of; 0 for a large object */
  np_block_index head;        /* the block itself, or the first of its span */
  uint16_t cell_count : 15;
  uint16_t padded : 1; /* a large object has one more block, which is never touched */
  uint8_t scan_method; /* NP_SCAN_NOTHING in a tail */

  /* Under the directory's lock. */
  uint8_t state;
  uint16_t live_cells;     /* bits in `allocated`. Only the collector writes it */
  uint16_t doomed_cells;   /* bits in `doomed` */
  bool awaits_destructors; /* on the destructor queue */

  /* These belong to whoever holds the block or the list that it is on. */
  bool dirty;              /* this one block's free cells may hold something other than zeros */
  uint16_t frontier;       /* the free cells below this one have been given to the mutator's run */
  uint16_t counted;        /* the new cells below this one are in the allocation counter */
  bool fresh_cards : 1;    /* its cards were set to NP_CARD_FRESH when it was taken */
  bool partly_used : 1;    /* when it was taken, so the space's free_cells says which were not */
  unsigned fork_depth : 6; /* the heap's, when it was last taken */
  uint8_t released_pages;  /* a bit for each eighth of this one block that the kernel has back */
  np_block_index next, previous;
  np_block_index next_doomed;

  /* An ephemeron may be waiting for a cell here. Markers set it, and the sweep clears it. */
  _Atomic bool has_waiters[NP_SCOPES];

  uint16_t scan_cost; /* bytes of marking that a cell counts as. Constant, like slot_mask */
} np_block;

_Static_assert(sizeof(np_block) == NP_CACHE_LINE, "a descriptor fills one cache line");

enum {
  NP_PAGES_PER_BLOCK = 8,
  NP_BLOCK_PAGE = NP_BLOCK_SIZE / NP_PAGES_PER_BLOCK,
  NP_FORK_DEPTH_MASK = 63,
  NP_RECIPROCAL_SHIFT = 35
};

/* Finding a cell divides by its size, c. That is done by multiplying by m = 2^35 / c, rounded up.
 * With e = mc - 2^35, which is below c, xm / 2^35 exceeds x / c by xe / 2^35c. So the whole parts
 * agree if xe / 2^35 is less than the distance from x up to the next multiple of c. That distance
 * is at least 1, which is enough inside one block. If x is a multiple of a granule it is at least a
 * granule, which is enough for any span. */
static inline uint32_t np_reciprocal_of(size_t cell_size) {
  return (uint32_t)np_divide_up(UINT64_C(1) << NP_RECIPROCAL_SHIFT, cell_size);
}

_Static_assert(((uint64_t)NP_BLOCK_SIZE * NP_MAX_CLASS_CELL) >> NP_RECIPROCAL_SHIFT == 0,
               "division is exact in a head");
_Static_assert(((uint64_t)NP_LONGEST_SPAN * NP_BLOCK_SIZE * NP_MAX_CLASS_CELL) >>
                   NP_RECIPROCAL_SHIFT < NP_GRANULE,
               "division of whole granules is exact in a span");

/* `offset` is in the head, or is a multiple of a granule. */
static inline size_t np_divide_by(uint32_t reciprocal, size_t offset) {
  return (offset * reciprocal) >> NP_RECIPROCAL_SHIFT;
}

static inline size_t np_granule_start(size_t offset) {
  return offset - offset % NP_GRANULE;
}

/* The cell that covers `offset`, counted from the start of the span. May be past the last one. */
static inline size_t np_cell_at(const np_block *head, size_t offset) {
  return np_divide_by(head->reciprocal, np_granule_start(offset));
}

static inline bool np_block_is_large(const np_block *head) {
  return head->reciprocal == 0;
}

/* How many blocks the descriptor stands for. */
static inline size_t np_block_span(const np_block *head) {
  return np_divide_up(head->cell_count * head->cell_size, NP_BLOCK_SIZE) + head->padded;
}

/* How many it would stand for if its large object had that size. */
static inline size_t np_large_span(const np_block *head, size_t cell_size) {
  return np_divide_up(cell_size, NP_BLOCK_SIZE) + head->padded;
}

static inline size_t np_bitmap_words(const np_block *block) {
  return np_divide_up(block->cell_count, 64);
}

/* The bits of a bitmap's word that stand for cells. */
static inline uint64_t np_cells_in_word(const np_block *block, size_t word) {
  return np_low_bits(np_excess(block->cell_count, word * 64));
}

typedef struct {
  np_block_index first, last;
  size_t blocks; /* tails included. Not exact for young blocks, whose spans can grow */
} np_block_list;

void np_list_push(np_block *blocks, np_block_list *list, np_block_index index);
void np_list_append(np_block *blocks, np_block_list *list, np_block_index index);
void np_list_remove(np_block *blocks, np_block_list *list, np_block_index index);
/* 0 if the list is empty. */
np_block_index np_list_pop(np_block *blocks, np_block_list *list);
/* Moves all of `from` to the end of `to`, in constant time. */
void np_list_splice(np_block *blocks, np_block_list *to, np_block_list *from);

#endif
