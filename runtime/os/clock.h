#ifndef NP_OS_CLOCK_H
#define NP_OS_CLOCK_H

#include <pthread.h>
#include <stdint.h>
#include <time.h>

#define NP_MICROSECOND UINT64_C(1000)
#define NP_MILLISECOND UINT64_C(1000000)
#define NP_SECOND UINT64_C(1000000000)
#define NP_NEVER UINT64_MAX

/* CLOCK_MONOTONIC, in ns. */
uint64_t np_now(void);
/* The clock of the calling thread's processor time. */
clockid_t np_thread_clock(void);
/* Reads such a clock, in ns. 0 if its thread has exited. */
uint64_t np_cpu_time(clockid_t clock);

#endif
