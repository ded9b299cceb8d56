/* Line charts as SVG. */
#ifndef NEAP_BENCH_CHART_H
#define NEAP_BENCH_CHART_H

#include <stdio.h>

enum { CHART_WIDTH = 440, CHART_HEIGHT = 310, CHART_MAX_SERIES = 7 };

typedef enum {
  AXIS_PERCENTILE, /* logarithmic; the value 100 is "1 in 100", the 99th percentile */
  AXIS_LOG_TIME,
  AXIS_TIME,
  AXIS_BYTES,
  AXIS_SHARE
} axis_kind;

typedef struct {
  double x, y;
} point;

typedef struct {
  const char *name;
  size_t colour;
  point *points; /* in order of x */
  size_t count;
} series;

typedef struct {
  const char *title, *x_title;
  axis_kind x_kind, y_kind;
  series lines[CHART_MAX_SERIES];
  size_t line_count;
} chart;

void series_add(series *line, double x, double y);
void series_sort(series *line);
/* Takes the points. A series that is empty, or one too many, is left out. */
void chart_add(chart *plot, const char *name, size_t colour, series line);
/* Writes an svg element at that offset, and frees the points. */
void chart_finish(chart *plot, FILE *out, size_t left, size_t top);
/* Writes UTF-8 so that it stays text in HTML and in XML. */
void write_escaped(FILE *out, const char *text);

#endif
