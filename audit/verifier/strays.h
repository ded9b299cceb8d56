/* With track-writes, a word may point at a free cell when it is scanned, and seem to refer to an
 * object once that cell is allocated. The collector need not keep that object. So each pause notes
 * where such *stray* words point, and the verifier follows no word to those addresses. */
#ifndef NP_AUDIT_VERIFIER_STRAYS_H
#define NP_AUDIT_VERIFIER_STRAYS_H

#include "runtime/heap/heap.h"

/* Once the round's new cells are condemned. */
void np_note_strays(const np_stopped_world *stopped);
bool np_was_stray(const neap_heap *heap, size_t offset);
void np_forget_strays(neap_heap *heap);

#endif
