/* What a heap has to say that is no error: warnings, and the lines of its log. */
#ifndef NP_HEAP_WARNINGS_H
#define NP_HEAP_WARNINGS_H

#include "runtime/os/sync.h"

typedef struct {
  np_mutex lock; /* guards the rest, and is held while the callback runs */
  bool redirected;
  void (*warn)(const char *message, void *data);
  void *data;
} np_warnings;

/* One line. The caller holds no lock but the observers', since it may run the program's code. */
void np_warn(neap_heap *heap, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
