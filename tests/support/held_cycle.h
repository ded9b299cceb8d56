/* Holds a concurrent cycle between its snapshot and its marking, so that a test can do the worst
 * thing at the worst time. The hold is inside an observer, so until it ends the test must not stall
 * or collect. */
#ifndef TESTS_SUPPORT_HELD_CYCLE_H
#define TESTS_SUPPORT_HELD_CYCLE_H

#include "tests/support/waiting.h"

typedef struct {
  fixture *f;
  neap_collection collection;
  gate door;
  worker requester;
} held_cycle;

void cycle_hold(held_cycle *cycle, fixture *f, neap_collection collection);
/* Returns once the cycle is swept. */
void cycle_finish(held_cycle *cycle);

#endif
