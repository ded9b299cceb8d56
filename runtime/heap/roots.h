/* The roots that are written without a barrier: each mutator's, and those that callbacks visit. */
#ifndef NP_HEAP_ROOTS_H
#define NP_HEAP_ROOTS_H

#include "runtime/heap/visitor.h"

typedef struct np_stopped_world np_stopped_world;

typedef struct np_root_callback np_root_callback;

/* Changed by running mutators under the lock, and read with the world stopped. */
typedef struct {
  np_mutex lock;
  np_root_callback *callbacks;
} np_roots;

void np_roots_init(np_roots *roots);
void np_roots_free(np_roots *roots);
void np_roots_visit_callbacks(const np_stopped_world *stopped, neap_visitor *visitor);
/* The mutator is not running the program's code. Its *other* roots are its resumed value stacks,
 * and what its library calls hold. */
void np_roots_visit_c_stacks(const neap_mutator *mutator, neap_visitor *visitor);
void np_roots_visit_other(const neap_mutator *mutator, neap_visitor *visitor);
/* Both. */
void np_roots_visit_mutator(const neap_mutator *mutator, neap_visitor *visitor);

/* About how many bytes each reads, if that is a few MiB at most. Otherwise some such number. */
size_t np_roots_weigh_c_stacks(const neap_mutator *mutator);
size_t np_roots_weigh_other(const neap_mutator *mutator);

#endif
