/* Refuses itself userfaultfd, as a container's default seccomp profile does, and then works. */
#include "tests/boehm/support/client.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static item *slots[WATCHED];

static void refuse_userfaultfd(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(steps), steps}) == 0);
}

static void collections_lose_nothing(void) {
  juggle(slots, WATCHED, 1);
}

int main(void) {
  refuse_userfaultfd();
  GC_INIT();
  keep_ballast();
  RUN(collections_lose_nothing);
}
