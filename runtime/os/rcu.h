/* The one place that calls liburcu. Its bulletproof flavour registers threads by itself, and gets
 * along with a host that uses liburcu too. */
#ifndef NP_OS_RCU_H
#define NP_OS_RCU_H

void np_rcu_read_begin(void);
void np_rcu_read_end(void);
/* Returns once every read section that was open at the call has ended. */
void np_rcu_grace_period(void);

/* Once for each fork: they take locks that are not recursive. */
void np_rcu_before_fork(void);
void np_rcu_after_fork_parent(void);
void np_rcu_after_fork_child(void);

#endif
