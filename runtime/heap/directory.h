/* A directory holds the blocks of one type and cell size. Mutators take blocks from it, and the
 * collector and the sweeper put them back.
 *
 * A block that a mutator has taken is NP_BLOCK_YOUNG from then until a cycle has dealt with its new
 * cells, and a young block is on none of the directory's lists. So nothing that works on those
 * lists can touch a block that a thread is allocating from, or has parked. */
#ifndef NP_HEAP_DIRECTORY_H
#define NP_HEAP_DIRECTORY_H

#include "runtime/heap/type.h"

struct np_directory {
  const neap_type *type;
  size_t cell_size; /* bytes; 0 for large objects */

  /* Guards the rest, each block's state and cell counts, and its bits in `doomed`. The collector
   * also holds it to change `allocated` for a block that is not young. */
  np_mutex lock;
  np_block_list has_room, empty;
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

/* Takes a block with free cells for a mutator, and leaves those cells in white[NP_EDEN]. 0 if there
 * is none: the caller then gets blocks from the pool and calls np_directory_adopt. `busy` tells
 * whether the directory has been through enough blocks to be worth preparing pages for. */
np_block_index np_directory_take(neap_heap *heap, np_directory *directory, bool *busy);
void np_directory_adopt(neap_heap *heap, np_directory *directory, np_block_index index,
                        size_t cell_size, bool padded);

/* With the lock held: moves a block to the list that its cell counts call for. Does nothing to a
 * block that somebody holds; the holder sets it to NP_BLOCK_FULL and calls this when done. */
void np_directory_settle(neap_heap *heap, np_directory *directory, np_block_index index);
/* With the lock held: puts the directory on the heap's with_empties stack. */
void np_directory_list(neap_heap *heap, np_directory *directory);

/* For its holder: counts the pages that were released from the block as committed again. */
void np_block_recommit(neap_heap *heap, np_block *block);

/* Which list a block that nobody holds belongs on. */
np_block_state np_settled_state(const np_block *block);

#endif
