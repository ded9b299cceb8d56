#include "collector/payment.h"

#include "collector/collector.h"
#include "collector/ledger.h"
#include "collector/schedule.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "sweeper/reclaimer.h"

#define TOLERATED_UNPOOLED (16 * NP_MIB)
#define RETIREMENT_WAIT (200 * NP_MICROSECOND) /* for each block */

enum { MOST_RETIREMENT_WAITS = 4, ASSIST_SLICE = 8 * 1024 };

/* Marks until the deadline, or until a pause is wanted. False if it ran out of work. */
static bool assist(neap_mutator *mutator, np_mark_queue *queue, uint64_t deadline_ns) {
  np_marker marker;
  if (!np_marker_join(&marker, queue, true))
    return false;
  uint64_t start_ns = np_now();
  bool more;
  do {
    np_step(NP_STEP_MARK_SLICE);
    more = np_marker_work(&marker, ASSIST_SLICE);
  } while (more && neap_run_bound(mutator) != 0 && np_now() < deadline_ns);
  np_marker_leave(&marker);
  np_emit_stall(mutator->heap, NEAP_EVENT_ASSIST, "", start_ns);
  return more;
}

typedef struct {
  neap_heap *heap;
  uint64_t until; /* a deadline, or a number of blocks */
} waiting;

static void *wait_for_collector(void *context) {
  const waiting *wait = context;
  np_collector *collector = wait->heap->collector;
  np_lock(&collector->lock);
  while (np_ledger_judge(wait->heap).urgent &&
         np_wait(&collector->progress, &collector->lock, wait->until))
    continue;
  np_unlock(&collector->lock);
  return NULL;
}

/* With a processor to itself, a mutator that slept would lose it to the collector, and might not
 * get it back for a whole time slice. */
static void wait_awake(neap_mutator *mutator, const np_mark_queue *queue, uint64_t deadline_ns) {
  const np_collector *collector = mutator->heap->collector;
  while (
      NP_GET(collector->look_at) != 0 && neap_run_bound(mutator) != 0 &&
      !(np_phase_shares_marking(np_heap_phase(queue->heap, queue->scope)) && NP_GET(queue->grey)) &&
      np_now() < deadline_ns)
    np_yield();
}

static void slow_down(neap_mutator *mutator, const np_verdict *verdict, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  np_mark_queue *queue = &heap->collector->queues[verdict->full_lags ? NP_FULL : NP_EDEN];
  uint64_t blocks = np_min(np_divide_up(bytes, NP_BLOCK_SIZE), NP_GIB / NP_BLOCK_SIZE);
  uint64_t deadline_ns = np_now() + np_min(verdict->effort_ns * blocks, verdict->longest_ns);
  if (assist(mutator, queue, deadline_ns) || !verdict->urgent)
    return;
  /* Waiting does not help against a thread that keeps the world from stopping. */
  if (NP_GET(heap->world.obstructed)) {
    np_world_complain(heap);
    return;
  }
  uint64_t start_ns = np_now();
  if (NP_GET(heap->world.has_spare_processor) && verdict->longest_ns != NP_NEVER && bytes <= NP_MIB)
    wait_awake(mutator, queue, deadline_ns);
  else
    np_world_blocking(mutator, wait_for_collector, &(waiting){heap, deadline_ns});
  np_emit_stall(heap, NEAP_EVENT_STALL, "collector behind", start_ns);
}

void np_pace(neap_mutator *mutator, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  np_collector *collector = heap->collector;
  if (heap->options.continuous && !heap->options.concurrent)
    np_request(heap, np_plan_for(NP_EDEN, NP_GIVE_SURPLUS, "continuous"));
  uint64_t charged = NP_GET(heap->counters.charged_bytes);
  if (charged < NP_GET(collector->look_at))
    return;
  np_note_read_section(heap);
  np_lock(&collector->lock);
  np_verdict verdict = np_ledger_judge(heap);
  NP_SET(collector->look_at, charged + verdict.headroom);
  if (verdict.due != NP_NOTHING_DUE || !collector->thread.started)
    np_summon(heap);
  else
    np_unlock(&collector->lock);

  if (mutator->defer_depth > 0) {
    mutator->owed_bytes += verdict.lag > 0 ? bytes : 0;
    return;
  }
  uint64_t pauses = NP_GET(heap->world.pauses_ended);
  np_safepoint(mutator);
  /* After a pause the verdict may be out of date. */
  if (verdict.lag > 0 && (verdict.urgent || pauses == NP_GET(heap->world.pauses_ended)))
    slow_down(mutator, &verdict, bytes);
}

static void *wait_for_destructors(void *context) {
  const waiting *wait = context;
  np_reclaimer *reclaimer = wait->heap->reclaimer;
  np_worker_await(&reclaimer->destroyer, &reclaimer->doomed_done, wait->until);
  return NULL;
}

void np_pace_destructors(neap_mutator *mutator, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  uint64_t done = NP_GET(heap->reclaimer->doomed_done);
  uint64_t overdue = NP_GET(heap->collector->overdue_doomed);
  if (done >= overdue)
    return;
  if (mutator->defer_depth > 0) {
    mutator->owed_bytes += bytes;
    return;
  }
  uint64_t start_ns = np_now();
  uint64_t share = 2 * np_divide_up(bytes, NP_BLOCK_SIZE);
  np_world_blocking(mutator, wait_for_destructors, &(waiting){heap, np_min(done + share, overdue)});
  np_emit_stall(heap, NEAP_EVENT_STALL, "destructors behind", start_ns);
}

static void *wait_for_retirement(void *context) {
  const waiting *wait = context;
  np_reclaimer *reclaimer = wait->heap->reclaimer;
  np_worker_await_until(&reclaimer->releaser, &reclaimer->batches_pooled,
                        NP_GET(reclaimer->batches_queued), wait->until);
  return NULL;
}

/* The wait has an end, because a reader or the kernel may hold the sweeper up for any time. */
void np_pace_retirement(neap_mutator *mutator, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  uint64_t unpooled = NP_GET(heap->reclaimer->unpooled_bytes);
  /* An ordinary full collection retires about half as much as is live. */
  if (unpooled <= TOLERATED_UNPOOLED || unpooled <= NP_GET(heap->counters.live_bytes) ||
      NP_GET(heap->counters.pooled_bytes) >= bytes)
    return;
  if (mutator->defer_depth > 0) {
    /* Not added, because np_pace may have charged the same bytes. */
    mutator->owed_bytes = np_max(mutator->owed_bytes, bytes);
    return;
  }
  uint64_t start_ns = np_now();
  uint64_t waits = np_min(np_divide_up(bytes, NP_BLOCK_SIZE), MOST_RETIREMENT_WAITS);
  np_world_blocking(mutator, wait_for_retirement,
                    &(waiting){heap, start_ns + waits * RETIREMENT_WAIT});
  np_emit_stall(heap, NEAP_EVENT_STALL, "sweeper behind", start_ns);
}
