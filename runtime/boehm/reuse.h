/* The cells that a thread has freed, for its own later allocations. For a thread that is inside. */
#ifndef NP_BOEHM_REUSE_H
#define NP_BOEHM_REUSE_H

#include "runtime/boehm/state.h"

void nb_keep_freed(nb_freed *freed, void *object);
/* As good as new; or NULL if there is none of about that size. */
void *nb_reuse(nb_freed *freed, const neap_type *type, size_t bytes);

static inline void *nb_reuse_from(nb_freed *freed, size_t run) {
  void **cell = run < freed->list_count ? freed->lists[run] : NULL;
  if (cell) {
    freed->lists[run] = *cell;
    *cell = NULL;
  }
  return cell;
}

#endif
