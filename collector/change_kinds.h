/* The ways in which a program can make garbage. If it has used none of them since a full
 * collection's snapshot, another would free nothing. */
#ifndef NP_COLLECTOR_CHANGE_KINDS_H
#define NP_COLLECTOR_CHANGE_KINDS_H

typedef enum {
  NP_CHANGE_ALLOCATION,
  NP_CHANGE_STORE,        /* to an object; or a suspended stack was resumed or finished */
  NP_CHANGE_HANDLE,       /* one was set or freed, as taking a finalizer also does */
  NP_CHANGE_WEAK_READ,    /* during marking, where it can save an object that was dead */
  NP_CHANGE_NATIVE_STACK, /* a word that pointed into the heap has gone from the threads' stacks */
  NP_CHANGE_PRECISE_ROOT, /* the words of root callbacks and resumed value stacks differ */
  NP_CHANGE_KINDS
} np_change_kind;

typedef unsigned np_change_set; /* a bit for each kind */

static inline np_change_set np_change(np_change_kind kind) {
  return 1U << kind;
}

#endif
