/* Finding the tightest limits of the enclosing cgroups, on mock trees. */
/* wraps: fopen malloc realloc free */
#include "runtime/os/cgroup.h"
#include "tests/support/scratch.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GROUPS "proc/self/cgroup"
#define MOUNTS "proc/self/mountinfo"
#define USUAL "sys/fs/cgroup/"
#define V2(group) USUAL group "memory.max"
#define V1(group) USUAL "memory/" group "memory.limit_in_bytes"
#define V2_MOUNT(top, point) "30 20 0:26 " top " " point " rw - cgroup2 none rw\n"
#define V1_MOUNT(top, point, controllers)                                                          \
  "31 20 0:27 " top " " point " rw - cgroup cgroup rw," controllers "\n"

static _Thread_local struct {
  size_t calls, failing_call; /* of fopen, malloc and realloc together, counted from 1 */
  bool fail_to_read;          /* a failing fopen gives a stream that cannot be read */
  const char *forbidden;      /* a part of a path */
  long allocations;           /* outstanding */
} plan;

static bool refuses(int error) {
  if (++plan.calls != plan.failing_call)
    return false;
  errno = error;
  return true;
}

#define WRAP(type, name, ...)                                                                      \
  type __real_##name(__VA_ARGS__);                                                                 \
  type __wrap_##name(__VA_ARGS__);                                                                 \
  type __wrap_##name(__VA_ARGS__)

WRAP(FILE *, fopen, const char *path, const char *mode) {
  if (plan.forbidden && strstr(path, plan.forbidden)) {
    errno = EACCES;
    return NULL;
  }
  if (refuses(EMFILE))
    return plan.fail_to_read ? __real_fopen("/", mode) : NULL;
  return __real_fopen(path, mode);
}

WRAP(void *, malloc, size_t bytes) {
  void *memory = refuses(ENOMEM) ? NULL : __real_malloc(bytes);
  plan.allocations += memory != NULL;
  return memory;
}

WRAP(void *, realloc, void *old, size_t bytes) {
  bool is_new = !old;
  void *memory = refuses(ENOMEM) ? NULL : __real_realloc(old, bytes);
  plan.allocations += memory && is_new;
  return memory;
}

WRAP(void, free, void *memory) {
  plan.allocations -= memory != NULL;
  __real_free(memory);
}

static void put(void **state, const char *name, const char *text) {
  write_file(path_in(*state, name), text);
}

/* Whatever the outcome, errno is kept and nothing leaks. */
static bool try_reading(void **state, np_cgroup_limits *found) {
  plan.calls = 0;
  plan.allocations = 0;
  errno = EDOM;
  bool succeeded = np_cgroup_read(*state, found);
  plan.failing_call = 0;
  plan.forbidden = NULL;
  assert_int_equal(errno, EDOM);
  assert_int_equal(plan.allocations, 0);
  return succeeded;
}

static np_cgroup_limits limits(void **state) {
  np_cgroup_limits found = {0};
  assert_true(try_reading(state, &found));
  return found;
}

static void assert_unknown(void **state) {
  const np_cgroup_limits before = {1, 2, 3};
  np_cgroup_limits found = before;
  assert_false(try_reading(state, &found));
  assert_memory_equal(&found, &before, sizeof found);
}

static void without_cgroups_there_is_no_limit(void **state) {
  const np_cgroup_limits none = {NP_UNLIMITED, NP_UNLIMITED, NP_UNLIMITED};
  assert_unknown(state);
  put(state, GROUPS, "0::/not/mounted\n");
  np_cgroup_limits found = limits(state);
  assert_memory_equal(&found, &none, sizeof found);
}

static void version_2_takes_the_tightest_ancestor(void **state) {
  put(state, GROUPS, "0::/pods/pod/app\n");
  put(state, V2("pods/pod/app/"), "max\n");
  put(state, V2("pods/other/"), "4096\n");
  assert_int_equal(limits(state).memory_max, NP_UNLIMITED);
  put(state, V2("pods/"), "8589934592\n");
  assert_int_equal(limits(state).memory_max, 8 * GIB);
  put(state, V2("pods/pod/"), "17179869184\n");
  assert_int_equal(limits(state).memory_max, 8 * GIB);
  put(state, V2("pods/pod/app/"), "268435456\n");
  assert_int_equal(limits(state).memory_max, 256 * MIB);
}

static void version_1_follows_the_memory_controller(void **state) {
  put(state, GROUPS, "5:cpu,cpuacct:/cpu\n4:blkio,memory:/jobs/one\n1:name=systemd:/cpu\n");
  put(state, V1("cpu/"), "4096\n");
  put(state, V1("jobs/one/"), "9223372036854771712\n"); /* how v1 writes "no limit" */
  assert_int_equal(limits(state).memory_max, NP_UNLIMITED);
  put(state, V1("jobs/"), "536870912\n");
  assert_int_equal(limits(state).memory_max, 512 * MIB);
}

static void a_container_sees_its_limit_at_the_mount(void **state) {
  put(state, GROUPS, "9:memory:/docker/4f2a\n");
  put(state, V1(""), "1073741824\n");
  assert_int_equal(limits(state).memory_max, GIB);
  put(state, GROUPS, "0::/\n");
  put(state, V2(""), "2147483648\n");
  assert_int_equal(limits(state).memory_max, 2 * GIB);
}

static void a_hybrid_takes_the_tighter_version(void **state) {
  put(state, GROUPS, "3:memory:/a\n0::/b\n");
  put(state, V1("a/"), "2147483648\n");
  put(state, V2("b/"), "1073741824\n");
  assert_int_equal(limits(state).memory_max, GIB);
  put(state, V1("a/"), "1048576\n");
  assert_int_equal(limits(state).memory_max, MIB);
}

static void odd_lines_and_files_are_passed_over(void **state) {
  put(state, GROUPS, "\nnonsense\n7:\n0::/my app:1/inner/leaf");
  put(state, V2("my app:1/inner/leaf/"), "");
  put(state, V2("my app:1/inner/"), "plenty\n");
  put(state, V2("my app:1/"), "67108864");
  assert_int_equal(limits(state).memory_max, 64 * MIB);
}

static void the_soft_limit_is_found_apart_from_the_hard_one(void **state) {
  put(state, GROUPS, "0::/a/b\n");
  put(state, V2("a/b/"), "2147483648\n");
  put(state, USUAL "a/b/memory.high", "max\n");
  assert_int_equal(limits(state).memory_high, NP_UNLIMITED);
  put(state, USUAL "a/memory.high", "1073741824\n");
  assert_int_equal(limits(state).memory_high, GIB);
  assert_int_equal(limits(state).memory_max, 2 * GIB);
}

static void version_2_rounds_the_tightest_quota_up(void **state) {
  put(state, GROUPS, "0::/a/b\n");
  put(state, USUAL "a/b/cpu.max", "max 100000\n");
  put(state, USUAL "a/cpu.max", "100000\n");
  put(state, USUAL "cpu.max", "100000 0\n");
  assert_int_equal(limits(state).cpus, NP_UNLIMITED);
  put(state, USUAL "a/cpu.max", "200000 50000\n");
  assert_int_equal(limits(state).cpus, 4);
  put(state, USUAL "a/b/cpu.max", "200001 100000\n");
  assert_int_equal(limits(state).cpus, 3);
  put(state, USUAL "cpu.max", "1000 100000\n");
  assert_int_equal(limits(state).cpus, 1);
}

static void version_1_follows_the_cpu_controller(void **state) {
  put(state, GROUPS, "3:cpuset:/other\n2:cpuacct:/other\n1:cpu:/a/b\n");
  put(state, USUAL "cpu/other/cpu.cfs_quota_us", "1000\n");
  put(state, USUAL "cpu/other/cpu.cfs_period_us", "100000\n");
  put(state, USUAL "cpu/a/b/cpu.cfs_quota_us", "-1\n");
  put(state, USUAL "cpu/a/b/cpu.cfs_period_us", "100000\n");
  assert_int_equal(limits(state).cpus, NP_UNLIMITED);
  put(state, USUAL "cpu/a/cpu.cfs_quota_us", "125000\n");
  put(state, USUAL "cpu/a/cpu.cfs_period_us", "50000\n");
  assert_int_equal(limits(state).cpus, 3);
}

static void version_1_tells_of_ancestors_out_of_sight(void **state) {
  put(state, GROUPS, "9:memory:/docker/4f2a\n");
  put(state, V1(""), "9223372036854771712\n");
  put(state, USUAL "memory/memory.stat", "hierarchical_memory_limit 9223372036854771712\n");
  assert_int_equal(limits(state).memory_max, NP_UNLIMITED);
  put(state, USUAL "memory/memory.stat",
      "cache 4096\nhierarchical_memory_limit 1073741824\nhierarchical_memsw_limit 2147483648\n");
  assert_int_equal(limits(state).memory_max, GIB);
}

static void mountinfo_says_where_to_look(void **state) {
  put(state, GROUPS, "0::/a b/c\n");
  put(state, MOUNTS,
      "\n1 2 3\n20 1 8:1 / /disk rw - ext4 cgroup2 rw\n21 1 0:2 / /disk rw - cgroup2\n"
      "30 20 0:26 /a\\040b /my\\040groups\\1340 rw shared:4 master:1 - cgroup2  rw\n");
  put(state, V2(""), "4096\n");
  put(state, "disk/memory.max", "4096\n");
  put(state, "memory.max", "4096\n");
  put(state, "my groups\\0/c/memory.max", "1048576\n");
  assert_int_equal(limits(state).memory_max, MIB);
}

static void the_usual_places_serve_where_mountinfo_names_none(void **state) {
  put(state, GROUPS, "2:memory:/a\n1:cpu,cpuacct:/a\n0::/a\n");
  put(state, MOUNTS, V1_MOUNT("/", "/m", "memory") V1_MOUNT("/", "/set", "cpuset"));
  put(state, V1("a/"), "4096\n");
  put(state, "m/a/memory.limit_in_bytes", "1073741824\n");
  put(state, USUAL "unified/a/memory.high", "1048576\n");
  put(state, USUAL "cpu,cpuacct/a/cpu.cfs_quota_us", "200000\n");
  put(state, USUAL "cpu,cpuacct/a/cpu.cfs_period_us", "100000\n");
  np_cgroup_limits found = limits(state);
  assert_int_equal(found.memory_max, GIB);
  assert_int_equal(found.memory_high, MIB);
  assert_int_equal(found.cpus, 2);
}

static void controllers_may_share_a_mount(void **state) {
  put(state, GROUPS, "1:cpuacct,cpu,memory:/a\n");
  put(state, MOUNTS, V1_MOUNT("/", "/all", "cpuacct,cpu,memory"));
  put(state, "all/a/memory.limit_in_bytes", "1048576\n");
  put(state, "all/a/cpu.cfs_quota_us", "200000\n");
  put(state, "all/a/cpu.cfs_period_us", "100000\n");
  assert_int_equal(limits(state).memory_max, MIB);
  assert_int_equal(limits(state).cpus, 2);
}

static void a_mount_may_show_only_a_branch(void **state) {
  put(state, GROUPS, "9:memory:/docker/4f2a/job\n");
  put(state, MOUNTS, V1_MOUNT("/docker/4f2a", "/sys/fs/cgroup/memory", "memory"));
  put(state, V1("docker/"), "4096\n"); /* of a container within the container */
  put(state, V1(""), "1073741824\n");
  assert_int_equal(limits(state).memory_max, GIB);
  put(state, V1("job/"), "1048576\n");
  assert_int_equal(limits(state).memory_max, MIB);
}

static void every_mount_that_encloses_the_process_counts(void **state) {
  put(state, GROUPS, "0::/pod/app\n");
  put(state, MOUNTS,
      V2_MOUNT("/pod/ap", "/other") V2_MOUNT("/pod/app", "/own") V2_MOUNT("/", "/host")
          V2_MOUNT("/pod/app/child", "/other"));
  put(state, "other/memory.max", "4096\n");
  put(state, "own/memory.max", "1073741824\n");
  assert_int_equal(limits(state).memory_max, GIB);
  put(state, "host/pod/memory.max", "1048576\n");
  assert_int_equal(limits(state).memory_max, MIB);
}

static void a_process_outside_its_namespace_is_not_bound_by_it(void **state) {
  put(state, GROUPS, "0::/../b\n");
  put(state, V2(""), "4096\n");
  put(state, "sys/fs/b/memory.max", "4096\n");
  assert_int_equal(limits(state).memory_max, NP_UNLIMITED);
  put(state, MOUNTS, V2_MOUNT("/", "/sys/fs/cgroup") V2_MOUNT("/..", "/host"));
  put(state, "host/b/memory.max", "1048576\n");
  assert_int_equal(limits(state).memory_max, MIB);
  put(state, GROUPS, "0::/..b\n");
  assert_int_equal(limits(state).memory_max, 4096);
}

static void a_mount_from_above_the_namespace_gives_its_own_limit(void **state) {
  put(state, GROUPS, "0::/b\n");
  put(state, MOUNTS, V2_MOUNT("/../..", "/host") V2_MOUNT("/../c", "/other"));
  put(state, "other/memory.max", "4096\n");
  put(state, "host/b/memory.max", "4096\n");
  put(state, "host/memory.max", "1048576\n");
  assert_int_equal(limits(state).memory_max, MIB);
}

/* Each length puts the end of a line, and what looks like a mount, elsewhere in the buffer. */
static void lines_may_have_any_length(void **state) {
  static char text[256 * KIB];
  put(state, GROUPS, "0::/\n");
  put(state, "other/memory.max", "4096\n");
  put(state, "own/memory.max", "1048576\n");
  for (int width = 1; width < 100000; width += width < 600 ? 1 : width) {
    snprintf(text, sizeof text,
             "20 1 0:9 / / rw - overlay overlay lowerdir=%0*d %s"
             "30 20 0:26 / /own rw shared:%0*d - cgroup2 none rw",
             width, 0, V2_MOUNT("/", "/other"), width, 1);
    put(state, MOUNTS, text);
    assert_int_equal(limits(state).memory_max, MIB);
  }
  snprintf(text, sizeof text, "0::/a/%0*d\n", 5000, 0);
  put(state, GROUPS, text);
  put(state, "own/a/memory.max", "65536\n");
  assert_int_equal(limits(state).memory_max, 64 * KIB);
}

static void a_forbidden_file_does_not_hide_the_others(void **state) {
  put(state, GROUPS, "0::/\n");
  put(state, V2(""), "1048576\n");
  plan.forbidden = MOUNTS;
  assert_int_equal(limits(state).memory_max, MIB);
  plan.forbidden = "cpu.max";
  assert_int_equal(limits(state).memory_max, MIB);
  plan.forbidden = GROUPS;
  assert_unknown(state);
}

static void any_passing_failure_leaves_the_limits_alone(void **state) {
  put(state, GROUPS, "2:memory:/a\n1:cpu:/a\n0::/a\n");
  put(state, MOUNTS, V1_MOUNT("/", "/v1", "cpu,memory"));
  put(state, "v1/a/memory.stat", "cache 0\nhierarchical_memory_limit 1048576\n");
  put(state, "v1/a/cpu.cfs_quota_us", "100000\n");
  put(state, USUAL "a/cpu.max", "100000 100000\n");
  assert_int_equal(limits(state).memory_max, MIB);
  size_t calls = plan.calls;
  assert_at_least(calls, 20);
  for (size_t i = 0; i < 2 * calls; i++) {
    plan.failing_call = 1 + i / 2;
    plan.fail_to_read = i % 2;
    assert_unknown(state);
  }
}

static void *read_while_cancelled(void *root) {
  static np_cgroup_limits found;
  pthread_cancel(pthread_self());
  bool succeeded = np_cgroup_read(root, &found);
  int previous;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &previous);
  return succeeded && previous == PTHREAD_CANCEL_ENABLE ? &found : NULL;
}

static void reading_is_not_a_cancellation_point(void **state) {
  put(state, GROUPS, "0::/\n");
  put(state, V2(""), "1048576\n");
  pthread_t thread;
  void *result;
  assert_int_equal(pthread_create(&thread, NULL, read_while_cancelled, *state), 0);
  assert_int_equal(pthread_join(thread, &result), 0);
  assert_ptr_not_equal(result, PTHREAD_CANCELED);
  assert_non_null(result);
  assert_int_equal(((np_cgroup_limits *)result)->memory_max, MIB);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      IN_SCRATCH(without_cgroups_there_is_no_limit),
      IN_SCRATCH(version_2_takes_the_tightest_ancestor),
      IN_SCRATCH(version_1_follows_the_memory_controller),
      IN_SCRATCH(a_container_sees_its_limit_at_the_mount),
      IN_SCRATCH(a_hybrid_takes_the_tighter_version),
      IN_SCRATCH(odd_lines_and_files_are_passed_over),
      IN_SCRATCH(the_soft_limit_is_found_apart_from_the_hard_one),
      IN_SCRATCH(version_2_rounds_the_tightest_quota_up),
      IN_SCRATCH(version_1_follows_the_cpu_controller),
      IN_SCRATCH(version_1_tells_of_ancestors_out_of_sight),
      IN_SCRATCH(mountinfo_says_where_to_look),
      IN_SCRATCH(the_usual_places_serve_where_mountinfo_names_none),
      IN_SCRATCH(controllers_may_share_a_mount),
      IN_SCRATCH(a_mount_may_show_only_a_branch),
      IN_SCRATCH(every_mount_that_encloses_the_process_counts),
      IN_SCRATCH(a_process_outside_its_namespace_is_not_bound_by_it),
      IN_SCRATCH(a_mount_from_above_the_namespace_gives_its_own_limit),
      IN_SCRATCH(lines_may_have_any_length),
      IN_SCRATCH(a_forbidden_file_does_not_hide_the_others),
      IN_SCRATCH(any_passing_failure_leaves_the_limits_alone),
      IN_SCRATCH(reading_is_not_a_cancellation_point),
  };
  return RUN_SUITE(tests, argc, argv);
}
