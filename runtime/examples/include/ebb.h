/* Ebb, a small Scheme that shows how to embed Neap. */
#ifndef EBB_H
#define EBB_H

#include <neap/neap.h>

typedef struct {
  const char *name; /* for error messages */
  const char *source;
  size_t length;
  double scale;             /* the value of the global `scale` */
  void (*tick)(void *data); /* what (tick) calls, or NULL */
  void *data;
} ebb_program;

/* Tells the collector how Ebb's values hold pointers. */
neap_config ebb_config(void);

/* Returns when the program and all its threads have ended. The heap must come from ebb_config. An
 * error in the program prints a message and ends the process with status 1. */
void ebb_run(neap_heap *heap, const ebb_program *program);

#endif
