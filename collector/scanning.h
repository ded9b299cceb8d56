/* Scanning what is not a short cell: long ones, stacks, ephemerons and those with callbacks. */
#ifndef NP_COLLECTOR_SCANNING_H
#define NP_COLLECTOR_SCANNING_H

#include "collector/mark_stack.h"

/* A marker's visitor does this with each offset. */
void np_shade_found(neap_visitor *visitor, size_t offset);
/* Shades the targets of the words in `mask`. */
void np_shade_piece(np_marker *marker, const uint64_t *words, uint64_t mask);

/* Shades the targets of an object's words from `first` up to `end`. */
void np_marker_scan(np_marker *marker, const np_block *block, uint64_t *object, size_t first,
                    size_t end);
/* Takes one step for an entry that is not raw, and pushes the rest. Returns the cost. */
size_t np_scan_entry(np_marker *marker, np_entry entry);
/* Shortens a long piece, and returns an entry for what it cut off; or else 0. */
np_entry np_split_piece(const np_space *space, np_entry *entry);

#endif
