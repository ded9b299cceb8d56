/* Builds `size` bytes, drops them, goes quiet, and times how long RSS takes to come back down. The
 * mode says what the program still does meanwhile. A scale below 1 shortens the waits as well. */
#include "audit/bench/clock.h"
#include "audit/bench/experiments/chains.h"
#include "audit/bench/workloads/programs.h"

#include <unistd.h>

#define SLACK_BYTES UINT64_C(24000000)
#define PATIENCE_NS (45 * SECOND)
#define LONG_IDLE_NS (10 * SECOND)
#define POLL_NS (10 * MILLISECOND)

typedef struct {
  const char *name;
  uint64_t period_ns;
  void (*wake)(bench_thread *thread); /* NULL: the thread never leaves neap_blocking */
} activity;

typedef struct {
  uint64_t goal_rss, until_ns;
} vigil;

static void make_garbage(bench_thread *thread, size_t links) {
  for (size_t i = 0; i < links; i++)
    allocated(chain_link_new(thread, NULL, i));
}

static void fire_timer(bench_thread *thread) {
  make_garbage(thread, 1);
}

static void trickle(bench_thread *thread) {
  make_garbage(thread, CHAIN_LINKS);
}

static void collect(bench_thread *thread) {
  neap_collect(thread->gc, NEAP_FULL);
}

static void use_external(bench_thread *thread, size_t bytes) {
  neap_external_add(thread->gc, bytes);
  neap_external_remove(gc_heap, bytes);
}

static void use_small_buffer(bench_thread *thread) {
  use_external(thread, 64 * KIB);
}

static activity activity_of(const bench_thread *thread) {
  static const activity activities[] = {
      {"timer", 2 * SECOND, fire_timer},
      {"trickle", 100 * MILLISECOND, trickle},
      {"collect", 500 * MILLISECOND, collect},
      {"external-periodic", 500 * MILLISECOND, use_small_buffer},
  };
  for (size_t i = 0; i < sizeof activities / sizeof activities[0]; i++)
    if (bench_mode_is(thread, activities[i].name))
      return activities[i];
  return (activity){"silent", PATIENCE_NS, NULL};
}

static uint64_t scaled(const bench_thread *thread, uint64_t ns) {
  double scale = thread->request->scale;
  return scale < 1 ? (uint64_t)((double)ns * scale) : ns;
}

static void *watch_rss(void *argument) {
  const vigil *watch = argument;
  while (rss_bytes() > watch->goal_rss && now_ns() < watch->until_ns)
    nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
  return NULL;
}

static void keep_vigil(bench_thread *thread, vigil *watch) {
  if (!bench_mode_is(thread, "left")) {
    bench_wait(thread, watch_rss, watch);
    return;
  }
  neap_leave(thread->gc);
  watch_rss(watch);
  neap_reenter(thread->gc);
  bench_drop_operation(thread);
}

static void rest(bench_thread *thread, uint64_t ns) {
  bench_wait(thread, watch_rss, &(vigil){0, now_ns() + scaled(thread, ns)});
}

static uint64_t other_threads_cpu_ns(void) {
  uint64_t own = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  return clock_ns(CLOCK_PROCESS_CPUTIME_ID) - own;
}

static void await_shrinking(bench_thread *thread, uint64_t goal_rss) {
  activity doing = activity_of(thread);
  uint64_t start = now_ns();
  uint64_t start_cpu = other_threads_cpu_ns();
  uint64_t deadline = start + scaled(thread, PATIENCE_NS);
  bool shrunk;
  for (;;) {
    keep_vigil(thread, &(vigil){goal_rss, now_ns() + scaled(thread, doing.period_ns)});
    shrunk = rss_bytes() <= goal_rss;
    if (shrunk || now_ns() >= deadline)
      break;
    if (doing.wake)
      doing.wake(thread);
  }
  uint64_t end_cpu = other_threads_cpu_ns();
  result_metric("shrink_ns", now_ns() - start);
  result_metric("gave_up", !shrunk);
  result_metric("library_cpu_ns", end_cpu > start_cpu ? end_cpu - start_cpu : 0);
}

static void burst(bench_thread *thread, chain_link **chains, size_t count) {
  thread->peak_live_bytes = chains_fill(thread, chains, count, false);
  bench_check(thread->peak_live_bytes == count * CHAIN_BYTES, "the heap ran out");
  chains_check(thread, chains, thread->peak_live_bytes);
  thread->checksum += thread->peak_live_bytes;
}

/* Keeps the head of each chain, which is one object in every 64 KiB that was allocated. */
static void thin_out(bench_thread *thread, chain_link **chains, size_t count, uint64_t start_rss) {
  for (size_t i = 0; i < count; i++) {
    gc_store(thread->gc, &chains[i]->next, NULL);
    bench_steps(thread, STEPS_PER_CACHE_MISS);
  }
  await_shrinking(thread, start_rss + SLACK_BYTES + count * (size_t)sysconf(_SC_PAGESIZE));
  rest(thread, SECOND);
  result_metric("rss_per_survivor_bytes", rss_growth_bytes(start_rss) / count);
  for (size_t i = 0; i < count; i++) {
    bench_check(chains[i]->stamp == (i + 1) * CHAIN_LINKS - 1, "a survivor was overwritten");
    bench_steps(thread, STEPS_PER_CACHE_MISS);
  }
}

static void run(bench_thread *thread) {
  uint64_t start_rss = rss_bytes();
  size_t count = bench_share(thread, thread->request->size / (double)CHAIN_BYTES);
  chain_link **chains = gc_alloc_slots(thread->gc, count);
  neap_handle *root = allocated(neap_handle_new(thread->gc, chains)); /* for when it has left */
  burst(thread, chains, count);

  if (bench_mode_is(thread, "external-once"))
    use_external(thread, 64 * MIB);
  if (bench_mode_is(thread, "late"))
    rest(thread, LONG_IDLE_NS);
  if (bench_mode_is(thread, "second-burst")) {
    chains_drop(thread, chains, count);
    rest(thread, LONG_IDLE_NS);
    burst(thread, chains, count);
  }
  if (bench_mode_is(thread, "sparse")) {
    thin_out(thread, chains, count, start_rss);
  } else {
    chains_drop(thread, chains, count);
    await_shrinking(thread, start_rss + SLACK_BYTES);
  }
  result_metric("rss_growth_bytes", rss_growth_bytes(start_rss));
  neap_handle_free(thread->gc, root);
}

const bench_program idle_program = {.name = "idle", .prepare = chains_prepare, .run = run};
