/* How much memory and how many processors a heap may use. Unless the options fix them they follow
 * the container and the process's limits, which can change at any time and tell nobody. So they are
 * read again whenever the heap has grown, or has been at work for a second. */
#ifndef NP_HEAP_ALLOWANCE_H
#define NP_HEAP_ALLOWANCE_H

#include "runtime/os/cgroup.h"
#include "runtime/os/memory.h"
#include "runtime/os/sync.h"

#define NP_LEAST_LIMIT NP_MIB

typedef struct {
  /* Written under the lock, and read without it. */
  _Atomic uint64_t limit;      /* bytes: an allocation that would pass it collects first */
  _Atomic uint64_t hard_limit; /* bytes: one that would pass this fails */
  _Atomic unsigned processors;
  _Atomic uint64_t read_ns; /* of the last reading, or else of the heap's creation */
  _Atomic bool is_unread;   /* so those ignore the container, which is safe up to NP_LEAST_LIMIT */

  np_mutex lock;        /* guards the rest */
  uint64_t fixed_limit; /* bytes, or 0 to follow the container */
  np_cgroup_limits container;
  /* Past memory.high the kernel only slows a process down, so live data may push `limit` above it.
   */
  uint64_t needed_bytes;
  uint64_t read_at_bytes; /* committed at the last reading */
  unsigned affinity;      /* the processors of the thread that made the heap */
} np_allowance;

/* Once the space is reserved. */
void np_allowance_init(neap_heap *heap);
/* Any thread but a running mutator, since it opens files. Each reads the limits again: if it is
 * time; unless another heap has just done so; or in any case. */
void np_allowance_review(neap_heap *heap);
void np_allowance_refresh(neap_heap *heap);
void np_allowance_read(neap_heap *heap);
/* Changes heap-limit. */
void np_allowance_fix(neap_heap *heap, uint64_t bytes);
/* When collecting has not made room for `bytes`: raises the limit if it is a soft one. */
bool np_allowance_stretch(neap_heap *heap, uint64_t bytes);

#endif
