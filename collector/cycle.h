/* One collection, from its start pause to the retirement of the blocks that it emptied. */
#ifndef NP_COLLECTOR_CYCLE_H
#define NP_COLLECTOR_CYCLE_H

#include "sweeper/unlink.h"

/* Each does all that those before it do. */
typedef enum {
  NP_LEVEL_TIDY, /* only unlinks the blocks that destructors have emptied */
  NP_LEVEL_EDEN,
  NP_LEVEL_FULL,
  NP_LEVEL_EXHAUSTED, /* leaves no empty block with a directory */
  NP_LEVEL_REDUCE,
  NP_LEVELS
} np_level;

typedef struct {
  /* What was asked for. Start the rest zeroed. */
  neap_heap *heap;
  np_level level;
  const char *cause;
  uint64_t ticket;
  bool queue_all;      /* finalizers, of live objects too */
  bool ends_reduction; /* so it releases all that it can, whatever its level */

  const np_stopped_world *stopped; /* if the whole cycle is one pause */
  np_scope scope;
  bool condemned, marked;
  np_block_list young;
  np_handle_list watched;
  np_unlinking unlinking;
  uint64_t charged_bytes, external_added_bytes; /* the counters at the snapshot */
  uint64_t old_bytes, young_bytes;              /* cells allocated then */
  uint64_t young_external_bytes;
  uint64_t survived_bytes; /* of the cells condemned */
  uint64_t cpu_ns;         /* spent in np_cycle_run */
  neap_event event;
} np_cycle;

/* In this order, by whoever has the turn. Only np_cycle_run may be called inside a pause, which it
 * is then given; with NULL it runs beside the mutators and posts its own. */
void np_cycle_prepare(np_cycle *cycle);
void np_cycle_run(np_cycle *cycle, const np_stopped_world *stopped);
void np_cycle_conclude(np_cycle *cycle);

/* Counts a pause of that many ns as the cycle's. */
void np_cycle_count_pause(np_cycle *cycle, uint64_t ns);

#endif
