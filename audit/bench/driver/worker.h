/* Starts the workers. Each collector has its own executable, so that none can disturb another:
 * linking mimalloc, for one, replaces malloc. */
#ifndef NEAP_BENCH_WORKER_H
#define NEAP_BENCH_WORKER_H

#include "audit/bench/driver/settings.h"

#include <jansson.h>

bool worker_installed(collector_id id);
/* One run in a fresh process. Returns its result, or an object with only "error". */
json_t *worker_run(const settings *chosen, const workload *work, collector_id id,
                   json_int_t neaps_peak_bytes);
/* The same for any worker. Takes the request. */
json_t *worker_ask(const char *executable, json_t *request, int timeout_seconds);
/* Turns this process into the worker. Returns only if that fails. */
void worker_become(const settings *chosen, const workload *work, collector_id id);

#endif
