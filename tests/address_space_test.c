/* A heap takes only the address space that it needs, and what it releases really leaves. */
/* wraps: madvise */
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"
#include "tests/support/waiting.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kernel-page-flags.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { DONTNEED_LOCKED = 24 };

static _Atomic bool old_kernel;

int __real_madvise(void *start, size_t bytes, int advice);
int __wrap_madvise(void *start, size_t bytes, int advice);
int __wrap_madvise(void *start, size_t bytes, int advice) {
  if (!old_kernel || advice != DONTNEED_LOCKED)
    return __real_madvise(start, bytes, advice);
  errno = EINVAL;
  return -1;
}

/* At least what a core would hold: every mapping that is not marked to be left out. */
static uint64_t dumpable_bytes(void) {
  FILE *maps = fopen("/proc/self/smaps", "re");
  assert_non_null(maps);
  uint64_t total = 0;
  uint64_t size = 0;
  for (char line[KIB]; fgets(line, sizeof line, maps);) {
    if (strncmp(line, "Size:", 5) == 0)
      size = strtoull(line + 5, NULL, 10) * KIB;
    if (strncmp(line, "VmFlags:", 8) == 0 && !strstr(line, " dd"))
      total += size;
  }
  fclose(maps);
  return total;
}

static void fill(fixture *f, size_t bytes) {
  void **all = f->roots[0] = new_vector(f, bytes / (4 * KIB));
  for (size_t i = 0; i < bytes / (4 * KIB); i++)
    neap_store(f->mutator, &all[i], memset(new_bytes(f, 4 * KIB), 1, 4 * KIB));
}

static void the_core_and_the_data_size_follow_the_heap_up_and_down(void **state) {
  (void)state;
  skip_if_instrumented();
  uint64_t dumped = dumpable_bytes();
  uint64_t data = data_bytes();
  fixture *f = fixture_open("concurrent=off");
  assert_at_most(dumpable_bytes(), dumped + 8 * MIB);
  assert_at_most(data_bytes(), data + 8 * MIB);
  for (int round = 0; round < 2; round++) {
    fill(f, 400 * MIB);
    assert_in_range(dumpable_bytes(), dumped + 400 * MIB, dumped + 480 * MIB);
    void *highest = f->roots[1] = ((void **)f->roots[0])[100 * KIB - 1];
    f->roots[0] = NULL;
    collect(f, NEAP_REDUCE);
    assert_at_most(dumpable_bytes(), dumped + 48 * MIB);
    assert_at_most(data_bytes(), data + 48 * MIB);
    assert_true(all_bytes_are(highest, 4 * KIB, 1));
  }
  fixture_close(f);
}

static void the_verifier_takes_no_more_than_it_needs(void **state) {
  (void)state;
  skip_if_instrumented();
  uint64_t dumped = dumpable_bytes();
  fixture *f = fixture_open("concurrent=off,verify=on");
  grow(f, 0, 1000);
  collect_both(f);
  assert_at_most(dumpable_bytes(), dumped + 40 * MIB);
  fixture_close(f);
}

static void run_under_a_data_limit(void *options) {
  rlim_t room = data_bytes() + 256 * MIB;
  assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){room, room}), 0);
  fixture *f = fixture_open(options);
  void *others = malloc(160 * MIB);
  assert_non_null(others);
  grow(f, 0, 16 * MIB / sizeof(node));
  churn(f, 300 * MIB);
  /* The kernel refuses before the heap's own limit is reached. */
  size_t fitted = list_grow(f->mutator, f->node_type, &f->roots[1], SIZE_MAX);
  assert_at_least(fitted * sizeof(node), 24 * MIB);
  assert_true(list_is_intact(f->roots[1], fitted));
  free(others);
  grow(f, 2, 96 * MIB / sizeof(node));
  assert_true(list_is_intact(f->roots[0], 16 * MIB / sizeof(node)));
}

static void a_data_limit_is_shared_with_malloc(void **state) {
  (void)state;
  skip_if_instrumented();
  assert_child_succeeds(run_under_a_data_limit, NULL);
  assert_child_succeeds(run_under_a_data_limit, (char[]){"heap-limit=4G,concurrent=off"});
}

static void run_locked(void *lock_first) {
  assert_int_equal(mlockall(MCL_CURRENT | (lock_first ? MCL_FUTURE : 0)), 0);
  uint64_t before = resident_bytes();
  fixture *f = fixture_open("concurrent=off");
  grow(f, 0, 1000);
  assert_int_equal(mlockall(MCL_CURRENT | MCL_FUTURE), 0);
  collect_both(f);
  assert_at_most(resident_bytes(), before + 8 * MIB);
  assert_true(list_is_intact(f->roots[0], 1000));
}

static void locking_the_process_locks_only_what_is_used(void **state) {
  skip_if_instrumented();
  if (geteuid() != 0)
    skip();
  assert_child_succeeds(run_locked, state);
  assert_child_succeeds(run_locked, NULL);
}

static void release_around_locks(fixture *f) {
  enum { LOCKS = 5 };
  skip_if_instrumented();
  fill(f, 100 * MIB);
  for (size_t i = 0; i < LOCKS; i++)
    assert_int_equal(mlock(((void **)f->roots[0])[25 * KIB - 1 - i * 3001], 32), 0);
  f->roots[0] = NULL;
  collect(f, NEAP_REDUCE);
  assert_at_most(stats_of(f).committed_bytes, LOCKS * 32 * KIB);
  for (size_t i = 0; i < 25 * KIB; i++)
    assert_true(all_bytes_are(f->roots[1] = new_bytes(f, 4 * KIB), 4 * KIB, 0));
}

static void locked_pages_do_not_stop_release(void **state) {
  release_around_locks(*state);
}

static void nor_where_the_kernel_will_not_release_them(void **state) {
  old_kernel = true;
  release_around_locks(*state);
  old_kernel = false;
}

static uint64_t entry_of(int file, uint64_t index) {
  uint64_t entry = 0;
  assert_int_equal(pread(file, &entry, sizeof entry, (off_t)(index * sizeof entry)), sizeof entry);
  return entry;
}

static size_t count_on_huge_pages(void *const *objects, size_t count) {
  int flags = open("/proc/kpageflags", O_RDONLY | O_CLOEXEC);
  if (flags < 0)
    skip();
  int pages = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  size_t huge = 0;
  for (size_t i = 0; i < count; i++) {
    uint64_t frame = entry_of(pages, (uintptr_t)objects[i] / (size_t)getpagesize()) << 9 >> 9;
    huge += entry_of(flags, frame) >> KPF_THP & 1;
  }
  close(flags);
  close(pages);
  return huge;
}

static void huge_pages_are_split_when_part_of_one_goes(void **state) {
  enum { SURVIVORS = 400, SPACING = 64 };
  fixture *f = *state;
  skip_if_instrumented();
  void **kept = f->roots[1] = new_vector(f, SURVIVORS);
  fill(f, SURVIVORS * SPACING * 4 * KIB);
  for (size_t i = 0; i < SURVIVORS; i++)
    neap_store(f->mutator, &kept[i], ((void **)f->roots[0])[i * SPACING]);
  size_t before = count_on_huge_pages(kept, SURVIVORS);
  if (before < SURVIVORS / 10)
    skip(); /* the kernel gives none */
  f->roots[0] = NULL;
  collect(f, NEAP_REDUCE);
  assert_at_most(count_on_huge_pages(kept, SURVIVORS), before / 4); /* a split may be refused */
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_core_and_the_data_size_follow_the_heap_up_and_down),
      cmocka_unit_test(the_verifier_takes_no_more_than_it_needs),
      cmocka_unit_test(a_data_limit_is_shared_with_malloc),
      cmocka_unit_test(locking_the_process_locks_only_what_is_used),
      BOTH_WAYS(locked_pages_do_not_stop_release, ""),
      WITH(nor_where_the_kernel_will_not_release_them, ""),
      WITH(huge_pages_are_split_when_part_of_one_goes, ""),
  };
  return RUN_SUITE(tests, argc, argv);
}
