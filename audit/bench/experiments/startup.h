#ifndef NEAP_BENCH_STARTUP_H
#define NEAP_BENCH_STARTUP_H

/* The exit status, if the worker's argument is one that the `startup` experiment gives its
 * children. Otherwise -1. */
int startup_run_child(const char *argument);

#endif
