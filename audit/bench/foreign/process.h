/* Running another program to its end, in the current folder. Whatever fails here ends the run. */
#ifndef NEAP_BENCH_PROCESS_H
#define NEAP_BENCH_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t cpu_ns, peak_rss_bytes;
} process_cost;

/* Its output goes to the file "output". With `refuses_tracking` it is sandboxed as a container
 * would do it: userfaultfd fails. */
process_cost process_run(char *const *command, bool refuses_tracking);

#endif
