#include "runtime/os/limits.h"

#include "runtime/os/memory.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

uint64_t np_physical_memory(void) {
  return (uint64_t)sysconf(_SC_PHYS_PAGES) * np_page_size();
}

uint64_t np_address_space_limit(void) {
  struct rlimit limit;
  return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur
                                                                              : NP_UNLIMITED;
}

unsigned np_cpu_count(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0
             ? (unsigned)CPU_COUNT(&allowed)
             : (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
}

static FILE *open_under(const char *root, const char *mount, const char *group, const char *name) {
  char path[PATH_MAX];
  int length = snprintf(path, sizeof path, "%s%s%s/%s", root, mount, group, name);
  return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* Goes up to the mount itself, which in a container is often the only level that is visible. */
static uint64_t tightest_from(const char *root, const char *mount, char *group, const char *name) {
  uint64_t tightest = NP_UNLIMITED;
  for (;;) {
    FILE *file = open_under(root, mount, group, name);
    if (file) {
      char text[32];
      uint64_t limit = fgets(text, sizeof text, file) ? strtoull(text, NULL, 10) : 0;
      if (limit > 0 && limit < tightest) /* "max" reads as 0 */
        tightest = limit;
      (void)fclose(file);
    }
    char *slash = strrchr(group, '/');
    if (!slash)
      return tightest;
    *slash = '\0';
  }
}

/* A line is "hierarchy:controller,controller:path", with no controllers for v2. */
static uint64_t limit_of_line(const char *root, char *line) {
  (void)strsep(&line, ":");
  char *controllers = strsep(&line, ":");
  char *group = strsep(&line, "\n");
  if (!group)
    return NP_UNLIMITED;
  if (!*controllers)
    return tightest_from(root, "/sys/fs/cgroup", group, "memory.max");
  for (const char *controller; (controller = strsep(&controllers, ","));)
    if (strcmp(controller, "memory") == 0)
      return tightest_from(root, "/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
  return NP_UNLIMITED;
}

uint64_t np_cgroup_memory_limit(const char *root) {
  uint64_t tightest = NP_UNLIMITED;
  FILE *groups = open_under(root, "/proc", "/self", "cgroup");
  if (!groups)
    return tightest;
  for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
    uint64_t limit = limit_of_line(root, line);
    if (limit < tightest)
      tightest = limit;
  }
  (void)fclose(groups);
  return tightest;
}
