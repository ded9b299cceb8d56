/* Resizing arrays, for value stacks too. */
#ifndef NP_API_ARRAYS_H
#define NP_API_ARRAYS_H

#include <neap/neap.h>

size_t np_size_of_cell(const neap_heap *heap, const void *object);
/* A safepoint, after np_begin_call. Returns the array if its cell has room for `count` elements or
 * could be given it. Otherwise a new, zeroed one of its type, or NULL. */
void *np_make_room(neap_mutator *mutator, void *array, size_t count);
/* Moves the start of one object to a new one, and leaves zeros. `type` is NULL if the bytes need no
 * barrier. Pages go back as they are emptied, so the two together take no more than one. */
void np_move_bytes(neap_mutator *mutator, const neap_type *type, void *to, void *from,
                   size_t bytes);

#endif
