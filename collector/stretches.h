/* A pass over the blocks, which several threads may share. Each claims a *stretch* at a time. */
#ifndef NP_COLLECTOR_STRETCHES_H
#define NP_COLLECTOR_STRETCHES_H

#include "runtime/heap/block.h"

/* Blocks from `first` up to `end`, or a part of the pass's list. */
typedef struct {
  np_block_index first, end;
  np_block_list list;
} np_stretch;

typedef struct {
  /* Returns bytes, which the pass adds up. */
  uint64_t (*visit)(neap_heap *heap, np_stretch stretch, void *context);
  void *context;
  /* With this, it takes that list's spans, and leaves it empty. */
  np_block_list *list;
  /* With this, a stretch starts at a block whose byte is 1, and ends before none that has 2. So the
   * `condemned` bytes of a span are all in one. */
  const uint8_t *flags;

  np_block_index next, end;
  uint64_t bytes;
} np_pass;

void np_pass_begin(np_pass *pass, const neap_heap *heap);
/* For one thread at a time. False if nothing is left. */
bool np_pass_claim(np_pass *pass, const neap_heap *heap, np_stretch *stretch);

#endif
