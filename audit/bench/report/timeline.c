#include "audit/bench/report/timeline.h"

#include "audit/bench/driver/io.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

void intervals_add(intervals *list, interval fresh) {
  list->items = extend(list->items, list->count, sizeof fresh);
  list->items[list->count++] = fresh;
}

static int by_start(const void *a, const void *b) {
  double left = ((const interval *)a)->start_ns;
  double right = ((const interval *)b)->start_ns;
  return (left > right) - (left < right);
}

static int by_thread_and_start(const void *a, const void *b) {
  double left = ((const interval *)a)->thread;
  double right = ((const interval *)b)->thread;
  return left == right ? by_start(a, b) : (left > right) - (left < right);
}

void timeline_sort(timeline *line) {
  if (line->pauses.count)
    qsort(line->pauses.items, line->pauses.count, sizeof(interval), by_start);
  if (line->stalls.count)
    qsort(line->stalls.items, line->stalls.count, sizeof(interval), by_thread_and_start);
}

/* The union of two sorted lists. A thread parked for a pause is in both, and counts once. */
static intervals unite(intervals a, intervals b) {
  intervals united = {0};
  for (size_t i = 0, j = 0; i < a.count || j < b.count;) {
    bool from_a = j == b.count || (i < a.count && a.items[i].start_ns <= b.items[j].start_ns);
    interval next = from_a ? a.items[i++] : b.items[j++];
    interval *last = united.count ? &united.items[united.count - 1] : NULL;
    if (last && next.start_ns <= last->end_ns)
      last->end_ns = fmax(last->end_ns, next.end_ns);
    else
      intervals_add(&united, next);
  }
  return united;
}

/* Only windows that begin with an interval need trying: any other can slide to such a place and
 * cover no less. */
static double most_covered(intervals held, double window_ns) {
  double most = 0;
  double whole = 0; /* the length of the intervals from `first` up to `beyond` */
  for (size_t first = 0, beyond = 0; first < held.count; first++) {
    double end_ns = held.items[first].start_ns + window_ns;
    for (; beyond < held.count && held.items[beyond].end_ns <= end_ns; beyond++)
      whole += held.items[beyond].end_ns - held.items[beyond].start_ns;
    if (beyond == first)
      return window_ns;
    double part = beyond < held.count ? fmax(end_ns - held.items[beyond].start_ns, 0) : 0;
    most = fmax(most, whole + part);
    whole -= held.items[first].end_ns - held.items[first].start_ns;
  }
  return most;
}

static double utilisation_of_thread(const timeline *line, intervals stalls, double window_ns) {
  intervals held = unite(line->pauses, stalls);
  double covered_ns = most_covered(held, window_ns);
  free(held.items);
  return fmax(1 - covered_ns / window_ns, 0);
}

double timeline_utilisation(const timeline *line, double window_ns) {
  double least = utilisation_of_thread(line, (intervals){0}, window_ns);
  interval *stalls = line->stalls.items;
  for (size_t first = 0, end = 0; first < line->stalls.count; first = end) {
    while (end < line->stalls.count && stalls[end].thread == stalls[first].thread)
      end++;
    intervals own = {stalls + first, end - first};
    least = fmin(least, utilisation_of_thread(line, own, window_ns));
  }
  return least;
}

void timeline_free(timeline *line) {
  free(line->pauses.items);
  free(line->stalls.items);
}
