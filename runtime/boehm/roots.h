/* All that keeps objects alive: stacks, static data, and what the program has named. */
#ifndef NP_BOEHM_ROOTS_H
#define NP_BOEHM_ROOTS_H

#include "runtime/boehm/table.h"

/* Each keeps its key, which is an object. */
extern nb_table nb_uncollectable;
/* By thread: what one that may be joined has returned. The value tells the thread from a later one
 * with the same id. */
extern nb_table nb_results;

/* The heap's one root callback. */
void nb_visit_roots(neap_visitor *visitor, void *unused);
/* For what GC_push_other_roots calls. `caller` is named if that is not running. */
void nb_push_range(const char *start, const char *end, const char *caller);

/* For a thread that is outside the layer, since it takes the loader's lock. */
bool nb_is_static(const char *start, const char *end);
void nb_add_roots(const char *start, const char *end, bool is_static) NP_HOLDS(nb.lock);
/* Those that lie wholly within. */
void nb_remove_roots(uintptr_t start, uintptr_t end) NP_HOLDS(nb.lock);

#endif
