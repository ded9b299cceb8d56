/* Shrinking the tables that grow with a program's roots and not with its objects: handles, mark
 * chunks and overflow notes. */
#ifndef NP_COLLECTOR_SIDE_TABLES_H
#define NP_COLLECTOR_SIDE_TABLES_H

#include "collector/plan.h"

/* For whoever runs the cycle, at its end and outside any pause. Only a full collection shrinks
 * them, since an eden may end while a full one is marking. */
void np_side_tables_shrink(neap_heap *heap, np_plan plan);

#endif
