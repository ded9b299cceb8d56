/* The ratchet's baseline: {"version": 1, "probes": {PROBE: {COUNTER: CELL}}}, where a cell is
 * {"value": N, "band_percent": P}. */
#ifndef NEAP_BENCH_BASELINE_H
#define NEAP_BENCH_BASELINE_H

#include <jansson.h>
#include <stdbool.h>

/* Returns the "probes" object, whose members may be anything. Ends the program if there is none. */
json_t *baseline_read(const char *path);
/* What is wrong with a cell that exists, or NULL. */
const char *baseline_fault(const json_t *pinned);
bool baseline_admits(const json_t *pinned, double measured);
/* Keeps the cell's band, or gives a new cell the default one. */
void baseline_pin(json_t *probes, const char *probe, const char *counter, json_t *value);
/* Replaces the file in one step. */
void baseline_write(const char *path, json_t *probes);

#endif
