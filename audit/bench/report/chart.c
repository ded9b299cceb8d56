#include "audit/bench/report/chart.h"

#include "audit/bench/driver/io.h"
#include "audit/bench/driver/units.h"

#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The edges of the plotting area. */
enum { LEFT = 60, RIGHT = CHART_WIDTH - 28, TOP = 56, BOTTOM = CHART_HEIGHT - 46, MAX_TICKS = 6 };

/* Okabe and Ito's palette, which colour-blind readers can tell apart. */
static const char *const colours[CHART_MAX_SERIES] = {"#0072b2", "#56b4e9", "#cc79a7", "#d55e00",
                                                      "#009e73", "#e69f00", "#000000"};

/* On a logarithmic axis, `low` and `step` are exponents. */
typedef struct {
  axis_kind kind;
  double low, step;
  int steps;
  double from_pixel, to_pixel;
} axis;

void series_add(series *line, double x, double y) {
  line->points = extend(line->points, line->count, sizeof(point));
  line->points[line->count++] = (point){x, y};
}

static int by_x(const void *a, const void *b) {
  double left = ((const point *)a)->x;
  double right = ((const point *)b)->x;
  return (left > right) - (left < right);
}

void series_sort(series *line) {
  if (line->count)
    qsort(line->points, line->count, sizeof(point), by_x);
}

void chart_add(chart *plot, const char *name, size_t colour, series line) {
  if (line.count == 0 || plot->line_count == CHART_MAX_SERIES) {
    free(line.points);
    return;
  }
  plot->lines[plot->line_count++] = (series){name, colour, line.points, line.count};
}

void write_escaped(FILE *out, const char *text) {
  for (; *text; text++)
    if (strchr("<>&\"'", *text))
      fprintf(out, "&#%d;", *text);
    else
      fputc((unsigned char)*text < ' ' && *text != '\n' ? '?' : *text, out);
}

static bool is_logarithmic(axis_kind kind) {
  return kind == AXIS_PERCENTILE || kind == AXIS_LOG_TIME;
}

/* No figure is negative, or as large as the bound, unless a file was edited. */
static double coordinate(axis_kind kind, double value) {
  value = fmin(fmax(value, 0), 1e18);
  return is_logarithmic(kind) ? log10(fmax(value, 1)) : value;
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double least) {
  double power = pow(10, floor(log10(least)));
  if (least <= power)
    return power;
  if (least <= 2 * power)
    return 2 * power;
  return least <= 5 * power ? 5 * power : 10 * power;
}

static axis fit_axis(const chart *plot, bool vertical) {
  axis_kind kind = vertical ? plot->y_kind : plot->x_kind;
  double low = INFINITY;
  double high = 1;
  for (const series *line = plot->lines; line < plot->lines + plot->line_count; line++)
    for (size_t i = 0; i < line->count; i++) {
      double value = coordinate(kind, vertical ? line->points[i].y : line->points[i].x);
      low = fmin(low, value);
      high = fmax(high, value);
    }
  low = kind == AXIS_LOG_TIME ? floor(low) : 0;
  double least_step = (high - low) / (double)MAX_TICKS;
  double step = is_logarithmic(kind) ? fmax(ceil(least_step), 1) : round_step(least_step);
  int steps = (int)fmax(ceil((high - low) / step), 1);
  return (axis){kind, low, step, steps, vertical ? BOTTOM : LEFT, vertical ? TOP : RIGHT};
}

static double pixel_of_step(const axis *along, double step) {
  return along->from_pixel + (along->to_pixel - along->from_pixel) * step / along->steps;
}

static double pixel_of(const axis *along, double value) {
  return pixel_of_step(along, (coordinate(along->kind, value) - along->low) / along->step);
}

static cell tick_label(const axis *along, int step) {
  double at = along->low + step * along->step;
  double value = is_logarithmic(along->kind) ? pow(10, at) : at;
  cell label = {"0"};
  if (along->kind == AXIS_PERCENTILE || along->kind == AXIS_SHARE) {
    double share = along->kind == AXIS_SHARE ? value : 1 - 1 / value;
    snprintf(label.text, sizeof label.text, "%.12g%%", 100 * share);
  } else if (value > 0) {
    cell padded = along->kind == AXIS_BYTES ? show_bytes(value) : show_time(value);
    char *unit;
    double number = strtod(padded.text, &unit);
    snprintf(label.text, sizeof label.text, "%g%.8s", number, unit);
  }
  return label;
}

static void write_text(FILE *out, double x, double y, const char *style, const char *text) {
  fprintf(out, "<text x=\"%.0f\" y=\"%.0f\" %s>", x, y, style);
  write_escaped(out, text);
  fputs("</text>\n", out);
}

static void write_grid(FILE *out, const axis *x, const axis *y) {
  for (int step = 0; step <= x->steps; step++) {
    double at = pixel_of_step(x, step);
    fprintf(out, "<path d=\"M%.0f %dV%d\" stroke=\"#e2e2e2\"/>", at, TOP, BOTTOM);
    write_text(out, at, BOTTOM + 16, "text-anchor=\"middle\"", tick_label(x, step).text);
  }
  for (int step = 0; step <= y->steps; step++) {
    double at = pixel_of_step(y, step);
    fprintf(out, "<path d=\"M%d %.0fH%d\" stroke=\"#e2e2e2\"/>", LEFT, at, RIGHT);
    write_text(out, LEFT - 6, at + 4, "text-anchor=\"end\"", tick_label(y, step).text);
  }
}

/* Of the points in one column of pixels only the ends and the extremes are drawn, so that a long
 * trace makes a small page and keeps its peaks. */
static void write_line(FILE *out, const series *line, const axis *x, const axis *y) {
  fprintf(out,
          "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"2\" stroke-linejoin=\"round\" "
          "stroke-linecap=\"round\" points=\"",
          colours[line->colour % CHART_MAX_SERIES]);
  const point *end = line->points + line->count;
  for (const point *next = line->points; next < end;) {
    double column = round(pixel_of(x, next->x));
    const point *first = next;
    const point *low = next;
    const point *high = next;
    for (next++; next < end && round(pixel_of(x, next->x)) == column; next++) {
      low = next->y < low->y ? next : low;
      high = next->y > high->y ? next : high;
    }
    const point *drawn[] = {first, low, high, next - 1};
    for (size_t i = 0; i < sizeof drawn / sizeof drawn[0]; i++)
      if (i == 0 || drawn[i] != drawn[i - 1] || line->count == 1)
        fprintf(out, "%.0f,%.1f ", column, pixel_of(y, drawn[i]->y));
  }
  fputs("\"/>\n", out);
}

static void write_legend(FILE *out, const chart *plot) {
  double left = 12;
  for (const series *line = plot->lines; line < plot->lines + plot->line_count; line++) {
    fprintf(out, "<path d=\"M%.0f 38h14\" stroke=\"%s\" stroke-width=\"3\"/>", left,
            colours[line->colour % CHART_MAX_SERIES]);
    write_text(out, left + 18, 42, "", line->name);
    left += 30 + 6.5 * (double)strlen(line->name);
  }
}

void chart_finish(chart *plot, FILE *out, size_t left, size_t top) {
  fprintf(out,
          "<svg x=\"%zu\" y=\"%zu\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" role=\"img\" "
          "font-family=\"sans-serif\" font-size=\"11\" fill=\"#333\">\n<title>",
          left, top, CHART_WIDTH, CHART_HEIGHT, CHART_WIDTH, CHART_HEIGHT);
  write_escaped(out, plot->title);
  fputs("</title>\n", out);
  write_text(out, 12, 20, "font-size=\"13\" font-weight=\"bold\"", plot->title);
  if (plot->line_count) {
    axis x = fit_axis(plot, false);
    axis y = fit_axis(plot, true);
    write_grid(out, &x, &y);
    write_legend(out, plot);
    write_text(out, (LEFT + RIGHT) / 2.0, BOTTOM + 34, "text-anchor=\"middle\"", plot->x_title);
    /* The first goes on top. */
    for (size_t i = plot->line_count; i-- > 0;) {
      write_line(out, &plot->lines[i], &x, &y);
      free(plot->lines[i].points);
    }
  } else {
    write_text(out, 12, 42, "", "None were recorded.");
  }
  fputs("</svg>\n", out);
}
