/* The program's callbacks. Boehm makes them on the thread that collects, and programs count on that
 * being one of their own. So they are made by the next that allocates. */
#ifndef NP_BOEHM_CHORES_H
#define NP_BOEHM_CHORES_H

#include "runtime/boehm/state.h"

/* All are for a thread that is outside the layer. */

/* For a collection that the caller is about to ask for. */
void nb_announce_collection(void);
/* Returns how many it ran. */
int nb_run_finalizers(void);
void nb_do_chores(void);

#endif
