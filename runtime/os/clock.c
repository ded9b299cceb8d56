#include "runtime/os/clock.h"

#include <time.h>

static uint64_t read_clock(clockid_t clock) {
  struct timespec time = {0};
  clock_gettime(clock, &time);
  return (uint64_t)time.tv_sec * NP_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t np_now(void) {
  return read_clock(CLOCK_MONOTONIC);
}

uint64_t np_thread_cpu_time(pthread_t thread) {
  clockid_t clock;
  return pthread_getcpuclockid(thread, &clock) == 0 ? read_clock(clock) : 0;
}
