/* The library as a guest in someone else's process: signals, footprint, and nothing left behind. */
#include "tests/support/child.h"
#include "tests/support/process.h"
#include "tests/support/waiting.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void use_everything(fixture *f) {
  f->roots[0] = neap_weak_new(f->mutator, new_mortal(f, 0));
  f->roots[1] = neap_ephemeron_new(f->mutator, f->roots[0], new_bytes(f, 100 * KIB));
  assert_true(neap_finalizer_add(f->mutator, new_node(f, 0)));
  assert_non_null(neap_handle_new(f->mutator, neap_stack_new(f->mutator, 10)));
  assert_true(neap_finalizer_fd(f->heap) >= 0);
  collect(f, NEAP_FULL);
}

static void library_threads_block_every_signal(void **state) {
  if (is_emulated())
    skip(); /* the kernel has the emulator's masks */
  fixture *f = *state;
  use_everything(f);
  uint64_t masks[16];
  size_t count = library_thread_fields("SigBlk", 16, masks, LENGTH(masks));
  assert_at_least(count, 2);
  for (size_t i = 0; i < count; i++)
    for (int number = SIGHUP; number <= SIGSYS; number++)
      if (number != SIGKILL && number != SIGSTOP)
        assert_true(masks[i] >> (number - 1) & 1);
  sigset_t own;
  pthread_sigmask(SIG_BLOCK, NULL, &own);
  assert_false(sigismember(&own, SIGTERM));
}

static void the_library_installs_no_signal_handler(void **state) {
  (void)state;
  struct sigaction before[NSIG] = {0};
  for (int number = 1; number < NSIG; number++)
    sigaction(number, NULL, &before[number]);
  fixture *f = fixture_open(NULL);
  use_everything(f);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction now = {0};
    sigaction(number, NULL, &now);
    assert_true(now.sa_handler == before[number].sa_handler);
  }
  fixture_close(f);
}

typedef struct {
  int pipe[2];
  void *buffer;
  _Atomic bool reading;
} transfer;

static void *read_pipe(void *data) {
  transfer *job = data;
  job->reading = true;
  return read(job->pipe[0], job->buffer, 5) == 5 ? job : NULL;
}

static bool read_into_object(worker *self) {
  return neap_blocking(self->mutator, read_pipe, self->data) != NULL;
}

static void a_blocked_read_is_not_interrupted(void **state) {
  fixture *f = *state;
  transfer job = {.buffer = f->roots[0] = new_bytes(f, 6)};
  assert_int_equal(pipe(job.pipe), 0);
  worker reader;
  workers_start(f, &reader, 1, read_into_object, &job);
  AWAIT(f->mutator, job.reading);
  churn_through(f, 5);
  collect(f, NEAP_REDUCE);
  assert_int_equal(write(job.pipe[1], "hello", 5), 5);
  workers_join(&reader, 1);
  assert_string_equal(job.buffer, "hello");
  close(job.pipe[0]);
  close(job.pipe[1]);
}

static void *fail_like_a_system_call(void *data) {
  fixture *f = data;
  neap_memory_pressure(f->heap);
  errno = EDOM;
  return NULL;
}

static void errno_survives_the_return_from_blocking(void **state) {
  fixture *f = *state;
  for (size_t i = 0; i < 200; i++) {
    neap_blocking(f->mutator, fail_like_a_system_call, f);
    assert_int_equal(errno, EDOM);
  }
}

static void without_concurrency_no_thread_is_made(void **state) {
  (void)state;
  size_t before = thread_count();
  fixture *f = fixture_open("concurrent=off,markers=4");
  use_everything(f);
  churn_through(f, 2);
  collect(f, NEAP_REDUCE);
  assert_at_most(thread_count(), before);
  fixture_close(f);
}

static void *use_other_heap(void *data) {
  fixture *other = data;
  other->mutator = neap_attach(other->heap);
  collect_both(other);
  neap_detach(other->mutator);
  other->mutator = NULL;
  return NULL;
}

static void *open_other_heap(void *unused) {
  (void)unused;
  fixture *other = fixture_open(NULL);
  other->roots[0] = new_mortal(other, 0);
  other->roots[1] = new_mortal(other, 1);
  neap_detach(other->mutator);
  return other;
}

static void heaps_are_independent(void **state) {
  fixture *f = *state;
  fixture *other = neap_blocking(f->mutator, open_other_heap, NULL);
  f->roots[0] = other->roots[0]; /* means nothing to either heap */
  other->roots[0] = f->roots[1] = new_mortal(f, 0);
  collect_both(f);
  assert_int_equal(collections(other), 0);
  assert_int_equal(cell_size_at(f, f->roots[0]), 0);
  neap_blocking(f->mutator, use_other_heap, other);
  assert_int_equal(collections(f), 2);
  assert_dead(other, 0);
  assert_alive(other, 1);
  fixture_close(other);
  collect_both(f);
  assert_alive(f, 0);
}

static void cycle_heaps(size_t count) {
  static const char *const modes[] = {"", "concurrent=off", "continuous=on,markers=3", "verify=on"};
  for (size_t i = 0; i < count; i++) {
    fixture *f = fixture_open(modes[i % LENGTH(modes)]);
    if (i % 5 > 0)
      use_everything(f);
    if (i % 3 == 0)
      neap_memory_pressure(f->heap); /* destroyed in the middle of a cycle */
    fixture_close(f);
  }
}

static void a_thousand_heaps_leave_nothing_behind(void **state) {
  (void)state;
  skip_if_instrumented();
  cycle_heaps(60); /* libc keeps some thread stacks and arenas for reuse */
  size_t threads = thread_count();
  size_t descriptors = descriptor_count();
  size_t mappings = mapping_count();
  size_t bytes = mallinfo2().uordblks;
  cycle_heaps(1000);
  /* Whatever even one heap in twenty left behind would outnumber what libc's caches hold. */
  assert_at_most(mallinfo2().uordblks, bytes + 8 * KIB);
  assert_at_most(mapping_count(), mappings + 8);
  assert_int_equal(descriptor_count(), descriptors);
  AWAIT(NULL, thread_count() <= threads); /* the kernel lists a joined thread a little longer */
}

static void the_mapping_count_stays_flat(void **state) {
  skip_if_instrumented();
  fixture *f = *state;
  enum { OBJECTS = 2000 };
  void **kept = f->roots[2] = new_vector(f, OBJECTS);
  use_everything(f);
  churn_through(f, 2);
  size_t mappings = mapping_count();
  for (size_t i = 0; i < 2 * OBJECTS; i++) {
    neap_store(f->mutator, &kept[i / 2], new_bytes(f, 40 * KIB));
    grow(f, 3, 500);
  }
  collect(f, NEAP_REDUCE);
  assert_at_most(mapping_count(), mappings + 8);
}

static void five_thousand_types_cost_little(void **state) {
  skip_if_instrumented();
  fixture *f = *state;
  enum { TYPES = 5000 };
  uint64_t before = resident_bytes();
  for (size_t i = 0; i < TYPES; i++) {
    neap_type_info info = {.size = sizeof(node) + i % 20 * 8, .refs = NEAP_SLOT(node, next)};
    assert_int_equal(list_grow(f->mutator, register_type(f, &info), &f->roots[0], 1), 1);
  }
  collect_both(f);
  assert_true(list_is_intact(f->roots[0], TYPES));
  assert_at_most(resident_bytes(), before + TYPES * (size_t)getpagesize() + 12 * MIB);
}

static void a_small_heap_costs_under_a_mib(void **state) {
  (void)state;
  skip_if_instrumented();
  cycle_heaps(2); /* pages in the code */
  uint64_t before = resident_bytes();
  fixture *f = fixture_open(NULL);
  grow(f, 0, 1);
  assert_at_most(resident_bytes(), before + 256 * (size_t)getpagesize());
  fixture_close(f);
}

/* All of these are in systemd's @system-service, and none in @resources or @privileged. */
static void allow_only_ordinary_system_calls(void) {
  static const uint32_t allowed[] = {SYS_brk,           SYS_mmap,
                                     SYS_munmap,        SYS_mprotect,
                                     SYS_madvise,       SYS_mremap,
                                     SYS_futex,         SYS_clone,
                                     SYS_clone3,        SYS_exit,
                                     SYS_exit_group,    SYS_wait4,
                                     SYS_getpid,        SYS_gettid,
                                     SYS_prctl,         SYS_prlimit64,
                                     SYS_rseq,          SYS_set_robust_list,
                                     SYS_rt_sigaction,  SYS_rt_sigprocmask,
                                     SYS_membarrier,    SYS_sched_getaffinity,
                                     SYS_sched_yield,   SYS_getcpu,
                                     SYS_clock_gettime, SYS_clock_nanosleep,
                                     SYS_getrandom,     SYS_sysinfo,
                                     SYS_openat,        SYS_newfstatat,
                                     SYS_fstat,         SYS_read,
                                     SYS_write,         SYS_close,
                                     SYS_eventfd2,      SYS_dup3};
  struct sock_filter rules[LENGTH(allowed) + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
  for (size_t i = 0; i < LENGTH(allowed); i++)
    rules[1 + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, allowed[i],
                                                (uint8_t)(LENGTH(allowed) - i), 0);
  rules[LENGTH(allowed) + 1] =
      (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
  rules[LENGTH(allowed) + 2] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  assert_int_equal(
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}), 0);
}

static void serve_under_a_filter(void *unused) {
  (void)unused;
  allow_only_ordinary_system_calls();
  fixture *f = fixture_open(NULL);
  use_everything(f);
  grow(f, 2, 64 * MIB / sizeof(node));
  churn_through(f, 200);
  f->roots[2] = NULL;
  collect(f, NEAP_REDUCE);
  fixture_close(f);
  _exit(0);
}

static void a_hardened_service_is_not_killed(void **state) {
  (void)state;
  skip_if_instrumented();
  assert_child_succeeds(serve_under_a_filter, NULL);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(library_threads_block_every_signal, "markers=3"),
      cmocka_unit_test(the_library_installs_no_signal_handler),
      WITH(a_blocked_read_is_not_interrupted, ""),
      BOTH_WAYS(errno_survives_the_return_from_blocking, ""),
      cmocka_unit_test(without_concurrency_no_thread_is_made),
      WITH(heaps_are_independent, "reducer=off"),
      cmocka_unit_test(a_thousand_heaps_leave_nothing_behind),
      WITH(the_mapping_count_stays_flat, ""),
      WITH(five_thousand_types_cost_little, ""),
      cmocka_unit_test(a_hardened_service_is_not_killed),
      cmocka_unit_test(a_small_heap_costs_under_a_mib),
  };
  return RUN_SUITE(tests, argc, argv);
}
