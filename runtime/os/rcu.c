#include "runtime/os/rcu.h"

#include "runtime/os/sanitizer.h"

#include <urcu/urcu-bp.h>

/* TSan cannot see liburcu's ordering, so the end of each read section is declared to happen before
 * the end of any later grace period. Only this variable's address is used. */
static char ordering_token;

void np_rcu_read_begin(void) {
  urcu_bp_read_lock();
}

void np_rcu_read_end(void) {
  np_tsan_release(&ordering_token);
  urcu_bp_read_unlock();
}

void np_rcu_grace_period(void) {
  urcu_bp_synchronize_rcu();
  np_tsan_acquire(&ordering_token);
}

void np_rcu_before_fork(void) {
  urcu_bp_before_fork();
}

void np_rcu_after_fork_parent(void) {
  urcu_bp_after_fork_parent();
}

void np_rcu_after_fork_child(void) {
  urcu_bp_after_fork_child();
}
