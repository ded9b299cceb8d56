/* Reads the heap's counters for the pacer. */
#ifndef NP_COLLECTOR_LEDGER_H
#define NP_COLLECTOR_LEDGER_H

#include "collector/cycle.h"
#include "collector/pacer.h"

/* With the collector's lock held. */
np_verdict np_ledger_judge(const neap_heap *heap);
/* After the snapshot. */
void np_ledger_begin(np_cycle *cycle);
/* After the sweep, outside any pause. Returns how many bytes the pool should keep. */
uint64_t np_ledger_end(const np_cycle *cycle);

#endif
