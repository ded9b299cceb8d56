/* The first half of retirement: taking empty blocks out of their directories. It needs the world
 * stopped, and moves a list at a time, so its cost does not depend on the number of blocks. */
#ifndef NP_SWEEPER_UNLINK_H
#define NP_SWEEPER_UNLINK_H

#include "runtime/heap/heap.h"
#include "sweeper/retire.h"

/* Start it zeroed. */
typedef struct {
  bool begun;
  np_directory *remaining; /* linked by next_listed */
  np_block_list unlinked;  /* for np_retire, after resume */
} np_unlinking;

static inline bool np_unlinking_has_work(const neap_heap *heap, const np_unlinking *unlinking) {
  return (unlinking->begun ? unlinking->remaining : NP_GET(heap->with_empties)) != NULL;
}

/* Does as much as fits in one pause. Beyond NP_GIVE_SURPLUS, no directory keeps any. */
void np_unlink_empty_blocks(const np_stopped_world *stopped, np_give_back give_back,
                            np_unlinking *unlinking);

#endif
