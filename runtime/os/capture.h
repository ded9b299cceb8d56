/* The border between the program's frames, which are scanned, and the library's, which are not.
 *
 * A compiled frame has words that its function never writes: padding, and locals of branches not
 * taken. They hold whatever an earlier, deeper call left there. A thread stops in the same library
 * frames at every collection, so one such word would keep a dead object for ever, and with it all
 * of a lazy stream. Every public function that is a safepoint therefore does nothing but call
 * np_capture, as a tail call. Its frame is written by hand and has no unwritten word, and the scan
 * starts there. A build without tail calls scans one small frame more, which is safe. */
#ifndef NP_OS_CAPTURE_H
#define NP_OS_CAPTURE_H

#include <stdint.h>

/* The lowest words of that frame. Above them are the registers that the caller expects to keep. */
typedef struct {
  void *owner;        /* zeroed on return, so that a frame that has gone can be told */
  uintptr_t words[4]; /* the arguments, which are roots like the caller's locals */
} np_call;

/* Returns body(call). The body starts on a cleared stretch of stack, because its frame is scanned
 * after all when it calls back into the program. */
void *np_capture(void *owner, uintptr_t first, uintptr_t second, uintptr_t third, uintptr_t fourth,
                 void *(*body)(const np_call *call));

#endif
