/* The collector's side of disappearing links and finalizers.
 *
 * A program with one thread may read a link with no lock, so links are cleared in the pause that
 * ends marking. That looks only at those whose targets no round has marked. Such a program may also
 * use a dead object up to its finalizer, so for it that pause revives them too. One with several
 * threads must take the allocation lock for that, which waits until they are revived beside it. */
#ifndef NP_BOEHM_DEATHS_H
#define NP_BOEHM_DEATHS_H

#include "runtime/boehm/table.h"

/* An entry's key is the link, and its value the hidden target. */
typedef enum { NB_CLEARED, NB_LINKED } nb_link_state;
extern nb_table nb_links;

/* The key is the object, the value its finalizer, and the finalizer's argument is kept. */
typedef enum { NB_UNORDERED, NB_ORDERED, NB_ORDERED_BUT_FOR_ITSELF } nb_order;
extern nb_table nb_finalizers;

typedef struct {
  nb_finalizer *finalizer;
  void *object, *data;
} nb_finalization;

void nb_deaths_start(neap_heap *heap);
void nb_deaths_visit(neap_visitor *visitor);

/* For a thread that is inside the layer, without the lock. */
void nb_await_revival(void);
/* A hint. */
bool nb_has_ready_finalizers(void);
/* False if none is ready. */
bool nb_take_ready(nb_finalization *taken) NP_HOLDS(nb.lock);

#endif
