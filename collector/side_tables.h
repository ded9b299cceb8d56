/* Opening the tables that only cycles use, and shrinking those that grow with a program's roots and
 * not with its objects: handles, mark chunks and overflow notes. */
#ifndef NP_COLLECTOR_SIDE_TABLES_H
#define NP_COLLECTOR_SIDE_TABLES_H

#include "collector/plan.h"

/* Before the first cycle, and for a running mutator or with the turn. False, with errno set, if the
 * kernel refuses. */
bool np_side_tables_open(neap_heap *heap);
/* For whoever runs the cycle, at its end and outside any pause. Only a full collection shrinks
 * them, since an eden may end while a full one is marking. */
void np_side_tables_shrink(neap_heap *heap, np_plan plan);

#endif
