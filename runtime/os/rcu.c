#include "runtime/os/rcu.h"

#include "runtime/os/clock.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"
#include "runtime/os/sync.h"

#include <urcu/urcu-bp.h>

#define HOOK_PATIENCE (5 * NP_SECOND)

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

typedef struct {
  np_mutex lock;
  np_condition changed;
  bool done;
} watch;

static void *await_hook(void *context) {
  watch *hook = context;
  uint64_t deadline = np_now() + HOOK_PATIENCE;
  np_lock(&hook->lock);
  while (!hook->done && np_wait(&hook->changed, &hook->lock, deadline))
    continue;
  NP_REQUIRE(hook->done, "deadlock: fork is waiting for a liburcu grace period, and has stopped a "
                         "thread inside a read section: do not fork while a thread may be at a "
                         "safepoint in one and another is in urcu_bp_synchronize_rcu");
  np_unlock(&hook->lock);
  return NULL;
}

/* The hook waits for any grace period under way, and has no form that gives up. Every mutator is
 * stopped by now, so if one may be inside a read section, only a new thread can report it. */
static void before_fork(void) {
  watch hook = {0};
  np_thread watchdog = {0};
  np_mutex_init(&hook.lock);
  np_condition_init(&hook.changed);
  if (np_rcu_note_caller() || np_rcu_may_wait_for_us())
    (void)np_thread_start(&watchdog, "neap-watchdog", await_hook, &hook, NULL);
  urcu_bp_before_fork();
  np_lock(&hook.lock);
  hook.done = true;
  np_unlock(&hook.lock);
  np_wake_all(&hook.changed);
  np_thread_join(&watchdog);
}

np_rcu_fork_hooks np_rcu_hooks(void) {
  return (np_rcu_fork_hooks){before_fork, urcu_bp_after_fork_parent, urcu_bp_after_fork_child};
}
