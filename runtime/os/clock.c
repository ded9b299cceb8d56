#include "runtime/os/clock.h"

static uint64_t read_clock(clockid_t clock) {
  struct timespec time = {0};
  clock_gettime(clock, &time);
  return (uint64_t)time.tv_sec * NP_SECOND + (uint64_t)time.tv_nsec;
}

uint64_t np_now(void) {
  return read_clock(CLOCK_MONOTONIC);
}

clockid_t np_thread_clock(void) {
  clockid_t clock;
  pthread_getcpuclockid(pthread_self(), &clock);
  return clock;
}

uint64_t np_cpu_time(clockid_t clock) {
  return read_clock(clock);
}
