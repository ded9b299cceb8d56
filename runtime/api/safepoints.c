/* Polls, blocking and deferral. */
#include "runtime/api/safepoints.h"

#include "collector/payment.h"
#include "runtime/heap/heap.h"
#include "runtime/os/report.h"

typedef void *callback(void *arg);

static void pay_debt(neap_mutator *mutator) {
  if (np_payment_is_due(mutator) && mutator->defer_depth == 0)
    np_pay(mutator, NULL, 0);
}

void np_poll(neap_mutator *mutator) {
  if (neap_run_bound(mutator) != 0)
    return;
  np_world_poll(mutator);
  pay_debt(mutator);
}

void *np_safepoint_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_safepoint");
  np_poll(mutator);
  return mutator;
}

void neap_safepoint_slow(neap_mutator *mutator) {
  np_capture(mutator, 0, 0, 0, 0, np_safepoint_body);
}

static bool is_blocked_caller(const neap_mutator *mutator) {
  return np_is_blocked(mutator) && np_is_callers(mutator);
}

static void *blocking_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_blocking");
  NP_REQUIRE(mutator->defer_depth == 0, "neap_blocking was called inside a deferral (rule 4)");
  return np_world_blocking(mutator, (callback *)call->words[0], (void *)call->words[1]);
}

void *neap_blocking(neap_mutator *mutator, callback *call, void *arg) {
  if (is_blocked_caller(mutator))
    return call(arg);
  return np_capture(mutator, (uintptr_t)call, (uintptr_t)arg, 0, 0, blocking_body);
}

static void *enter_body(const np_call *call) {
  np_poll(np_begin_call(call, "neap_enter"));
  return ((callback *)call->words[0])((void *)call->words[1]);
}

static void *enter_from_blocking_body(const np_call *call) {
  neap_mutator *mutator = call->owner;
  np_world_unblock(mutator);
  np_native_stack outer = mutator->stack; /* neap_blocking's frame still holds the registers */
  np_poll(np_begin_call(call, "neap_enter"));
  pay_debt(mutator);
  void *result = ((callback *)call->words[0])((void *)call->words[1]);
  np_require_running(mutator, "neap_enter");
  NP_REQUIRE(mutator->defer_depth == 0,
             "neap_enter returned to blocking code with a deferral open (rule 4)");
  mutator->stack = outer;
  np_world_block(mutator);
  return result;
}

void *neap_enter_slow(neap_mutator *mutator, callback *call, void *arg) {
  return np_capture(mutator, (uintptr_t)call, (uintptr_t)arg, 0, 0,
                    is_blocked_caller(mutator) ? enter_from_blocking_body : enter_body);
}

static void *defer_begin_body(const np_call *call) {
  neap_mutator *mutator = np_begin_call(call, "neap_defer_begin");
  pay_debt(mutator);
  np_world_defer_begin(mutator);
  mutator->defer_depth = 1;
  return NULL;
}

void neap_defer_begin(neap_mutator *mutator) {
  np_require_running(mutator, "neap_defer_begin");
  if (mutator->defer_depth > 0 || (!np_payment_is_due(mutator) && np_world_try_defer(mutator)))
    mutator->defer_depth++;
  else
    np_capture(mutator, 0, 0, 0, 0, defer_begin_body);
}

void neap_defer_end(neap_mutator *mutator) {
  NP_REQUIRE(mutator->defer_depth > 0, "neap_defer_end was called with no deferral open");
  if (--mutator->defer_depth > 0)
    return;
  np_world_defer_end(mutator);
  if (np_payment_is_due(mutator))
    np_world_arm(mutator);
}
