/* What a cycle is to do. It is settled when the cycle is accepted, and constant from then on. A
 * request is a plan too: the least that will satisfy whoever made it. */
#ifndef NP_COLLECTOR_PLAN_H
#define NP_COLLECTOR_PLAN_H

#include "sweeper/retire.h"

typedef struct {
  np_scope scope; /* which cells it may free */
  np_give_back give_back;
  const char *cause; /* a static string; NULL where there is no request */
  bool queue_all;    /* the finalizers of live objects too */
} np_plan;

static inline np_plan np_plan_for(np_scope scope, np_give_back give_back, const char *cause) {
  return (np_plan){scope, give_back, cause, false};
}

static inline np_plan np_reducing_plan(const char *cause) {
  return np_plan_for(NP_FULL, NP_GIVE_EVERYTHING, cause);
}

static inline bool np_plan_reduces(np_plan plan) {
  return plan.scope == NP_FULL && plan.give_back == NP_GIVE_EVERYTHING;
}

/* Whether carrying out `plan` collects and gives back at least as much as that. */
static inline bool np_plan_covers(np_plan plan, np_scope scope, np_give_back give_back) {
  return (plan.scope == scope || plan.scope == NP_FULL || scope == NP_NO_SCOPE) &&
         plan.give_back >= give_back;
}

/* Adds a request to `wanted`, which has one entry for each scope and one for none. */
static inline void np_plan_request(np_plan *wanted, np_plan request) {
  np_plan *merged = &wanted[request.scope];
  request.queue_all |= merged->queue_all;
  if (request.give_back >= merged->give_back)
    *merged = request;
  merged->queue_all = request.queue_all;
}

#endif
