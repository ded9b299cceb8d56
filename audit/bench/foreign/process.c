#include "audit/bench/foreign/process.h"

#include "audit/bench/clock.h"
#include "audit/bench/driver/io.h"
#include "audit/bench/worker/result.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static bool refuse_tracking(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

static _Noreturn void become(char *const *command, bool refuses_tracking) {
  /* A run that times out must not leave it behind. */
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && freopen("/dev/null", "r", stdin) &&
      freopen("output", "w", stdout) && freopen("errors", "w", stderr) &&
      (!refuses_tracking || refuse_tracking()))
    execvp(command[0], command);
  perror(command[0]);
  (void)fflush(stderr);
  _exit(EXIT_FAILURE);
}

static uint64_t nanoseconds(struct timeval time) {
  return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_usec * 1000;
}

process_cost process_run(char *const *command, bool refuses_tracking) {
  pid_t child = fork();
  if (child == 0)
    become(command, refuses_tracking);
  int status;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) != child)
    result_fail("cannot run %s", command[0]);
  size_t length;
  if (status != 0)
    result_fail("%s ended with status %#x: %.300s", command[0], (unsigned)status,
                read_file("errors", &length));
  return (process_cost){nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
                        (uint64_t)usage.ru_maxrss * 1024};
}
