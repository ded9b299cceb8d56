#include "audit/bench/driver/io.h"
#include "audit/bench/report/curves.h"
#include "audit/bench/report/output.h"
#include "audit/bench/report/page.h"

#include <string.h>

/* Places in the palette that differ most. */
static const size_t colours[TRACE_COUNTERS] = {0, 3, 4};

static series curve_of(intervals list) {
  series histogram = {0};
  for (size_t i = 0; i < list.count; i++)
    series_add(&histogram, list.items[i].end_ns - list.items[i].start_ns, 1);
  return latency_curve(histogram);
}

static chart plot_latency(const trace *read) {
  chart plot = latency_chart("Pauses and stalls");
  chart_add(&plot, "pauses", colours[0], curve_of(read->held.pauses));
  chart_add(&plot, "stalls", colours[1], curve_of(read->held.stalls));
  return plot;
}

static chart plot_memory(const trace *read) {
  chart plot = memory_chart("Memory");
  for (size_t i = 0; i < TRACE_COUNTERS; i++) {
    const series *samples = &read->memory[i];
    /* A counter holds its value until the next sample. */
    series steps = {0};
    for (size_t j = 0; j < samples->count; j++) {
      series_add(&steps, samples->points[j].x, samples->points[j ? j - 1 : 0].y);
      series_add(&steps, samples->points[j].x, samples->points[j].y);
    }
    chart_add(&plot, trace_counters[i], colours[i], steps);
  }
  return plot;
}

static void write_page(const char *path, const trace *read, const json_t *summary) {
  chart charts[] = {plot_latency(read), plot_memory(read), utilisation_chart()};
  chart_add(&charts[2], "worst thread", colours[0], utilisation_curve(&read->held));
  FILE *page = page_open(path, "Neap trace");
  page_heading(page, basename(read->path));
  page_charts(page, charts, sizeof charts / sizeof charts[0]);
  page_close(page, path, trace_print, summary);
}

void output_trace(const trace *read, output_choice choice) {
  json_t *summary = trace_summarise(read);
  if (choice.json)
    print_json(summary, JSON_INDENT(2));
  else
    trace_print(stdout, summary);
  if (choice.html)
    write_page(choice.html, read, summary);
  if (choice.svg) {
    chart plot = plot_latency(read);
    image_write(choice.svg, &plot, 1);
  }
  json_decref(summary);
}
