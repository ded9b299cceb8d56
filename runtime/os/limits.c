#include "runtime/os/limits.h"

#include "runtime/os/memory.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

uint64_t np_physical_memory(void) {
  return (uint64_t)sysconf(_SC_PHYS_PAGES) * np_page_size();
}

static uint64_t resource_limit(int resource) {
  struct rlimit limit;
  return getrlimit((__rlimit_resource_t)resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY
             ? limit.rlim_cur
             : NP_UNLIMITED;
}

uint64_t np_address_space_limit(void) {
  return resource_limit(RLIMIT_AS);
}

uint64_t np_data_limit(void) {
  return resource_limit(RLIMIT_DATA);
}

uint64_t np_stack_limit(void) {
  return resource_limit(RLIMIT_STACK);
}

unsigned np_cpu_count(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? (unsigned)CPU_COUNT(&allowed)
             : (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
}
