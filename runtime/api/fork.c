#include "runtime/api/fork.h"

#include "runtime/os/sync.h"

#include <string.h>

typedef struct {
  const np_copy *copies[NP_MOST_COPIES];
  np_rcu_wish wishes[NP_MOST_COPIES];
  size_t count;
} gathering;

static _Atomic bool hooked;      /* and published: a fork may come between the two */
static _Atomic pthread_t leader; /* the thread whose fork this copy is leading, or 0 */
static gathering gathered;       /* the leader's, while this copy is at rest */

/* Of the copies that share a liburcu, the first that has heaps calls its hooks, unless any refuses.
 */
static bool calls_rcu_hooks(size_t index) {
  for (size_t other = 0; other < gathered.count; other++)
    if (gathered.copies[other]->rcu.in_parent == gathered.copies[index]->rcu.in_parent &&
        (gathered.wishes[other] == NP_RCU_HOOKS_REFUSED ||
         (gathered.wishes[other] == NP_RCU_HOOKS_WANTED && other < index)))
      return false;
  return gathered.wishes[index] == NP_RCU_HOOKS_WANTED;
}

/* The mutators stay blocked after `frames` is gone, but owe no roots once every turn is held. */
static void *gather(const np_call *frames) {
  gathering all;
  all.count = np_copies_find(all.copies);
  for (size_t i = 0; i < all.count; i++)
    if (all.copies[i]->is_at_rest())
      return NULL; /* another copy's handler ran first */
  for (size_t i = 0; i < all.count; i++)
    all.copies[i]->block_own_mutators(frames);
  for (size_t i = 0; i < all.count; i++)
    all.wishes[i] = all.copies[i]->bring_to_rest();
  memcpy(&gathered, &all, sizeof all);
  NP_SET(leader, pthread_self());
  for (size_t i = 0; i < all.count; i++)
    if (calls_rcu_hooks(i))
      all.copies[i]->rcu.before();
  return NULL;
}

static void before_fork(void) {
  if (hooked)
    np_capture(NULL, 0, 0, 0, 0, gather);
}

static void after_fork(bool in_child) {
  if (!pthread_equal(NP_GET(leader), pthread_self()))
    return;
  NP_SET(leader, 0);
  gathering all = gathered;
  for (size_t i = all.count; i-- > 0;)
    if (calls_rcu_hooks(i))
      (in_child ? all.copies[i]->rcu.in_child : all.copies[i]->rcu.in_parent)();
  for (size_t i = all.count; i-- > 0;)
    all.copies[i]->resume(in_child);
}

static void after_fork_in_parent(void) {
  after_fork(false);
}

static void after_fork_in_child(void) {
  after_fork(true);
}

int np_hook_fork(const np_copy *this_copy) {
  int result = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  if (result == 0) {
    np_copy_publish(this_copy);
    hooked = true;
  }
  return result;
}
