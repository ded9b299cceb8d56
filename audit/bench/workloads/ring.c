#include "audit/bench/workloads/ring.h"

#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

typedef struct {
  size_t length, message_bytes, laps;
  size_t temporaries; /* messages that die at once, for each that enters the ring */
} ring_shape;

static void run_ring(bench_thread *thread, ring_shape shape) {
  gc_thread *gc = thread->gc;
  size_t bytes = shape.message_bytes;
  size_t steps = (1 + shape.temporaries) * (1 + bytes / STEP_BYTES) + STEPS_PER_CACHE_MISS;
  uint64_t **ring = gc_alloc_slots(gc, shape.length);
  uint64_t stamp = bench_random(thread);
  thread->peak_live_bytes += shape.length * (bytes + sizeof *ring);

  for (size_t lap = 0; lap < shape.laps; lap++)
    for (size_t i = 0; i < shape.length; i++, stamp++) {
      for (size_t j = 0; j < shape.temporaries; j++)
        gc_free(stamped_new(gc, bytes, stamp));
      if (lap > 0) {
        stamped_check(ring[i], bytes, stamp - shape.length);
        gc_free(ring[i]);
      }
      gc_store(gc, &ring[i], stamped_new(gc, bytes, stamp));
      bench_steps(thread, steps);
    }
  for (size_t i = 0; i < shape.length; i++) {
    stamped_check(ring[i], bytes, stamp - shape.length + i);
    thread->checksum += ring[i][0];
    bench_steps(thread, STEPS_PER_CACHE_MISS);
  }
  gc_keep(ring);
}

void ring_churn(bench_thread *thread) {
  size_t length = bench_share(thread, 65536 * thread->request->scale);
  run_ring(thread,
           (ring_shape){.length = length, .message_bytes = 256, .laps = 32, .temporaries = 7});
}

/* The size is the number of messages in the ring. */
static void run_window(bench_thread *thread) {
  size_t length = bench_share(thread, thread->request->size);
  run_ring(thread, (ring_shape){.length = length, .message_bytes = KIB, .laps = 10});
}

/* The size is the live data in bytes. Thirty times as much passes through. */
static void run_aging(bench_thread *thread) {
  enum { MESSAGE_BYTES = 256 };
  size_t length = bench_share(thread, thread->request->size / (double)MESSAGE_BYTES);
  run_ring(thread, (ring_shape){.length = length, .message_bytes = MESSAGE_BYTES, .laps = 30});
}

const bench_program window_program = {.name = "window", .run = run_window};
const bench_program aging_program = {.name = "aging", .run = run_aging};
