/* GC_push_other_roots, and the start callback of a program that has both.
 *
 * Boehm calls the two in pairs, with the threads stopped in between. A program may therefore take a
 * lock in the one, so that no thread is stopped as it switches stacks, and release it in the other.
 * Here each pause that takes roots is such a pair. All but the first function are for the thread
 * that holds the world's lock. */
#ifndef NP_BOEHM_PUSHING_H
#define NP_BOEHM_PUSHING_H

#include "runtime/boehm/state.h"

bool nb_program_pushes(void);

/* Before any thread is halted for the pause, and any root is read. It may come several times. */
void nb_begin_pushing(void);
void nb_push(neap_visitor *visitor);
/* Completes the pair, if the pause turned out to need no roots. */
void nb_end_pushing(void);

/* For GC_push_all and its like. NULL if the roots are not needed. */
neap_visitor *nb_pushing_visitor(const char *caller);

#endif
