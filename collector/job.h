/* A heap's job in the collectors' lane: its cycles, and the reducer's timer.
 *
 * The threads are shared, so the job holds none while it waits for the turn, and a long mark gives
 * its thread up after each millisecond if another heap is waiting for one. */
#ifndef NP_COLLECTOR_JOB_H
#define NP_COLLECTOR_JOB_H

#include <neap/neap.h>

bool np_collector_step(neap_heap *heap);

#endif
