/* A small heap beside the main one. It has one mutator, precise stacks and no junk, so its model
 * says exactly what each collection must keep, clear and finalize.
 *
 * Between calls the mutator is left. Any thread may make the next, if it runs in no other heap. */
#ifndef TSAN_STRESS_SIDE_HEAP_H
#define TSAN_STRESS_SIDE_HEAP_H

#include <stdbool.h>
#include <stdint.h>

typedef struct side_heap side_heap;

/* The seed also chooses its options. */
side_heap *open_side_heap(uint64_t seed, bool is_concurrent);
/* Checks it, and does one random thing there. */
void visit_side_heap(side_heap *side);
/* Has a destructor call `stall` soon: on a thread of the library's, or on this one if the heap has
 * none. At most once for a heap. */
void stall_side_heap(side_heap *side, void (*stall)(void *data), void *data);
void close_side_heap(side_heap *side);

#endif
