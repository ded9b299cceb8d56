/* When to collect, and how hard to lean on a mutator that outruns the collector. Pure policy: it is
 * told numbers and knows no heap. Everything is in bytes, external ones included. */
#ifndef NP_COLLECTOR_PACER_H
#define NP_COLLECTOR_PACER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t limit;
  uint64_t growth_percent; /* the full budget's share of live data; 0 for the default */
  bool generational, memory_saver;
} np_pacer_settings;

typedef struct {
  uint64_t charged; /* ever allocated */
  uint64_t old;     /* what cycles have let survive, and no full collection has yet found dead */
  uint64_t marked;  /* by the full collection that is under way */
} np_pacer_load;

typedef struct {
  np_pacer_settings settings;
  uint64_t live;          /* as the last full collection found it */
  uint64_t just_promoted; /* by the last eden: known to be live, until the next one ends */
  uint64_t promotion;     /* a moving average, for each eden */
  uint64_t runway;        /* how far the heap grew while the last full collection marked */
  uint64_t staleness;    /* a full is due anyway once the heap has been allocated this many times */
  unsigned futile_edens; /* in a row, in which nearly everything survived */
  bool growing;          /* the last full collection found nearly all of the growth still live */
  uint64_t snapshot_charged, full_snapshot_charged;

  bool in_eden, in_full;
  uint64_t eden_young; /* what the eden under way condemned */
  uint64_t full_old, full_young, full_allowance;
} np_pacer;

typedef enum { NP_NOTHING_DUE, NP_EDEN_DUE, NP_FULL_DUE } np_due;

typedef struct {
  np_due due; /* once the cycle under way allows: only an eden can start during a full collection */
  const char *cause;
  uint64_t headroom; /* may be charged before it is worth asking again */
  uint64_t lag;      /* how far allocation has outrun collection */
  bool full_lags;    /* rather than an eden */
  /* For each 32 KiB that it allocates, a mutator should spend this long marking. If there is
   * nothing to mark, it should wait that time out only if `urgent`. */
  uint64_t effort_ns;
  uint64_t longest_ns; /* for one allocation, however large */
  bool urgent;
} np_verdict;

np_pacer np_pacer_new(np_pacer_settings settings);
uint64_t np_pacer_eden_budget(const np_pacer *pacer, uint64_t old);
uint64_t np_pacer_full_budget(const np_pacer *pacer, uint64_t old);
/* False while nearly everything survives them, which would only be marked twice. */
bool np_pacer_uses_edens(const np_pacer *pacer);
np_verdict np_pacer_judge(const np_pacer *pacer, np_pacer_load load);

/* At a cycle's snapshot, and once it is swept. `survived` is the part of what it condemned. */
void np_pacer_begin(np_pacer *pacer, bool full, np_pacer_load load);
void np_pacer_end(np_pacer *pacer, bool full, uint64_t survived, np_pacer_load load);

/* How much free memory the program will surely need before the next full collection ends. */
uint64_t np_pacer_pool_size(const np_pacer *pacer, np_pacer_load load);

#endif
