#include "collector/payment.h"

#include "collector/collector.h"
#include "collector/schedule.h"
#include "runtime/heap/holdouts.h"
#include "runtime/heap/probes.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "sweeper/reclaimer.h"

#define LEAST_PAYMENT (30 * NP_MICROSECOND) /* less would not be worth starting a marker for */
#define LONGEST_PAYMENT (250 * NP_MICROSECOND)
#define LONGEST_AWAKE (2 * LONGEST_PAYMENT)
#define LONGEST_OVERDUE_PAYMENT (8 * NP_MILLISECOND)
/* Between looks at what wakes nobody: destructors, the finalizer queue, and marking. */
#define TICK NP_MILLISECOND
#define NOTABLE_SIZE NP_MIB

enum { ASSIST_SLICE = 8 * 1024, WAITERS_PER_TICK = 8 };

/* One call of np_pay. */
typedef struct {
  neap_mutator *mutator;
  np_directory *directory; /* that it is about to take a span of, or NULL */
  uint64_t bytes;
  /* The next full collection whose live data lacks the object: at first, the first to begin after
   * the request, and then each one that follows. */
  uint64_t awaited_full;
  np_verdict verdict;
  const char *creditor;
  uint64_t deadline_ns; /* of the wait under way, or NP_NEVER at the ceiling */
  bool waived;
} bill;

/* Takes the collector's lock, and leaves it. Starts what is due. */
static void draw_up(bill *owed) {
  neap_heap *heap = owed->mutator->heap;
  np_collector *collector = heap->collector;
  np_ledger *ledger = &collector->ledger;
  bool reuses = owed->directory && np_directory_has_span(owed->directory);
  if (NP_GET(heap->counters.charged_bytes) + owed->bytes >= NOTABLE_SIZE)
    np_watch_the_clock(heap);
  np_lock_collector(collector);
  if (owed->bytes > 0) {
    bool measured = owed->creditor && ledger->fulls_ended >= owed->awaited_full;
    if (!owed->creditor)
      owed->awaited_full = ledger->fulls_begun + 1;
    np_pacer_note_object(&ledger->pacer, owed->bytes, measured);
    owed->awaited_full = measured ? ledger->fulls_ended + 1 : owed->awaited_full;
  }
  np_verdict *verdict = &owed->verdict;
  *verdict = np_ledger_judge_for(owed->mutator, owed->bytes, reuses, &owed->creditor);
  const neap_mutator *admitted = NP_GET(collector->admitted);
  if (admitted && admitted != owed->mutator) {
    verdict->standing = NP_AT_CEILING;
    owed->creditor = "heap limit";
  } else if (verdict->standing == NP_AT_CEILING && verdict->due != NP_NOTHING_DUE && owed->bytes &&
             np_turn_is_free(collector)) {
    /* The collector does not know of this object, so by itself it may see nothing due. */
    np_plan_request(collector->wanted, np_plan_for(verdict->due == NP_FULL_DUE ? NP_FULL : NP_EDEN,
                                                   NP_GIVE_SURPLUS, verdict->cause));
  }
  collector->awaits_step &= verdict->standing != NP_AT_CEILING;
  if (verdict->due != NP_NOTHING_DUE || collector->staffing == NP_DORMANT ||
      collector->staffing == NP_THREADLESS)
    np_summon(heap);
  else
    np_unlock_collector(collector);
}

static np_mark_queue *lagging_queue(const bill *owed) {
  np_collector *collector = owed->mutator->heap->collector;
  np_mark_queue *delegated = NP_GET(collector->delegation.queue);
  return delegated ? delegated : &collector->queues[owed->verdict.full_lags ? NP_FULL : NP_EDEN];
}

/* More assistants than processors would only be descheduled with work in their hands. */
bool np_assist(neap_mutator *mutator, np_mark_queue *queue, uint64_t deadline_ns) {
  neap_heap *heap = mutator->heap;
  _Atomic unsigned *assistants = &heap->collector->assistants;
  np_marker marker;
  bool more = NP_ADD(*assistants, 1) < NP_GET(heap->allowance.processors) &&
              np_marker_join(&marker, queue, true);
  if (more) {
    uint64_t start_ns = np_now();
    do {
      np_step(NP_STEP_MARK_SLICE);
      more = np_marker_work(&marker, ASSIST_SLICE);
    } while (more && neap_run_bound(mutator) != 0 && np_now() < deadline_ns);
    np_marker_leave(&marker);
    NP_ADD(heap->collector->delegation.payments, 1);
    np_emit_stall(heap, NEAP_EVENT_ASSIST, "", start_ns);
  }
  if (NP_SUB(*assistants, 1) == 1 && !np_has_grey(queue))
    np_recall_collector(heap);
  return more;
}

static bool has_marking_to_share(const bill *owed) {
  const np_mark_queue *queue = lagging_queue(owed);
  return np_phase_shares_marking(np_heap_phase(queue->heap, queue->scope)) && np_has_grey(queue) &&
         NP_GET(queue->heap->collector->assistants) < NP_GET(queue->heap->allowance.processors);
}

/* Sleeps until the deadline, until the thread's standing improves, or until it can help. */
static void *wait_blocked(void *context) {
  bill *owed = context;
  neap_heap *heap = owed->mutator->heap;
  np_collector *collector = heap->collector;
  np_standing standing = owed->verdict.standing;
  const char *creditor = owed->creditor;
  uint64_t tick_ns = TICK * (1 + NP_ADD(collector->waiters, 1) / WAITERS_PER_TICK);
  for (;;) {
    uint64_t turn = NP_GET(collector->cycles_ended);
    draw_up(owed);
    owed->waived = np_holdouts_at_fault(heap);
    uint64_t now_ns = np_now();
    if (owed->waived || owed->verdict.standing < standing || now_ns >= owed->deadline_ns ||
        has_marking_to_share(owed))
      break;
    creditor = owed->creditor; /* the stall is named for whoever it waited for last */
    if (owed->deadline_ns == NP_NEVER && NP_GET(heap->reclaimer->readers.awaiting_liburcu))
      np_await_pooled(heap); /* which reports it, if that is waiting for this thread */
    np_lock_collector(collector);
    if (turn == NP_GET(collector->cycles_ended))
      np_wait_for_collector(heap, np_min(owed->deadline_ns, now_ns + tick_ns));
    np_unlock_collector(collector);
  }
  NP_SUB(collector->waiters, 1);
  owed->creditor = creditor;
  return NULL;
}

/* With a processor to itself, a mutator that slept would lose it to the collector, and might not
 * get it back for a whole time slice. False if that is all in vain, and the wait must go on. */
static bool wait_awake(const bill *owed) {
  const np_collector *collector = owed->mutator->heap->collector;
  uint64_t turn = NP_GET(collector->cycles_ended);
  uint64_t end_ns = np_now() + LONGEST_AWAKE;
  while (NP_GET(collector->cycles_ended) == turn && neap_run_bound(owed->mutator) != 0 &&
         !has_marking_to_share(owed)) {
    uint64_t now_ns = np_now();
    if (now_ns >= np_min(owed->deadline_ns, end_ns))
      return now_ns >= owed->deadline_ns;
    if (!np_wait_awake(owed->mutator->heap))
      return false;
  }
  return true;
}

static void wait_until(bill *owed, uint64_t deadline_ns) {
  neap_heap *heap = owed->mutator->heap;
  owed->waived = np_holdouts_at_fault(heap);
  if (owed->waived) {
    np_holdouts_complain(heap);
    return;
  }
  uint64_t start_ns = np_now();
  owed->deadline_ns = deadline_ns;
  if (deadline_ns == NP_NEVER)
    np_begin_stall(heap);
  if (!wait_awake(owed))
    np_world_blocking(owed->mutator, wait_blocked, owed);
  if (deadline_ns == NP_NEVER)
    np_end_stall(heap);
  np_emit_stall(heap, NEAP_EVENT_STALL, owed->creditor, start_ns);
}

/* Below the ceiling. A thread earns time to pay with by running, and that is its `allowance_ns`. So
 * however its debt moves, most of any stretch of time is left to it until it is overdue. */
static void pay_price(bill *owed, uint64_t bytes) {
  neap_mutator *mutator = owed->mutator;
  np_instalments *plan = &mutator->instalments;
  uint64_t start_ns = np_now();
  uint64_t price_ns =
      owed->verdict.price_ns * np_min(bytes / NP_KIB, NP_MIB) / (NP_BLOCK_SIZE / NP_KIB);
  uint64_t elapsed_ns = np_min(start_ns - plan->last_ns, NP_SECOND);
  uint64_t total_ns = NP_GET(mutator->heap->counters.pauses.total_ns);
  uint64_t paused_ns =
      np_min(np_min(total_ns - plan->paused_ns, elapsed_ns), LONGEST_OVERDUE_PAYMENT / 2);
  plan->paused_ns = total_ns; /* which count as paid */
  plan->allowance_ns +=
      (int64_t)((elapsed_ns - paused_ns) * owed->verdict.paid_percent / 100) - (int64_t)paused_ns;
  if (plan->allowance_ns < -(int64_t)LONGEST_OVERDUE_PAYMENT && paused_ns > 0)
    plan->allowance_ns = -(int64_t)LONGEST_OVERDUE_PAYMENT;
  if (plan->allowance_ns > (int64_t)LONGEST_PAYMENT)
    plan->allowance_ns = (int64_t)LONGEST_PAYMENT;
  plan->last_ns = start_ns;
  plan->owed_ns = np_min(plan->owed_ns + price_ns, LONGEST_PAYMENT);
  bool overdue = owed->verdict.standing == NP_OVERDUE;
  uint64_t due_ns =
      overdue ? np_min(price_ns, LONGEST_OVERDUE_PAYMENT)
              : np_min(plan->owed_ns, plan->allowance_ns > 0 ? (uint64_t)plan->allowance_ns : 0);
  if (due_ns < LEAST_PAYMENT)
    return;
  if (!np_assist(mutator, lagging_queue(owed), start_ns + due_ns) &&
      owed->verdict.standing >= NP_LATE)
    wait_until(owed, start_ns + due_ns);
  plan->owed_ns = 0;
  plan->last_ns = np_now();
  plan->allowance_ns -= (int64_t)np_min(plan->last_ns - start_ns, LONGEST_OVERDUE_PAYMENT / 2);
}

void np_pay(neap_mutator *mutator, np_directory *directory, uint64_t bytes) {
  neap_heap *heap = mutator->heap;
  np_collector *collector = heap->collector;
  if (heap->options.continuous && !heap->options.concurrent && NP_GET(collector->automatic))
    np_request(heap, np_plan_for(NP_EDEN, NP_GIVE_SURPLUS, "continuous"));
  uint64_t unpaid = mutator->unpaid_bytes + bytes;
  mutator->unpaid_bytes = 0;
  np_offer_processor(mutator);
  if (NP_GET(heap->counters.charged_bytes) + bytes < NP_GET(collector->look_at) &&
      !NP_GET(collector->delegation.queue) && !NP_GET(collector->admitted) && bytes < NOTABLE_SIZE)
    return;
  np_note_read_section(heap);
  np_commons_report(&collector->stake);
  bill owed = {.mutator = mutator, .directory = directory, .bytes = bytes};
  draw_up(&owed);
  if (mutator->defer_depth > 0) {
    mutator->unpaid_bytes = owed.verdict.standing == NP_SOLVENT ? 0 : unpaid;
    return;
  }
  for (;;) {
    uint64_t ended = NP_GET(collector->cycles_ended);
    np_safepoint(mutator);
    if (ended != NP_GET(collector->cycles_ended))
      draw_up(&owed);
    if (owed.verdict.standing != NP_AT_CEILING)
      break;
    if (!np_assist(mutator, lagging_queue(&owed), np_now() + LONGEST_PAYMENT))
      wait_until(&owed, NP_NEVER);
    if (owed.waived)
      return;
    draw_up(&owed);
    unpaid = 0; /* it has paid enough */
  }
  if (NP_GET(collector->delegation.queue))
    np_pacer_delegate(&owed.verdict);
  if (owed.verdict.standing != NP_SOLVENT && heap->options.concurrent)
    pay_price(&owed, unpaid);
}

void np_note_live_object(neap_heap *heap, uint64_t bytes) {
  if (bytes < NOTABLE_SIZE)
    return;
  np_lock_collector(heap->collector);
  np_pacer_note_object(&heap->collector->ledger.pacer, bytes, false);
  np_unlock_collector(heap->collector);
}

void np_charge(neap_mutator *mutator, uint64_t bytes) {
  NP_ADD(mutator->heap->counters.charged_bytes, bytes);
  mutator->unpaid_bytes += bytes;
  if (np_payment_is_due(mutator))
    np_world_arm(mutator);
}

void np_charge_external(neap_mutator *mutator, uint64_t bytes) {
  NP_ADD(mutator->heap->counters.external_added_bytes, bytes);
  np_note_live_object(mutator->heap, bytes);
  np_charge(mutator, bytes);
}
