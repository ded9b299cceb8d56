/* Fills the heap, among as much garbage, until allocation fails; then drops it all and goes on. */
#include "audit/bench/experiments/chains.h"
#include "audit/bench/workloads/programs.h"

static void run(bench_thread *thread) {
  neap_stats stats;
  neap_stats_read(gc_heap, &stats);
  size_t count = stats.limit_bytes / CHAIN_BYTES + 1;
  chain_link **chains = gc_alloc_slots(thread->gc, count);
  size_t bytes = chains_fill(thread, chains, count, true);
  bench_check(bytes <= stats.limit_bytes, "live data passed the limit");
  chains_check(thread, chains, bytes);
  thread->peak_live_bytes = bytes + count * sizeof(chain_link *);

  chains_drop(thread, chains, count);
  size_t again = chains_fill(thread, chains, count / 4, true);
  bench_check(again == count / 4 * CHAIN_BYTES, "the heap did not recover from its limit");
  chains_check(thread, chains, again);
  thread->checksum = again;

  uint64_t peak = peak_rss_bytes();
  result_metric("limit_bytes", stats.limit_bytes);
  result_share("live_at_limit_share", thread->peak_live_bytes, stats.limit_bytes);
  result_metric("rss_over_limit_bytes", peak > stats.limit_bytes ? peak - stats.limit_bytes : 0);
}

const bench_program limit_program = {.name = "limit", .prepare = chains_prepare, .run = run};
