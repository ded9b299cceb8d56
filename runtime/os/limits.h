/* What the process may use. */
#ifndef NP_OS_LIMITS_H
#define NP_OS_LIMITS_H

#include <stdint.h>

#define NP_UNLIMITED UINT64_MAX

uint64_t np_physical_memory(void);
/* ulimit -v, -d and -s, in bytes. */
uint64_t np_address_space_limit(void);
uint64_t np_data_limit(void);
uint64_t np_stack_limit(void);
/* The processors that the calling thread may run on. */
unsigned np_cpu_count(void);

#endif
