/* Churn that moves from one type and size to the next, and leaves scattered survivors of each. The
 * size is the working set of a phase, in bytes. */
#include "audit/bench/workloads/programs.h"

typedef struct item {
  struct item *next_survivor;
  uint64_t stamp;
  uint64_t payload[];
} item;

enum { PHASES = 12, LAPS = 5, BYTES_PER_SURVIVOR = 512 * 1024 };

static const size_t item_bytes[PHASES] = {48, 640, 96, 1024, 160, 64, 2048, 256, 80, 384, 128, 512};
static gc_type item_types[PHASES];

typedef struct {
  item *first;
  size_t bytes;
  uint64_t stamp_sum;
} survivors;

static void prepare(void) {
  for (size_t phase = 0; phase < PHASES; phase++)
    item_types[phase] = gc_register("item", item_bytes[phase], GC_SLOT(item, next_survivor));
}

static void retire(bench_thread *thread, item *old, size_t bytes, survivors *kept) {
  if (bench_below(thread, BYTES_PER_SURVIVOR) >= bytes) {
    gc_free(old);
    return;
  }
  gc_store(thread->gc, &old->next_survivor, kept->first);
  *kept = (survivors){old, kept->bytes + bytes, kept->stamp_sum + old->stamp};
}

static void run_phase(bench_thread *thread, size_t phase, survivors *kept) {
  gc_thread *gc = thread->gc;
  size_t bytes = item_bytes[phase];
  size_t count = bench_share(thread, thread->request->size / (double)bytes);
  item **working_set = gc_alloc_slots(gc, count);
  uint64_t stamp = bench_random(thread);

  /* The last lap only empties the working set. */
  for (size_t lap = 0; lap <= LAPS; lap++)
    for (size_t i = 0; i < count; i++, stamp++) {
      if (lap > 0) {
        bench_check(working_set[i]->stamp == stamp - count, "a live item was overwritten");
        retire(thread, working_set[i], bytes, kept);
      }
      item *fresh = NULL;
      if (lap < LAPS) {
        fresh = gc_alloc(gc, item_types[phase]);
        *fresh = (item){NULL, stamp};
        memset(fresh->payload, 1, bytes - sizeof(item));
      }
      gc_store(gc, &working_set[i], fresh);
      bench_steps(thread, 4 + bytes / STEP_BYTES);
    }
  gc_keep(working_set);
  gc_free(working_set);

  size_t live_bytes = count * (bytes + sizeof(item *)) + kept->bytes;
  if (live_bytes > thread->peak_live_bytes)
    thread->peak_live_bytes = live_bytes;
}

static void run(bench_thread *thread) {
  survivors kept = {0};
  for (size_t phase = 0; phase < PHASES; phase++)
    run_phase(thread, phase, &kept);
  for (const item *each = kept.first; each; each = each->next_survivor) {
    thread->checksum += each->stamp;
    bench_steps(thread, STEPS_PER_CACHE_MISS);
  }
  bench_check(thread->checksum == kept.stamp_sum, "a survivor was lost");
}

const bench_program phases_program = {.name = "phases", .prepare = prepare, .run = run};
