#include "runtime/os/rcu.h"

#include "runtime/os/sanitizer.h"
#include "runtime/os/sync.h"

#include <urcu/urcu-bp.h>

/* TSan cannot see liburcu's ordering, so the end of each read section is declared to happen before
 * the end of any later grace period. Only this variable's address is used. */
static char ordering_token;

static _Atomic bool host_reads_here;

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

bool np_rcu_note_caller(void) {
  bool reading = urcu_bp_read_ongoing() != 0;
  if (reading)
    NP_SET(host_reads_here, true);
  return reading;
}

bool np_rcu_may_wait_for_us(void) {
  return NP_GET(host_reads_here);
}

np_rcu_fork_hooks np_rcu_hooks(void) {
  return (np_rcu_fork_hooks){urcu_bp_before_fork, urcu_bp_after_fork_parent,
                             urcu_bp_after_fork_child};
}
