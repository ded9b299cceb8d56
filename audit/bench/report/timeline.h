/* When a program was held up, and what share of any window of time that left it. */
#ifndef NEAP_BENCH_TIMELINE_H
#define NEAP_BENCH_TIMELINE_H

#include <stddef.h>

typedef struct {
  double start_ns, end_ns;
  double thread; /* an id, exactly as JSON gives it */
} interval;

typedef struct {
  interval *items;
  size_t count;
} intervals;

typedef struct {
  intervals pauses; /* hold up every thread */
  intervals stalls; /* hold up one thread each */
  double duration_ns;
} timeline;

void intervals_add(intervals *list, interval fresh);
/* Call it after the last interval is added. */
void timeline_sort(timeline *line);
/* Minimum mutator utilisation: the least share of any window of that length in which some one
 * thread was neither paused nor stalled. The window is no longer than the timeline. */
double timeline_utilisation(const timeline *line, double window_ns);
void timeline_free(timeline *line);

#endif
