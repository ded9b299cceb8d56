/* Which white cells finalizers may revive, worked out before marking ends.
 *
 * Until revival is over it is not known whether an ephemeron with a white key, or a late weak slot
 * with a white target, will be cleared. A forecast lets its reader answer at once, unless that
 * object really is likely to be revived.
 *
 * Once the markers are idle, it traces from the white objects that have finalizers, through white
 * cells only, and sets their bits in `revivable`. It may set too many. It misses none, because a
 * white cell changes only if a weak read has saved it, and then all that it led to is marked. A
 * waiter that is added later could lead further, so that spoils it, and it starts again. */
#ifndef NP_COLLECTOR_FORECAST_H
#define NP_COLLECTOR_FORECAST_H

#include "collector/mark_queue.h"
#include "runtime/heap/handle_list.h"

typedef enum { NP_REVIVES_NOTHING, NP_REVIVES_AS_FORECAST, NP_REVIVES_ANYTHING } np_outlook;

/* Starts zeroed. For whoever runs the cycle. */
typedef struct {
  unsigned attempts;
  uint64_t additions;    /* to the table of waiters, when the last attempt began */
  np_handle_list unseen; /* a copy of the end of the watched list */
  size_t *pending;       /* offsets: of cells, and of the places where their scans go on */
  size_t count, capacity;
  bool has_bits, failed;
} np_forecast;

/* Does a little more, if a forecast is of use. False once there is nothing to do. */
bool np_forecast_step(np_forecast *forecast, np_mark_queue *queue, const np_handle_list *watched);
/* In the pause that ends marking. */
np_outlook np_forecast_outlook(const np_forecast *forecast, const np_mark_queue *queue,
                               bool has_finalizers);
/* Once revival is over, and before the sweep. */
void np_forecast_end(np_forecast *forecast, const np_mark_queue *queue);

/* Whether the forecast has reached the cell. It must be a condemned one. */
bool np_is_revivable(const np_space *space, np_cell cell);

#endif
