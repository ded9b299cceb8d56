/* A machine as its host sees it. */
#ifndef EBB_INSTANCE_H
#define EBB_INSTANCE_H

#include "runtime.h"

struct ebb_instance {
  ebb_machine machine;
  ebb_thread main; /* whichever of the host's threads is calling */
  bool owns_heap;
  atomic_bool in_call;
  char name[];
};

/* As ebb_open, on a heap that the caller will destroy. The calling thread may be attached to it. */
ebb_instance *ebb_open_on(neap_heap *heap, const ebb_options *options, ebb_error *error);

/* Runs `work` on the main thread, and waits for any others. False if one of them has failed. */
bool ebb_perform(ebb_instance *instance, ebb_work *work, const void *data);

/* Returns the value of the last form, or #f. */
value ebb_evaluate(ebb_thread *thread, const char *source, size_t length, uint32_t first_line);

#endif
