/* Finding the tightest enclosing cgroup limit, on mock trees. */
#include "runtime/os/limits.h"
#include "tests/support/scratch.h"

#define GROUPS "proc/self/cgroup"
#define V2(group) "sys/fs/cgroup/" group "memory.max"
#define V1(group) "sys/fs/cgroup/memory/" group "memory.limit_in_bytes"

static void put(void **state, const char *name, const char *text) {
  write_file(path_in(*state, name), text);
}

static void without_cgroups_there_is_no_limit(void **state) {
  assert_int_equal(np_cgroup_memory_limit(*state), NP_UNLIMITED);
  put(state, GROUPS, "0::/not/mounted\n");
  assert_int_equal(np_cgroup_memory_limit(*state), NP_UNLIMITED);
}

static void version_2_takes_the_tightest_ancestor(void **state) {
  put(state, GROUPS, "0::/pods/pod/app\n");
  put(state, V2("pods/pod/app/"), "max\n");
  put(state, V2("pods/other/"), "4096\n");
  assert_int_equal(np_cgroup_memory_limit(*state), NP_UNLIMITED);
  put(state, V2("pods/"), "8589934592\n");
  assert_int_equal(np_cgroup_memory_limit(*state), 8 * GIB);
  put(state, V2("pods/pod/"), "17179869184\n");
  assert_int_equal(np_cgroup_memory_limit(*state), 8 * GIB);
  put(state, V2("pods/pod/app/"), "268435456\n");
  assert_int_equal(np_cgroup_memory_limit(*state), 256 * MIB);
}

static void version_1_follows_the_memory_controller(void **state) {
  put(state, GROUPS, "5:cpu,cpuacct:/cpu\n4:blkio,memory:/jobs/one\n1:name=systemd:/cpu\n");
  put(state, V1("cpu/"), "4096\n");
  put(state, V1("jobs/one/"), "9223372036854771712\n"); /* how v1 writes "no limit" */
  assert_at_least(np_cgroup_memory_limit(*state), np_physical_memory());
  put(state, V1("jobs/"), "536870912\n");
  assert_int_equal(np_cgroup_memory_limit(*state), 512 * MIB);
}

static void a_container_sees_its_limit_at_the_mount(void **state) {
  put(state, GROUPS, "9:memory:/docker/4f2a\n");
  put(state, V1(""), "1073741824\n");
  assert_int_equal(np_cgroup_memory_limit(*state), GIB);
  put(state, GROUPS, "0::/\n");
  put(state, V2(""), "2147483648\n");
  assert_int_equal(np_cgroup_memory_limit(*state), 2 * GIB);
}

static void a_hybrid_takes_the_tighter_version(void **state) {
  put(state, GROUPS, "3:memory:/a\n0::/b\n");
  put(state, V1("a/"), "2147483648\n");
  put(state, V2("b/"), "1073741824\n");
  assert_int_equal(np_cgroup_memory_limit(*state), GIB);
  put(state, V1("a/"), "1048576\n");
  assert_int_equal(np_cgroup_memory_limit(*state), MIB);
}

static void odd_lines_and_files_are_passed_over(void **state) {
  put(state, GROUPS, "\nnonsense\n7:\n0::/my app:1/inner/leaf");
  put(state, V2("my app:1/inner/leaf/"), "");
  put(state, V2("my app:1/inner/"), "plenty\n");
  put(state, V2("my app:1/"), "67108864");
  assert_int_equal(np_cgroup_memory_limit(*state), 64 * MIB);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      IN_SCRATCH(without_cgroups_there_is_no_limit),
      IN_SCRATCH(version_2_takes_the_tightest_ancestor),
      IN_SCRATCH(version_1_follows_the_memory_controller),
      IN_SCRATCH(a_container_sees_its_limit_at_the_mount),
      IN_SCRATCH(a_hybrid_takes_the_tighter_version),
      IN_SCRATCH(odd_lines_and_files_are_passed_over),
  };
  return RUN_SUITE(tests, argc, argv);
}
