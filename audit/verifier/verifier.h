/* verify=on. The verifier keeps a shadow of every slot, which only the barrier updates, so a slot
 * that differs from its shadow was written without one. At each snapshot it also marks the heap by
 * itself, and at the end of marking nothing that it reached may be white. */
#ifndef NP_AUDIT_VERIFIER_VERIFIER_H
#define NP_AUDIT_VERIFIER_VERIFIER_H

#include "runtime/heap/heap.h"

/* Mutators write `shadow` and `written` under the lock. The rest is for whoever runs the cycle. */
typedef struct np_verifier {
  np_mutex lock;
  uint64_t *shadow;             /* a word for each of the heap's */
  uint64_t *written;            /* a bit for each word: since the last snapshot. Or see strays.h */
  uint64_t *shadowed;           /* a bit for each cell: it has been through a snapshot */
  uint64_t *reached[NP_SCOPES]; /* a bit for each cell */
  size_t *pending;              /* offsets still to be followed */
  size_t pending_count;
  size_t far_strays_start, far_strays_end; /* offsets: around those beyond the extent */
} np_verifier;

/* For each block: the bits of `shadow`, and room in the space for all of the verifier's tables. */
enum { NP_SHADOW_BITS = NP_BLOCK_SIZE * 8, NP_VERIFIER_BITS = NP_SHADOW_BITS / 8 * 13 };

static inline void np_verifier_forget_writes(const neap_heap *heap) {
  for (size_t i = 0; i < np_block_offset(NP_GET(heap->high_water)) / 8 / 64; i++)
    if (heap->verifier->written[i])
      heap->verifier->written[i] = 0;
}

bool np_verifier_create(neap_heap *heap, neap_error *error);
void np_verifier_destroy(neap_heap *heap);

/* Around a write to a slot in the heap. They do nothing without a verifier. `slot` is NULL if
 * nothing was written after all. */
void np_verifier_begin_write(neap_heap *heap);
void np_verifier_end_write(neap_heap *heap, const uint64_t *slot);
/* An object has grown over these bytes, which are zeros. Their shadow is an earlier object's. */
void np_verifier_extended(neap_heap *heap, const void *start, size_t bytes);

#endif
