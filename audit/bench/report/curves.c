#include "audit/bench/report/curves.h"

#include <math.h>
#include <stdlib.h>

chart latency_chart(const char *title) {
  return (chart){title, "percentile", AXIS_PERCENTILE, .y_kind = AXIS_LOG_TIME};
}

chart memory_chart(const char *title) {
  return (chart){title, "time", AXIS_TIME, .y_kind = AXIS_BYTES};
}

chart utilisation_chart(void) {
  return (chart){"Minimum mutator utilisation", "window", AXIS_LOG_TIME, .y_kind = AXIS_SHARE};
}

series latency_curve(series histogram) {
  series curve = {0};
  series_sort(&histogram);
  double total = 0;
  for (size_t i = 0; i < histogram.count; i++)
    total += histogram.points[i].y;
  double at_least_as_slow = total;
  for (size_t i = 0; i < histogram.count; i++) {
    point bucket = histogram.points[i];
    series_add(&curve, total / at_least_as_slow, bucket.x);
    at_least_as_slow -= bucket.y;
    series_add(&curve, total / (at_least_as_slow + 1), bucket.x);
  }
  free(histogram.points);
  return curve;
}

series utilisation_curve(const timeline *line) {
  enum { POINTS_PER_DECADE = 8, DECADES = 12 };
  const double shortest_ns = 1e4;
  series curve = {0};
  for (int i = 0; i < POINTS_PER_DECADE * DECADES; i++) {
    double window_ns = shortest_ns * pow(10, (double)i / (double)POINTS_PER_DECADE);
    if (window_ns > line->duration_ns)
      break;
    series_add(&curve, window_ns, timeline_utilisation(line, window_ns));
  }
  return curve;
}
