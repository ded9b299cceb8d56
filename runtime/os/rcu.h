/* The one place that calls liburcu. Its bulletproof flavour registers threads by itself, and gets
 * along with a host that uses liburcu too. */
#ifndef NP_OS_RCU_H
#define NP_OS_RCU_H

#include <stdbool.h>

void np_rcu_read_begin(void);
void np_rcu_read_end(void);
/* Returns once every read section that was open at the call has ended. */
void np_rcu_grace_period(void);

/* Returns whether the calling thread is inside a read section, which can only be the host's. If it
 * ever is, a grace period may be waiting for a thread that is waiting for the library. */
bool np_rcu_note_caller(void);
bool np_rcu_may_wait_for_us(void);

/* Call each once for each fork: they take locks that are not recursive. Copies of this library that
 * share one liburcu have the same `in_parent`. */
typedef struct {
  void (*before)(void), (*in_parent)(void), (*in_child)(void);
} np_rcu_fork_hooks;

np_rcu_fork_hooks np_rcu_hooks(void);

#endif
