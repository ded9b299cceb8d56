#ifndef NEAP_BENCH_STARTUP_H
#define NEAP_BENCH_STARTUP_H

/* Returns unless the worker's argument is one that the `startup` experiment gives its children. */
void startup_exit_if_child(const char *argument);

#endif
