/* The limits that a container or a service manager sets on the process through control groups. */
#ifndef NP_OS_CGROUP_H
#define NP_OS_CGROUP_H

#include "runtime/os/limits.h"

#include <stdbool.h>
#include <stdint.h>

/* No field is ever 0. */
typedef struct {
  uint64_t memory_max, memory_high; /* bytes, or NP_UNLIMITED */
  uint64_t cpus;                    /* the quota in processors, rounded up, or NP_UNLIMITED */
} np_cgroup_limits;

/* Finds the tightest limits of the groups that enclose the process, v1 or v2. `root` is prefixed to
 * every path: "" for the real tree.
 *
 * False, with *limits unchanged, if it could not find out: /proc is gone, or descriptors or memory
 * have run out. So a passing failure never lifts a limit that an earlier call found.
 *
 * Any thread may call it, on a small stack too. It keeps errno and is not a cancellation point. */
bool np_cgroup_read(const char *root, np_cgroup_limits *limits);

#endif
