/* Finalizers. A registration is a handle that is not a root. Once its object is found dead it turns
 * into one, and joins the queue. */
#ifndef NP_COLLECTOR_FINALIZERS_H
#define NP_COLLECTOR_FINALIZERS_H

#include "collector/marker.h"
#include "runtime/heap/handles.h"

typedef struct {
  np_mutex lock;        /* guards the next three */
  np_handle_list added; /* since the last snapshot */
  np_handle_list queue;
  int beacon; /* -1 until it is asked for */

  np_handle_list old; /* their objects have survived a cycle. For whoever runs the cycle */
} np_finalizers;

void np_finalizers_init(np_finalizers *finalizers);

/* Those whose objects the scope condemns. */
np_handle_list np_finalizers_take(const np_stopped_world *stopped, np_finalizers *finalizers,
                                  np_scope scope);
/* Sorts out `watched`, and returns those to be queued, with their objects shaded. All are chosen
 * before any is revived, so a cycle of finalizable objects is queued whole. */
np_handle_list np_finalizers_choose(np_finalizers *finalizers, np_handle_list *watched, bool all,
                                    np_marker *marker);
/* Once everything that they reach is marked. */
void np_finalizers_enqueue(np_finalizers *finalizers, np_handle_list *chosen);

#endif
