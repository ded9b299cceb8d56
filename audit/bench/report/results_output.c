#include "audit/bench/driver/results.h"
#include "audit/bench/report/curves.h"
#include "audit/bench/report/output.h"
#include "audit/bench/report/page.h"

#include <math.h>
#include <stdlib.h>

enum { OPERATIONS, PAUSES, MEMORY, UTILISATION, CHARTS };

static double number_in(const json_t *tuple, size_t index) {
  return json_number_value(json_array_get(tuple, index));
}

static void add_pairs(series *line, const json_t *pairs) {
  for (size_t i = 0; i < json_array_size(pairs); i++)
    series_add(line, number_in(json_array_get(pairs, i), 0),
               number_in(json_array_get(pairs, i), 1));
}

/* Over all the runs together. */
static series pooled_latency(const json_t *result, const char *key) {
  const json_t *runs = json_object_get(result, "runs");
  series histogram = {0};
  for (size_t i = 0; i < json_array_size(runs); i++)
    add_pairs(&histogram, json_object_get(json_array_get(runs, i), key));
  return latency_curve(histogram);
}

static double metric_of(const json_t *run, const char *metric) {
  return number_at(json_object_get(run, "metrics"), metric);
}

/* The run whose wall time is nearest the median. NULL if all failed. */
static const json_t *typical_run(const json_t *result) {
  const json_t *runs = json_object_get(result, "runs");
  double median = number_at(json_object_get(result, "median"), "wall_ns");
  const json_t *best = json_array_get(runs, 0);
  for (size_t i = 1; i < json_array_size(runs); i++) {
    const json_t *run = json_array_get(runs, i);
    if (fabs(metric_of(run, "wall_ns") - median) < fabs(metric_of(best, "wall_ns") - median))
      best = run;
  }
  return best;
}

/* A worker lists only so many. If it left some out, the timeline ends where its list does. */
static void add_intervals(timeline *line, intervals *into, const json_t *list, double counted) {
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *each = json_array_get(list, i);
    double start_ns = number_in(each, 0);
    intervals_add(into, (interval){start_ns, start_ns + number_in(each, 1), number_in(each, 2)});
  }
  if (into->count > 0 && (double)into->count < counted)
    line->duration_ns = fmin(line->duration_ns, into->items[into->count - 1].end_ns);
}

/* Empty for an allocator that never pauses. */
static series utilisation_of(const json_t *run) {
  timeline line = {.duration_ns = metric_of(run, "wall_ns")};
  add_intervals(&line, &line.pauses, json_object_get(run, "pauses"), metric_of(run, "pause_count"));
  add_intervals(&line, &line.stalls, json_object_get(run, "stalls"), metric_of(run, "stall_count"));
  timeline_sort(&line);
  series curve = line.pauses.count ? utilisation_curve(&line) : (series){0};
  timeline_free(&line);
  return curve;
}

static series curve_of(const json_t *result, size_t which) {
  if (which == OPERATIONS || which == PAUSES)
    return pooled_latency(result, which == PAUSES ? "pause_histogram" : "operation_histogram");
  if (which == UTILISATION)
    return utilisation_of(typical_run(result));
  series rss = {0};
  add_pairs(&rss, json_object_get(typical_run(result), "rss"));
  return rss;
}

/* Adds a line for each collector that ran the workload, always in that collector's colour. */
static void fill(chart *plot, const json_t *document, const char *workload_name, size_t which) {
  for (collector_id id = 0; id < COLLECTOR_COUNT; id++) {
    const json_t *result = results_find(document, workload_name, collectors[id].name);
    chart_add(plot, collectors[id].name, id, curve_of(result, which));
  }
}

/* {name: a title for its chart}, in order of appearance. */
static json_t *workloads_in(const json_t *document) {
  const json_t *results = json_object_get(document, "results");
  json_t *titles = json_object();
  for (size_t i = 0; i < json_array_size(results); i++) {
    const char *name = text_at(json_array_get(results, i), "workload");
    json_object_set_new(titles, name, json_sprintf("%s: time per operation", name));
  }
  return titles;
}

static void write_page(const char *path, const json_t *document, json_t *titles) {
  FILE *page = page_open(path, "Neap benchmark");
  const char *name;
  json_t *title;
  json_object_foreach(titles, name, title) {
    chart charts[CHARTS] = {[OPERATIONS] = latency_chart("Time per operation"),
                            [PAUSES] = latency_chart("Pauses"),
                            [MEMORY] = memory_chart("Resident memory"),
                            [UTILISATION] = utilisation_chart()};
    for (size_t which = 0; which < CHARTS; which++)
      fill(&charts[which], document, name, which);
    page_heading(page, name);
    page_charts(page, charts, CHARTS);
  }
  page_close(page, path, results_print_tables, document);
}

static void write_image(const char *path, const json_t *document, json_t *titles) {
  chart *charts = resize(NULL, json_object_size(titles), sizeof *charts);
  size_t count = 0;
  const char *name;
  json_t *title;
  json_object_foreach(titles, name, title) {
    charts[count] = latency_chart(json_string_value(title));
    fill(&charts[count++], document, name, OPERATIONS);
  }
  image_write(path, charts, count);
  free(charts);
}

void output_results(const json_t *document, output_choice choice) {
  if (choice.json)
    print_json(document, JSON_COMPACT);
  else
    results_print_tables(stdout, document);
  json_t *titles = workloads_in(document);
  if (choice.html)
    write_page(choice.html, document, titles);
  if (choice.svg)
    write_image(choice.svg, document, titles);
  json_decref(titles);
}
