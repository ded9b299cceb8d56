/* An error ends the process. A language that recovers may longjmp or throw instead, from anywhere
 * but inside neap_blocking or a deferral. */
#include "runtime.h"

#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

void ebb_fail(const ebb_thread *thread, const char *format, ...) {
  fflush(stdout);
  flockfile(stderr); /* for good: of several failing threads, one reports */
  fprintf(stderr, "%s:%u: ", thread->machine->program->name, thread->line);
  if (thread->primitive)
    fprintf(stderr, "%s: ", thread->primitive);
  va_list args;
  va_start(args, format);
  vfprintf(stderr, format, args);
  va_end(args);
  fputc('\n', stderr);
  _exit(1);
}

void ebb_fail_system(const ebb_thread *thread, const char *failure, const char *what) {
  char reason[100];
  ebb_fail(thread, "%s %s: %s", failure, what, strerror_r(errno, reason, sizeof reason));
}

void ebb_fail_expecting(ebb_thread *thread, const char *wanted, value found) {
  size_t length;
  const char *text = ebb_print(thread, &found, 1, true, &length);
  ebb_fail(thread, "expected %.200s, not %.200s%s", wanted, text, length > 200 ? "..." : "");
}

void ebb_fail_kind(ebb_thread *thread, value_kind wanted, value found) {
  static const char *const names[] = {
      [PAIR] = "a pair",           [STRING] = "a string",     [SYMBOL] = "a name",
      [VECTOR] = "a vector",       [WEAK_MAP] = "a weak map", [CLOSURE] = "a procedure",
      [COROUTINE] = "a coroutine", [CHANNEL] = "a channel",   [FILE_PORT] = "a file",
      [NUMBER] = "a number"};
  ebb_fail_expecting(thread, names[wanted], found);
}
