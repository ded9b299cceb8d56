#include "runtime/os/report.h"

#include "runtime/os/sync.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

bool np_fail(neap_error *error, int code, const char *format, ...) {
  if (!error)
    return false;
  va_list arguments;
  va_start(arguments, format);
  error->code = code;
  (void)vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  return false;
}

bool np_fail_system(neap_error *error, int code, const char *what) {
  char text[80];
  return np_fail(error, code, "%s: %s", what, strerror_r(code, text, sizeof text));
}

/* Bypasses stdio, whose lock a stopped thread may hold. */
void np_write_line(char *text) {
  char prefix[] = "neap: ";
  char newline[] = "\n";
  struct iovec parts[] = {{prefix, strlen(prefix)}, {text, strlen(text)}, {newline, 1}};
  int cancellation = np_cancellation_off();
  ssize_t written = writev(STDERR_FILENO, parts, 3);
  np_cancellation_restore(cancellation);
  (void)written; /* there is nowhere left to report a failure */
}

void np_fatal(const char *format, ...) {
  char text[NP_LONGEST_LINE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  np_write_line(text);
  abort();
}
