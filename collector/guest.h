/* For a layer that keeps weak links and finalizers of its own, in a heap that has no edens. Each is
 * called by the thread that is running the cycle, in this order. Any may be inside a pause. */
#ifndef NP_COLLECTOR_GUEST_H
#define NP_COLLECTOR_GUEST_H

#include <neap/neap.h>

typedef struct {
  /* In the first pause: all cells are about to be white. */
  void (*at_start)(void);
  /* Any number of times. What is not white now will survive, unless it is newer than the round. */
  void (*after_round)(void);
  /* In the pause that ends marking: what is white now is unreachable. Returns whether the next two
   * must come before the pause ends. They are called again after it either way. */
  bool (*at_marked)(void);
  /* All that one of these shows the visitor is marked before the next is called. */
  void (*revive[2])(neap_visitor *visitor);
  /* What is white now is dead, and no address has been reused yet. */
  void (*before_sweep)(void);
} np_guest;

#endif
