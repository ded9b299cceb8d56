/* The ratchet's probes: small programs whose counters depend on nothing but the library's code. */
#ifndef NEAP_BENCH_PROBES_H
#define NEAP_BENCH_PROBES_H

#include <neap/neap.h>

typedef struct {
  const char *name;
  void (*run)(neap_mutator *mutator);
  const char *options;
  bool scans_stack;
} probe;

/* Ends with a zeroed entry. A process runs one. */
extern const probe probes[];

/* Registers the types and the roots that the probes share. */
void probes_prepare(neap_heap *heap, neap_mutator *mutator);
/* The dead objects that have survived a collection of the probe `queue`, added up over all. */
uint64_t probes_falsely_kept_bytes(void);

#endif
