/* What a worker prints: one JSON object with its metrics, or with an error. */
#ifndef NEAP_BENCH_RESULT_H
#define NEAP_BENCH_RESULT_H

#include <jansson.h>
#include <stdint.h>

/* Main thread only. A name ends in its unit: _ns, _bytes, _share, _ratio, or none for a count. */
void result_metric(const char *name, uint64_t value);
void result_share(const char *name, uint64_t part, uint64_t whole);
void result_real(const char *name, double value);
/* Takes `detail`, an object or NULL, whose keys go beside the metrics. */
void result_print(uint64_t checksum, json_t *detail);

/* Has result_fail call it. */
void result_on_failure(void (*clean_up)(void));
/* Any thread. Ends the process. */
_Noreturn void result_fail(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

static inline void *allocated(void *memory) {
  if (__builtin_expect(!memory, 0))
    result_fail("out of memory");
  return memory;
}

#endif
