/* The copies of this library in the process. Two plugins may each contain libneap.a, with every
 * symbol hidden, and still share liburcu and fork. Each copy therefore carries an ELF note that
 * leads to its np_copy, which the others find in the program headers when they are loaded. They
 * cannot look during a fork: that takes a lock of the loader's, which a child may inherit locked.
 *
 * Copies of different versions meet here. A change to this struct needs a new type of note. */
#ifndef NP_OS_COPIES_H
#define NP_OS_COPIES_H

#include "runtime/os/capture.h"
#include "runtime/os/rcu.h"

#include <stddef.h>

typedef enum { NP_RCU_UNUSED, NP_RCU_HOOKS_WANTED, NP_RCU_HOOKS_REFUSED } np_rcu_wish;

/* A copy's part in a fork, in this order and all on the forking thread. */
typedef struct {
  bool (*is_at_rest)(void); /* by the calling thread */
  void (*block_own_mutators)(const np_call *frames);
  np_rcu_wish (*bring_to_rest)(void);
  np_rcu_fork_hooks rcu;
  void (*resume)(bool in_child);
} np_copy;

enum { NP_MOST_COPIES = 128 };

/* Lets the others find this copy. `copy` is constant from now on. */
void np_copy_publish(const np_copy *copy);
/* Finds those that are published, in an order that is the same for every caller. */
size_t np_copies_find(const np_copy *found[static NP_MOST_COPIES]);

/* Before 2.36, glibc holds a lock during fork's handlers that every other fork waits for. */
bool np_fork_excludes_forks(void);

#endif
