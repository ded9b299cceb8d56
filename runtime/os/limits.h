/* What the process may use. */
#ifndef NP_OS_LIMITS_H
#define NP_OS_LIMITS_H

#include <stdint.h>

#define NP_UNLIMITED UINT64_MAX

uint64_t np_physical_memory(void);
/* ulimit -v, in bytes. */
uint64_t np_address_space_limit(void);
unsigned np_cpu_count(void);

/* The tightest memory limit of the cgroups that enclose the process, v1 or v2. `root` is prefixed
 * to every path: "" for the real tree. */
uint64_t np_cgroup_memory_limit(const char *root);

#endif
