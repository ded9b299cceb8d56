/* A directory holds the blocks of one type and cell size. Mutators take blocks from it, and the
 * collector and its workers put them back.
 *
 * A block that a mutator has taken is NP_BLOCK_YOUNG from then until a cycle has dealt with its new
 * cells, and a young block is on none of the directory's lists. So nothing that works on those
 * lists can touch a block that a thread is allocating from, or has parked.
 *
 * A forked child shares its parent's pages until it writes to them, so filling a few holes in an
 * inherited block would cost a copy of all of it. A child therefore *spares* the blocks that it has
 * not taken itself, unless they are mostly free: when one comes up for use, it is moved to the
 * `shared` list instead. The fork itself visits no block. Sparing gives way to the heap limit. */
#ifndef NP_HEAP_DIRECTORY_H
#define NP_HEAP_DIRECTORY_H

#include "runtime/heap/type.h"

typedef struct {
  /* How many forks lie between the heap's creation and this process. It may wrap, which only makes
   * some inherited blocks pass for the child's own. Written in the fork, with the world stopped. */
  unsigned fork_depth;
  _Atomic bool spares_inherited;
} np_sharing;

/* In a forked child. */
static inline void np_sharing_begin(np_sharing *sharing) {
  sharing->fork_depth++;
  NP_SET(sharing->spares_inherited, true);
}

/* At the heap limit: from now on an inherited block is as good as any. */
static inline void np_sharing_end(np_sharing *sharing) {
  NP_SET(sharing->spares_inherited, false);
}

struct np_directory {
  const neap_type *type;
  size_t cell_size;  /* bytes; 0 for large objects */
  size_t span_cells; /* the least that a new span holds, unless memory is short */

  /* Guards the rest, each block's state and cell counts, and its bits in `doomed`. The collector
   * also holds it to change `allocated` for a block that is not young. */
  np_mutex lock;
  np_block_list has_room, shared, empty; /* in each, the blocks with released pages come last */
  _Atomic uint64_t taken_epoch; /* when a mutator last took a block; also read without it */
  uint64_t taken_count;         /* how many blocks mutators have ever taken */
  bool listed; /* on the heap's with_empties stack, or with the unlinker that took it */
  np_directory *next_listed;
};

/* The directory for the type's `slot`th run, or for its large objects if that is run_count. NULL if
 * memory is short. */
np_directory *np_directory_of(const neap_type *type, size_t slot);

static inline const neap_type *np_block_type(const np_block *block) {
  return NP_GET(block->directory)->type;
}

/* Whether np_directory_take would find one, as things stand. */
bool np_directory_has_span(np_directory *directory);
/* Takes a block with free cells for a mutator. 0 if there is none: the caller then gets blocks from
 * the pool and calls np_directory_adopt. The block's released pages count as committed again, and
 * come to at most `most_recommitted` bytes. Whatever that is, a block without any will be found.
 * `busy` tells whether the directory has taken enough blocks to be worth preparing pages for. */
np_block_index np_directory_take(neap_heap *heap, np_directory *directory,
                                 uint64_t most_recommitted, bool *busy);
/* The same, but sparing no inherited block: for when the pool has refused too. */
np_block_index np_directory_take_any(neap_heap *heap, np_directory *directory,
                                     uint64_t most_recommitted);
/* Makes a span of `count` blocks from the pool, taken by the caller. They are the fewest that hold
 * some number of cells, or for a large object perhaps one more. */
void np_directory_adopt(neap_heap *heap, np_directory *directory, np_block_index index,
                        size_t count, size_t cell_size);

/* Makes a large object that the caller holds that long. The blocks that this needs have been taken
 * from the pool, and the new bytes zeroed. A cycle may be at any stage, and may see either size:
 *  - All that the object referred to at a snapshot lies in the part that it had then, and so do all
 *    references to it. So it does not matter whether the new blocks are condemned or scanned.
 *  - No cycle under way frees it. The sweep reads the size last, so it misses no flag.
 *  - Condemning counts a young object's bytes under the directory's lock. Those added later are
 *    counted here. */
void np_directory_extend(neap_heap *heap, np_block_index index, size_t cell_size);
/* Whether the block is on has_room or shared. */
static inline bool np_block_offers_room(const np_block *block) {
  return block->state == NP_BLOCK_HAS_ROOM || block->state == NP_BLOCK_SHARED;
}
/* Takes such a block off its list. The caller gives it a new state. */
void np_directory_withdraw(neap_heap *heap, np_directory *directory, np_block_index index)
    NP_HOLDS(directory->lock);
/* Moves a block to the list that its cell counts call for. Does nothing to a
 * block that somebody holds; the holder sets it to NP_BLOCK_FULL and calls this when done. */
void np_directory_settle(neap_heap *heap, np_directory *directory, np_block_index index)
    NP_HOLDS(directory->lock);
/* Puts the directory on the heap's with_empties stack. */
void np_directory_list(neap_heap *heap, np_directory *directory) NP_HOLDS(directory->lock);

/* How much of the span has gone back to the kernel. */
uint64_t np_block_released_bytes(const np_block *head);
/* For its holder: counts those bytes as committed again. */
void np_block_recommit(neap_heap *heap, np_block *head);

/* The state that its cell counts call for in a block that nobody holds. One that is
 * NP_BLOCK_SHARED stays so while this is NP_BLOCK_HAS_ROOM and it is worth sharing. */
np_block_state np_settled_state(const np_block *block);
/* Whether over a quarter of its cells are in use. */
bool np_block_is_worth_sharing(const np_block *block);

#endif
