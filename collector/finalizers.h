/* Finalizers. A registration is a handle that is not a root. Once its object is found dead it turns
 * into one, and joins the queue. Cancelling it zeroes its word, and whoever next meets it on a list
 * frees it. Each list is in the order of adding. */
#ifndef NP_COLLECTOR_FINALIZERS_H
#define NP_COLLECTOR_FINALIZERS_H

#include "collector/marker.h"
#include "runtime/heap/handles.h"

typedef struct {
  np_mutex lock;        /* guards the next four, and the index */
  np_handle_list added; /* since the last snapshot */
  np_handle_list queue;
  size_t pending; /* the queue's length, which neap_finalizer_pending reads without the lock */
  int beacon;     /* -1 until it is asked for */

  /* For the ledger, which reads them without the lock. */
  _Atomic uint64_t queued_bytes;    /* that only the queue keeps, taking its entries to be alike */
  _Atomic uint64_t enqueued, taken; /* entries, ever */
  _Atomic uint64_t visits;          /* calls of neap_finalizer_next */
  _Atomic int32_t last_visitor;     /* the thread that made the latest, or 0 */

  np_handle_list old; /* their objects have survived a cycle. For whoever runs the cycle */
} np_finalizers;

void np_finalizers_init(np_finalizers *finalizers);

/* False if memory is short. */
bool np_finalizers_add(np_finalizers *finalizers, neap_mutator *mutator, uint64_t word);
/* False if the word has no registration left. The caller logs the word. */
bool np_finalizers_cancel_one(np_finalizers *finalizers, neap_mutator *mutator, uint64_t word);
/* Those whose objects the scope condemns. */
np_handle_list np_finalizers_take(const np_stopped_world *stopped, np_finalizers *finalizers,
                                  np_scope scope);
/* Sorts out `watched`, and returns those to be queued, with their objects shaded. All are chosen
 * before any is revived, so a cycle of finalizable objects is queued whole. */
np_handle_list np_finalizers_choose(np_finalizers *finalizers, np_handle_list *watched, bool all,
                                    np_marker *marker);
/* Once everything that they reach is marked, which came to `bytes`. */
void np_finalizers_enqueue(np_finalizers *finalizers, np_handle_list *chosen, uint64_t bytes);
/* Takes the first entry of the queue, or gives NULL. */
neap_handle *np_finalizers_dequeue(np_finalizers *finalizers, neap_mutator *mutator);

#endif
