#include "runtime/heap/allowance.h"

#include "runtime/heap/heap.h"
#include "runtime/os/clock.h"
#include "runtime/os/limits.h"
#include "runtime/os/memory.h"

#define FRESHNESS (100 * NP_MILLISECOND)
#define LEAST_GROWTH (16 * NP_MIB)

enum {
  HEAP_SHARE_PERCENT = 85, /* the rest is for the program's other memory */
  GROWTH_FRACTION = 16,
  STRETCH_FRACTION = 4
};

/* Any heap's last reading, so that a thousand heaps do not each make one. If two are made at once
 * it may be a mixture, which is as good as either. */
static struct { _Atomic uint64_t memory_max, memory_high, cpus, read_ns; } latest;

static uint64_t share_of(uint64_t bytes) {
  return np_max(bytes / 100 * HEAP_SHARE_PERCENT + bytes % 100 * HEAP_SHARE_PERCENT / 100,
                NP_LEAST_LIMIT);
}

static uint64_t stretched(uint64_t bytes) {
  return bytes + bytes / STRETCH_FRACTION;
}

/* With the lock held, once others can see the heap. */
static void apply(neap_heap *heap) {
  np_allowance *allowance = &heap->allowance;
  uint64_t hard = allowance->fixed_limit;
  uint64_t soft = UINT64_MAX;
  if (hard == 0) {
    hard = np_min(share_of(np_min(allowance->container.memory_max, np_data_limit())),
                  np_physical_memory());
    soft = np_max(share_of(allowance->container.memory_high), allowance->needed_bytes);
  }
  hard = np_min(hard, heap->space.size - NP_BLOCK_SIZE);
  NP_SET(allowance->hard_limit, hard);
  NP_SET(allowance->limit, np_min(hard, soft));
  NP_SET(allowance->processors, (unsigned)np_min(allowance->affinity, allowance->container.cpus));
}

void np_allowance_init(neap_heap *heap) {
  np_allowance *allowance = &heap->allowance;
  np_mutex_init(&allowance->lock);
  allowance->container = (np_cgroup_limits){NP_UNLIMITED, NP_UNLIMITED, NP_UNLIMITED};
  allowance->fixed_limit = heap->options.heap_limit;
  allowance->affinity = np_cpu_count();
  NP_SET(allowance->is_unread, true);
  NP_SET(allowance->read_ns, np_now());
  apply(heap);
  if (!heap->options.lazy_start)
    np_allowance_read(heap);
}

static void adopt(neap_heap *heap, const np_cgroup_limits *container) {
  np_allowance *allowance = &heap->allowance;
  np_lock(&allowance->lock);
  if (container)
    allowance->container = *container;
  NP_SET(allowance->read_ns, np_now());
  allowance->read_at_bytes = NP_GET(heap->counters.committed_bytes);
  apply(heap);
  atomic_store(&allowance->is_unread, false); /* whoever sees this also sees the limits */
  np_unlock(&allowance->lock);
}

void np_allowance_read(neap_heap *heap) {
  uint64_t start_ns = np_now();
  np_cgroup_limits container;
  bool known = np_cgroup_read("", &container);
  if (known) {
    latest.memory_max = container.memory_max;
    latest.memory_high = container.memory_high;
    latest.cpus = container.cpus;
    latest.read_ns = start_ns;
  }
  adopt(heap, known ? &container : NULL);
}

void np_allowance_refresh(neap_heap *heap) {
  uint64_t read_ns = latest.read_ns;
  if (read_ns > NP_GET(heap->allowance.read_ns) && np_now() - read_ns < FRESHNESS)
    adopt(heap, &(np_cgroup_limits){latest.memory_max, latest.memory_high, latest.cpus});
  else
    np_allowance_read(heap);
}

void np_allowance_review(neap_heap *heap) {
  uint64_t used_bytes = np_held_pages(&heap->counters);
  np_allowance *allowance = &heap->allowance;
  uint64_t committed = NP_GET(heap->counters.committed_bytes);
  np_lock(&allowance->lock);
  bool shrunk = stretched(stretched(used_bytes)) < allowance->needed_bytes;
  if (shrunk)
    allowance->needed_bytes = stretched(used_bytes);
  bool due = shrunk || NP_GET(allowance->is_unread) ||
             np_now() - NP_GET(allowance->read_ns) >= NP_SECOND ||
             np_excess(committed, allowance->read_at_bytes) >=
                 np_max(LEAST_GROWTH, committed / GROWTH_FRACTION);
  np_unlock(&allowance->lock);
  if (due)
    np_allowance_refresh(heap);
}

void np_allowance_fix(neap_heap *heap, uint64_t bytes) {
  np_lock(&heap->allowance.lock);
  heap->allowance.fixed_limit = bytes;
  apply(heap);
  np_unlock(&heap->allowance.lock);
}

bool np_allowance_stretch(neap_heap *heap, uint64_t bytes) {
  np_allowance *allowance = &heap->allowance;
  np_lock(&allowance->lock);
  uint64_t limit = NP_GET(allowance->limit);
  bool soft = limit < NP_GET(allowance->hard_limit);
  if (soft) {
    allowance->needed_bytes = stretched(limit + bytes);
    apply(heap);
  }
  np_unlock(&allowance->lock);
  return soft;
}
