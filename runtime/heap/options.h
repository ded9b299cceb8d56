#ifndef NP_HEAP_OPTIONS_H
#define NP_HEAP_OPTIONS_H

#include <neap/neap.h>

enum { NP_LOG_GC = 1, NP_LOG_PACER = 2, NP_LOG_REDUCER = 4 };
enum { NP_MAX_MARKERS = 64, NP_MAX_PATH = 1024 };

/* As the heap was created. The allowance and the pacer keep those that can change later. */
typedef struct {
  bool concurrent, generational, continuous, verify, return_blocks, reducer, memory_saver;
  bool rcu_fork_hooks, shared_stacks, lazy_start, track_writes;
  uint64_t collect_every, retain_blocks;
  uint64_t heap_limit;       /* bytes; 0 to follow the container */
  uint64_t heap_growth;      /* percent of live data; 0 for the default */
  uint64_t min_heap;         /* bytes */
  uint64_t markers;          /* threads, the collector's included; 0 for the default */
  uint64_t mark_stack_limit; /* bytes; 0 for the default */
  unsigned log;
  char trace[NP_MAX_PATH]; /* empty for none */
} np_options;

np_options np_options_default(void);
/* Applies "name=value,name=value" (or NULL) on top of `options`. `source` names it in an error. */
bool np_options_parse(np_options *options, const char *text, const char *source, neap_error *error);
#define NP_UNCHANGED UINT64_MAX
/* The same for a heap that is running. Of those that can change, the ones that the text leaves out
 * are NP_UNCHANGED. */
bool np_options_parse_changes(np_options *changes, const char *text, neap_error *error);

static inline bool np_starts_threads_early(const np_options *options) {
  return options->concurrent && !options->lazy_start;
}

#endif
