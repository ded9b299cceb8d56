/* Running code in a forked child: for aborts, for what goes to stderr, and for process limits. */
#ifndef TESTS_SUPPORT_CHILD_H
#define TESTS_SUPPORT_CHILD_H

#include "tests/support/suite.h"

#include <sys/types.h>

/* fork(). In the child, a failed assertion prints its message and aborts, and leaves no core. */
pid_t child_fork(void);
/* Runs exit handlers, so that coverage is recorded. */
_Noreturn void child_exit(void);
/* Returns the status, as waitpid gives it. */
int child_wait(pid_t child);

/* Each returns the child's stderr, which lasts until the next call. */
const char *assert_child_succeeds(void (*body)(void *), void *arg);
const char *assert_child_fails(void (*body)(void *), void *arg);
const char *assert_child_aborts(void (*body)(void *), void *arg);

/* In a child of those: what it has written to stderr so far. */
const char *stderr_so_far(void);

#endif
