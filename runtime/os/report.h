/* How the library speaks: errors for the caller, lines on stderr, and aborts. */
#ifndef NP_OS_REPORT_H
#define NP_OS_REPORT_H

#include <neap/neap.h>

/* Fills in `error`, if there is one. Returns false, so that a caller can return the call. */
bool np_fail(neap_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The same, with the system's description of `code` appended. */
bool np_fail_system(neap_error *error, int code, const char *what);

enum { NP_LONGEST_LINE = 600 };

/* Writes "neap: " and one line to stderr in a single call, so that threads do not interleave. */
void np_write_line(char *text);
_Noreturn void np_fatal(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* Stays on in release builds. */
#define NP_REQUIRE(condition, ...)                                                                 \
  (__builtin_expect(!(condition), 0) ? np_fatal(__VA_ARGS__) : (void)0)

#endif
