/* Takes a cycle from one start or end pause to the next, and holds the collector after each. As
 * with a held_cycle, the test must not stall or collect meanwhile. */
#ifndef TESTS_SUPPORT_STEPPED_CYCLE_H
#define TESTS_SUPPORT_STEPPED_CYCLE_H

#include "runtime/heap/block.h"
#include "tests/support/waiting.h"

typedef struct {
  fixture *f;
  neap_collection collection;
  _Atomic size_t pauses, held_after;
  worker requester;
} stepped_cycle;

/* Starts the cycle. The snapshot has been taken, and nothing is marked yet. */
void step_to_marking(stepped_cycle *cycle, fixture *f, neap_collection collection);
/* Marking has ended, and no slot has been cleared yet. */
void step_to_clearing(stepped_cycle *cycle, np_scope scope);
/* From a full collection's marking to that of an eden inside it. */
void step_to_nested_eden(stepped_cycle *cycle);
/* Any thread. The cycle runs on, and step_to_end is still to be called. */
void stop_holding(stepped_cycle *cycle);
/* Returns once the cycle is swept. */
void step_to_end(stepped_cycle *cycle);

typedef enum {
  EDEN_MARKS,
  FULL_MARKS,
  NESTED_EDEN_MARKS,
  EDEN_CLEARS,
  FULL_CLEARS,
  NESTED_EDEN_CLEARS,
  MOMENTS
} moment;

/* Starts a cycle and takes it that far. It condemns all that was young before the call. */
void step_to(stepped_cycle *cycle, fixture *f, moment when);

/* Entries for a table of tests. The verifier changes which paths the stores take. */
#define PLAIN_AND_VERIFIED(test) WITH(test, "reducer=off"), WITH(test, "reducer=off,verify=on")

#endif
