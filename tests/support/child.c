#include "tests/support/child.h"

#include "tests/support/process.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t child_fork(void) {
  fflush(NULL);
  pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    /* Left to itself, cmocka would jump back into the runner and run the other tests twice. */
    set_variable("CMOCKA_TEST_ABORT", "1");
    static const int caught[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGSYS};
    for (size_t i = 0; i < LENGTH(caught); i++)
      signal(caught[i], SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  }
  return child;
}

void child_exit(void) {
  exit(0); /* NOLINT(concurrency-mt-unsafe): only one thread calls it */
}

int child_wait(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

static const char *text_of(int file) {
  static char text[1 << 20];
  ssize_t length = pread(file, text, sizeof text - 1, 0);
  text[length > 0 ? length : 0] = '\0';
  return text;
}

const char *stderr_so_far(void) {
  return text_of(STDERR_FILENO);
}

static const char *run_child(void (*body)(void *), void *arg, int *status) {
  uint64_t id;
  if (is_emulated() && library_thread_fields("Pid", 10, &id, 1) > 0)
    skip();
  FILE *capture = tmpfile();
  assert_non_null(capture);
  pid_t child = child_fork();
  if (child == 0) {
    dup2(fileno(capture), STDERR_FILENO);
    body(arg);
    child_exit();
  }
  *status = child_wait(child);
  const char *text = text_of(fileno(capture));
  fclose(capture);
  return text;
}

const char *assert_child_succeeds(void (*body)(void *), void *arg) {
  int status;
  const char *text = run_child(body, arg, &status);
  if (status != 0)
    fail_msg("the child ended with status %#x: %s", (unsigned)status, text);
  return text;
}

const char *assert_child_fails(void (*body)(void *), void *arg) {
  int status;
  const char *text = run_child(body, arg, &status);
  assert_int_not_equal(status, 0);
  return text;
}

const char *assert_child_aborts(void (*body)(void *), void *arg) {
  int status;
  const char *text = run_child(body, arg, &status);
  if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGABRT)
    fail_msg("the child did not abort, but ended with status %#x: %s", (unsigned)status, text);
  assert_contains(text, "neap: "); /* and not a failed assertion of the test's own */
  return text;
}
