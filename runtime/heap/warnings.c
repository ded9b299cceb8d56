#include "runtime/heap/warnings.h"

#include "runtime/heap/heap.h"
#include "runtime/os/report.h"

#include <stdarg.h>
#include <stdio.h>

void neap_on_warning(neap_heap *heap, void (*warn)(const char *message, void *data), void *data) {
  np_warnings *warnings = &heap->warnings;
  np_lock(&warnings->lock);
  warnings->redirected = true;
  warnings->warn = warn;
  warnings->data = data;
  np_unlock(&warnings->lock);
}

void np_warn(neap_heap *heap, const char *format, ...) {
  char message[NP_LONGEST_LINE];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);

  np_warnings *warnings = &heap->warnings;
  int cancellation = np_cancellation_off();
  np_lock(&warnings->lock);
  if (!warnings->redirected)
    np_write_line(message);
  else if (warnings->warn)
    warnings->warn(message, warnings->data);
  np_unlock(&warnings->lock);
  np_cancellation_restore(cancellation);
}
