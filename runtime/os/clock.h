#ifndef NP_OS_CLOCK_H
#define NP_OS_CLOCK_H

#include <pthread.h>
#include <stdint.h>

#define NP_MICROSECOND UINT64_C(1000)
#define NP_MILLISECOND UINT64_C(1000000)
#define NP_SECOND UINT64_C(1000000000)
#define NP_NEVER UINT64_MAX

/* CLOCK_MONOTONIC, in ns. */
uint64_t np_now(void);
/* Processor time used by a thread that has not exited, in ns. */
uint64_t np_thread_cpu_time(pthread_t thread);

#endif
