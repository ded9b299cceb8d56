/* The three kinds of chart that traces and benchmark runs share. */
#ifndef NEAP_BENCH_CURVES_H
#define NEAP_BENCH_CURVES_H

#include "audit/bench/report/chart.h"
#include "audit/bench/report/timeline.h"

chart latency_chart(const char *title);
chart memory_chart(const char *title);
chart utilisation_chart(void);

/* Takes a histogram in any order: x is a duration, and y how often it came. */
series latency_curve(series histogram);
series utilisation_curve(const timeline *line);

#endif
