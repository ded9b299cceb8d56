/* Pointer-free buffers from 16 bytes to 1 MiB, each written in full. Most die at once; the rest
 * displace a random one from a small pool or a large one. The size is the number of buffers. */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

enum { MIN_BYTES = 16, OCTAVES = 16, SMALL_POOL_PERCENT = 15, LARGE_POOL_PERCENT = 5 };

/* Buffers four times as big are half as common. A buffer's stamp gives its size. */
static size_t size_of(uint64_t stamp) {
  unsigned pair = (unsigned)__builtin_ctzll(stamp | UINT64_C(1) << (OCTAVES / 2 - 1));
  size_t floor = (size_t)MIN_BYTES << (2 * pair + (stamp >> 63));
  return floor + (stamp >> 16 & (floor - 1));
}

/* Returns the bytes that die. */
static size_t consume(bench_thread *thread, uint64_t *buffer) {
  if (!buffer)
    return 0;
  size_t size = size_of(buffer[0]);
  stamped_check(buffer, size, buffer[0]);
  thread->checksum -= buffer[0];
  gc_free(buffer);
  return size;
}

static void run(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  size_t count = bench_share(thread, thread->request->size);
  size_t small_pool = count / 2000 + 1;
  size_t large_pool = count / 100 + 1;
  uint64_t **pools = gc_alloc_slots(gc, small_pool + large_pool);
  size_t live_bytes = (small_pool + large_pool) * sizeof *pools;

  for (size_t i = 0; i < count; i++) {
    uint64_t stamp = bench_random(thread);
    size_t size = size_of(stamp);
    uint64_t *dying = stamped_new(gc, size, stamp);
    thread->checksum += stamp;
    live_bytes += size;
    if (live_bytes > thread->peak_live_bytes)
      thread->peak_live_bytes = live_bytes;

    size_t fate = bench_below(thread, 100);
    if (fate < SMALL_POOL_PERCENT + LARGE_POOL_PERCENT) {
      size_t slot = fate < SMALL_POOL_PERCENT ? bench_below(thread, small_pool)
                                              : small_pool + bench_below(thread, large_pool);
      uint64_t *displaced = pools[slot];
      gc_store(gc, &pools[slot], dying);
      dying = displaced;
    }
    live_bytes -= consume(thread, dying);
    bench_steps(thread, 4 + size / STEP_BYTES);
  }
  bench_stop(thread);
  uint64_t pooled_stamps = thread->checksum;
  for (size_t i = 0; i < small_pool + large_pool; i++) {
    consume(thread, pools[i]);
    bench_steps(thread, STEPS_PER_CACHE_MISS);
  }
  bench_check(thread->checksum == 0, "a buffer was lost");
  thread->checksum = pooled_stamps;
  gc_keep(pools);
}

const bench_program buffers_program = {.name = "buffers", .run = run};
