#include "collector/stretches.h"

#include "runtime/heap/heap.h"

/* In blocks. The stress driver's heaps are small, and are to be divided all the same. */
#ifdef NEAP_PROBES
enum { STRETCH = 4 };
#else
enum { STRETCH = 256 };
#endif

_Static_assert(NP_CONDEMNED == 1 && NP_CONDEMNED_TAIL == 2, "see np_pass.flags");

void np_pass_begin(np_pass *pass, const neap_heap *heap) {
  pass->next = 1;
  pass->end = NP_GET(heap->high_water);
}

bool np_pass_claim(np_pass *pass, const neap_heap *heap, np_stretch *stretch) {
  *stretch = (np_stretch){0};
  if (pass->list) {
    np_block *blocks = heap->space.blocks;
    while (pass->list->first && stretch->list.blocks < STRETCH)
      np_list_append(blocks, &stretch->list, np_list_pop(blocks, pass->list));
    return stretch->list.first != 0;
  }
  np_block_index first = pass->flags
                             ? np_next_block_with(pass->flags, NP_CONDEMNED, pass->next, pass->end)
                             : pass->next;
  pass->next = first ? (np_block_index)np_min(first + STRETCH, pass->end) : pass->end;
  while (pass->flags && pass->next < pass->end && pass->flags[pass->next] == NP_CONDEMNED_TAIL)
    pass->next++;
  *stretch = (np_stretch){.first = first, .end = pass->next};
  return first != 0 && first < pass->end;
}
