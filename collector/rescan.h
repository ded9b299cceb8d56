/* Recovering from a mark stack that could not grow. */
#ifndef NP_COLLECTOR_RESCAN_H
#define NP_COLLECTOR_RESCAN_H

#include "collector/marker.h"

/* Scans the blocks whose entries were dropped. False if there were none. It may drop more, but only
 * after marking more, so repeating it ends. For whoever runs the cycle. */
bool np_rescan(np_marker *marker);

#endif
