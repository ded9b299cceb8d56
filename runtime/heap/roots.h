/* The roots that have to be read with the world stopped. */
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
/* Everything but the handles. */
void np_roots_visit(const np_stopped_world *stopped, neap_visitor *visitor);

#endif
