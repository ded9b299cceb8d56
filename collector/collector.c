#include "collector/collector.h"

#include "collector/barrier.h"
#include "collector/condemn.h"
#include "collector/job.h"
#include "collector/running.h"
#include "collector/schedule.h"
#include "collector/side_tables.h"
#include "runtime/os/beacon.h"
#include "runtime/os/clock.h"
#include "runtime/os/limits.h"
#include "runtime/os/report.h"
#include "sweeper/sweep.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool start(neap_heap *heap, neap_error *error) {
  np_collector *collector = heap->collector;
  const np_options *options = &heap->options;
  np_lock_collector(collector);
  np_ledger_init(&collector->ledger, heap);
  collector->reducer = np_reducer_new(np_now(), options->memory_saver);
  collector->reducer_due_ns = options->reducer ? 0 : NP_NEVER;
  collector->staffing = options->concurrent ? NP_UNSTAFFED : NP_THREADLESS;
  NP_SET(collector->automatic, true);
  NP_SET(collector->look_at, NP_FIRST_LOOK);
  np_unlock_collector(collector);
  bool early = np_starts_threads_early(options);
  if (early && !np_worker_start_thread(&collector->worker, error))
    return false;
  if (early || (options->concurrent && options->continuous)) {
    np_lock_collector(collector);
    np_summon(heap);
  }
  return true;
}

bool np_collector_create(neap_heap *heap, neap_error *error) {
  np_collector *collector = aligned_alloc(_Alignof(np_collector), sizeof *collector);
  if (!collector)
    return np_fail(error, ENOMEM, "no memory for the heap's collector");
  memset(collector, 0, sizeof *collector);
  heap->collector = collector;
  const np_options *options = &heap->options;
  for (np_scope scope = 0; scope < NP_SCOPES; scope++)
    np_mark_queue_init(&collector->queues[scope], heap, &collector->chunks, scope);
  np_crew_init(&collector->crew);
  np_finalizers_init(&collector->finalizers);
  np_mutex_init(&collector->lock);
  np_mutex_init(&collector->handover_lock);
  np_mutex_init(&collector->changes.lock);
  heap->world.flush_log = np_log_flush;
  np_condition_init(&collector->progress);
  np_stake_init(&collector->stake, heap);
  np_worker_init(&collector->worker, NP_COLLECTORS, np_collector_step, heap);
  np_chunks_init(&collector->chunks, &heap->space, options->mark_stack_limit);
  if (options->track_writes) {
    np_tracking_init(&collector->tracking, &heap->space, &collector->queues[NP_FULL]);
    collector->ranges.ranges = calloc(NP_MOST_RANGES, sizeof *collector->ranges.ranges);
  }
  /* The verifier's shadow is written from the first store on. Under ulimit -d, there might be no
   * memory to be had later. */
  bool opens_now = !options->lazy_start || options->verify || np_data_limit() != NP_UNLIMITED;
  if (opens_now && !np_side_tables_open(heap))
    return np_fail_system(error, errno, "cannot map memory for marking");
  return start(heap, error);
}

void np_collector_stop(neap_heap *heap) {
  np_collector *collector = heap->collector;
  if (!collector)
    return;
  np_lock_collector(collector);
  collector->stopping = true;
  /* With no collector to be had, a destroyer's thread may be conducting a cycle. */
  while (collector->staffing == NP_THREADLESS && !np_turn_is_free(collector))
    np_wait(&collector->progress, &collector->lock, NP_NEVER);
  np_unlock_collector(collector);
  np_worker_stop(&collector->worker);
  np_finish_open_cycle(heap);
  np_crew_dismiss(&collector->crew);
  collector->crew.refused = true; /* the last pass is no reason to start threads */
  np_block_list young = np_roster_dissolve(heap);
  if (NP_GET(heap->types.any_destructors) && NP_GET(heap->space.is_wanted[NP_FOR_CYCLES])) {
    np_condemn(heap, NP_FULL, &young);
    np_sweep(heap, NP_FULL, 1, NP_GET(heap->high_water));
  }
}

void np_collector_free(neap_heap *heap) {
  np_collector *collector = heap->collector;
  if (!collector)
    return;
  np_beacon_close(collector->finalizers.beacon);
  np_writes_close(&collector->tracking.watch);
  free(collector->ranges.ranges);
  free(collector);
}

void np_collector_lock_for_fork(neap_heap *heap) NP_LOCKING_UNCHECKED {
  np_crew_dismiss(&heap->collector->crew);
  NP_SET(heap->collector->fork_is_waiting, false);
  np_lock_collector(heap->collector);
  np_lock(&heap->collector->finalizers.lock);
}

void np_collector_unlock_after_fork(neap_heap *heap, bool in_child) NP_LOCKING_UNCHECKED {
  np_collector *collector = heap->collector;
  if (in_child) {
    np_finalizers *finalizers = &collector->finalizers;
    np_beacon_unshare(finalizers->beacon);
    np_beacon_set(finalizers->beacon, finalizers->queue.count > 0);
    np_writes_close(&collector->tracking.watch); /* to the next, every page counts as written */
    np_ranges_end(&collector->ranges, &collector->tracking.watch);
    np_condition_init(&collector->progress);
    np_worker_leave_parent(&collector->worker);
    if (collector->staffing == NP_THREADED ||
        (collector->staffing == NP_UNSTAFFED && NP_GET(collector->watches_clock)))
      collector->staffing = NP_DORMANT;
    collector->in_line = false;
    collector->survey = (np_reducer_decision){0};
    NP_SET(collector->look_at, 0);
    NP_SET(collector->admitted, NULL);
    NP_SET(collector->waiters, 0);
    np_processors_init(&heap->processors);
    collector->next_turn = collector->turn + 1;
    collector->reducer_due_ns = heap->options.reducer ? 0 : NP_NEVER;
  }
  np_unlock(&collector->finalizers.lock);
  np_unlock_collector(collector);
}
