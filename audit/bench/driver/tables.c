/* The results as text for a terminal. */
#include "audit/bench/driver/results.h"
#include "audit/bench/driver/units.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  const char *above, *title, *metric;
} column;

static const column columns[] = {
    {"", "wall", "wall_ns"},
    {"", "CPU", "cpu_ns"},
    {"peak", "RSS", "peak_rss_bytes"},
    {"peak", "live", "peak_live_bytes"},
    {"RSS-24MB", "/ live", "peak_rss_to_live_ratio"},
    {"RSS /", "bound", "rss_bound_ratio"},
    {"pause", "p50", "pause_p50_ns"},
    {"pause", "p99", "pause_p99_ns"},
    {"pause", "max", "pause_max_ns"},
    {"slowest", "op", "operation_max_ns"},
    {"in ops", "> 1 ms", "slow_operation_share"},
    {"left of", "10 ms", "worst_10ms_share"},
};
enum { COLUMNS = sizeof columns / sizeof columns[0] };

/* The metrics that any run may have. The others are a workload's own, and are listed apart. */
static bool is_common(const char *metric) {
  static const char *const prefixes[] = {
      "wall_",  "cpu_",       "peak_",      "end_rss_",  "operation_", "slow_",      "pause_",
      "stall_", "committed_", "allocated_", "promoted_", "released_",  "rss_bound_", "worst_10ms_"};
  for (size_t i = 0; i < sizeof prefixes / sizeof prefixes[0]; i++)
    if (strncmp(metric, prefixes[i], strlen(prefixes[i])) == 0)
      return true;
  return strstr(metric, "collections") != NULL;
}

static void print_cell(FILE *out, cell shown) {
  fprintf(out, " %8s", shown.text);
}

static int widest(const json_t *results, const char *key) {
  size_t width = strlen(key);
  for (size_t i = 0; i < json_array_size(results); i++) {
    size_t length = strlen(text_at(json_array_get(results, i), key));
    width = length > width ? length : width;
  }
  return (int)width;
}

static void print_figures(FILE *out, const json_t *result) {
  const json_t *medians = json_object_get(result, "median");
  for (size_t i = 0; i < COLUMNS; i++) {
    const char *metric = columns[i].metric;
    bool absent = strstr(metric, "pause") && number_at(medians, "pause_count") == 0;
    print_cell(out, show(absent ? NULL : medians, metric, metric));
  }
  if (number_at(medians, "collections") > 0)
    fprintf(out, "  %.0f/%.0f/%.0f", number_at(medians, "eden_collections"),
            number_at(medians, "full_collections"), number_at(medians, "reducing_collections"));
  else
    fprintf(out, "  -");
  const json_t *failures = json_object_get(result, "failures");
  if (json_array_size(failures))
    fprintf(out, "  %zu FAILED: %s", json_array_size(failures),
            show_name(json_string_value(json_array_get(failures, 0))).text);
  fputc('\n', out);
}

static void print_main_table(FILE *out, const json_t *results) {
  int name_width = widest(results, "workload");
  int collector_width = widest(results, "collector");
  fprintf(out, "\n%*s", name_width + 1 + collector_width, "");
  for (size_t i = 0; i < COLUMNS; i++)
    fprintf(out, " %8s", columns[i].above);
  fprintf(out, "  eden/full/\n%-*s %-*s", name_width, "workload", collector_width, "collector");
  for (size_t i = 0; i < COLUMNS; i++)
    fprintf(out, " %8s", columns[i].title);
  fputs("  reducing\n", out);

  const char *previous = "";
  for (size_t i = 0; i < json_array_size(results); i++) {
    const json_t *result = json_array_get(results, i);
    const char *name = text_at(result, "workload");
    fprintf(out, "%-*s %-*s", name_width, strcmp(name, previous) != 0 ? name : "", collector_width,
            text_at(result, "collector"));
    print_figures(out, result);
    previous = name;
  }
}

static void print_own_metrics(FILE *out, const json_t *results) {
  const char *heading = "\nThe workloads' own figures\n";
  for (size_t i = 0; i < json_array_size(results); i++) {
    const json_t *result = json_array_get(results, i);
    json_t *medians = json_object_get(result, "median");
    size_t printed = 0;
    const char *metric;
    json_t *value;
    json_object_foreach(medians, metric, value) {
      if (is_common(metric))
        continue;
      if (printed++ == 0)
        fprintf(out, "%s  %s on %s:", heading, text_at(result, "workload"),
                text_at(result, "collector"));
      fprintf(out, "%s %s %s", printed > 1 ? "," : "", metric, show(medians, metric, metric).text);
      heading = "";
    }
    if (printed)
      fputc('\n', out);
  }
}

static void print_ratio_row(FILE *out, const char *name, const json_t *ratios) {
  fprintf(out, "  %-22s", name);
  print_cell(out, show(ratios, "wall_ns", "ratio"));
  print_cell(out, show(ratios, "cpu_ns", "ratio"));
  print_cell(out, show(ratios, "peak_rss_bytes", "ratio"));
  fprintf(out, " %10s\n", show(ratios, "operation_max_ns", "ratio").text);
}

static void print_ratios(FILE *out, const char *other, const json_t *ratios) {
  fprintf(out, "\nneap / %-17s %8s %8s %8s %10s\n", other, "wall", "CPU", "peak RSS", "slowest op");
  json_t *by_workload = json_object_get(ratios, "workloads");
  const char *name;
  json_t *row;
  json_object_foreach(by_workload, name, row) {
    print_ratio_row(out, name, row);
  }
  if (json_object_size(by_workload) > 1)
    print_ratio_row(out, "geometric mean", json_object_get(ratios, "geometric_mean"));
}

static void print_comparisons(FILE *out, const json_t *list) {
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *each = json_array_get(list, i);
    const char *metric = text_at(each, "metric");
    fprintf(out, "%s  %s / %s, %s: %s / %s = %s\n", i ? "" : "\nBetween workloads, on neap\n",
            text_at(each, "workload"), text_at(each, "baseline"), metric,
            show(each, "value", metric).text, show(each, "baseline_value", metric).text,
            show(each, "ratio", "ratio").text);
  }
}

static void print_heading(FILE *out, const json_t *document) {
  const json_t *machine = json_object_get(document, "machine");
  const json_t *used = json_object_get(document, "settings");
  fprintf(out, "%s, %.0f CPUs. Medians of %.0f",
          text_at(machine, text_at(machine, "cpu") ? "cpu" : "architecture"),
          number_at(machine, "cpus"), number_at(used, "runs"));
  if (number_at(used, "scale") != 1)
    fprintf(out, ", scale %g", number_at(used, "scale"));
  if (number_at(used, "threads") > 1)
    fprintf(out, ", %.0f threads", number_at(used, "threads"));
  if (number_at(used, "pin") > 0)
    fprintf(out, ", pinned to %.0f", number_at(used, "pin"));
  static const char *const texts[] = {"options", "variant", "environment_options"};
  for (size_t i = 0; i < sizeof texts / sizeof texts[0]; i++)
    if (json_string_length(json_object_get(used, texts[i])))
      fprintf(out, ", %s \"%s\"", texts[i], text_at(used, texts[i]));
  fprintf(out,
          ".\nAn op is a fixed batch of work, tens of microseconds long.\n"
          "Noise floor (the slowest op of a spin loop): %s\n",
          show(document, "noise_floor_ns", "noise_floor_ns").text);
}

void results_print_tables(FILE *out, const json_t *document) {
  print_heading(out, document);
  print_main_table(out, json_object_get(document, "results"));
  print_own_metrics(out, json_object_get(document, "results"));
  json_t *by_collector = json_object_get(document, "ratios");
  const char *other;
  json_t *ratios;
  json_object_foreach(by_collector, other, ratios) {
    print_ratios(out, other, ratios);
  }
  print_comparisons(out, json_object_get(document, "comparisons"));
}
