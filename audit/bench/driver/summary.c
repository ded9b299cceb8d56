/* Medians over runs, and ratios between medians. */
#include "audit/bench/driver/numbers.h"
#include "audit/bench/driver/results.h"

#include <math.h>
#include <string.h>

static json_t *metrics_of(const json_t *runs, size_t index) {
  return json_object_get(json_array_get(runs, index), "metrics");
}

static void add_medians(json_t *result) {
  const json_t *runs = json_object_get(result, "runs");
  json_t *first = metrics_of(runs, 0);
  const char *metric;
  json_t *value;
  json_object_foreach(first, metric, value) {
    json_t *values = json_array();
    for (size_t i = 0; i < json_array_size(runs); i++)
      json_array_append(values, json_object_get(metrics_of(runs, i), metric));
    json_object_set_new(json_object_get(result, "median"), metric, numbers_median(values));
    json_decref(values);
  }
}

/* Peak RSS over peak live data, less an allowance for the process and the smallest heap. */
static void add_footprint(json_t *medians) {
  const double allowance_bytes = 24e6;
  double live = number_at(medians, "peak_live_bytes");
  double rss = fmax(number_at(medians, "peak_rss_bytes") - allowance_bytes, 0);
  if (live > 0)
    json_object_set_new(medians, "peak_rss_to_live_ratio", json_real(rss / live));
}

json_t *results_find(const json_t *document, const char *workload_name,
                     const char *collector_name) {
  const json_t *results = json_object_get(document, "results");
  for (size_t i = 0; i < json_array_size(results); i++) {
    json_t *result = json_array_get(results, i);
    if (strcmp(text_at(result, "workload"), workload_name) == 0 &&
        strcmp(text_at(result, "collector"), collector_name) == 0)
      return result;
  }
  return NULL;
}

static json_t *results_median(const json_t *document, const char *workload_name,
                              const char *collector_name, const char *metric) {
  const json_t *result = results_find(document, workload_name, collector_name);
  return json_object_get(json_object_get(result, "median"), metric);
}

/* NULL where there is no finite ratio. */
static json_t *ratio(const json_t *value, const json_t *baseline) {
  return value && json_number_value(baseline) > 0
             ? json_real(json_number_value(value) / json_number_value(baseline))
             : NULL;
}

static json_t *geometric_mean(json_t *by_workload, const char *metric) {
  double log_sum = 0;
  const char *name;
  json_t *ratios;
  json_object_foreach(by_workload, name, ratios) {
    log_sum += log(number_at(ratios, metric));
  }
  return json_real(exp(log_sum / (double)json_object_size(by_workload)));
}

/* NULL unless both ran the workload. */
static const char *faster_of(const json_t *document, const char *workload_name, const char *one,
                             const char *other) {
  const json_t *one_ns = results_median(document, workload_name, one, "wall_ns");
  const json_t *other_ns = results_median(document, workload_name, other, "wall_ns");
  if (!one_ns || !other_ns)
    return NULL;
  return json_number_value(one_ns) <= json_number_value(other_ns) ? one : other;
}

/* To whichever of the two, which may be the same, is faster on each workload. NULL if no workload
 * ran on all. */
static json_t *ratios_to(const json_t *document, collector_id one, collector_id other) {
  static const char *const metrics[] = {"wall_ns", "cpu_ns", "peak_rss_bytes", "operation_max_ns"};
  enum { METRICS = sizeof metrics / sizeof metrics[0] };
  json_t *by_workload = json_object();
  for (const workload *work = workloads; work->name; work++) {
    const char *peer =
        faster_of(document, work->name, collectors[one].name, collectors[other].name);
    json_t *ratios = json_object();
    for (size_t i = 0; peer && i < METRICS; i++)
      json_object_set_new(ratios, metrics[i],
                          ratio(results_median(document, work->name, "neap", metrics[i]),
                                results_median(document, work->name, peer, metrics[i])));
    if (json_object_size(ratios) > 0)
      json_object_set(by_workload, work->name, ratios);
    json_decref(ratios);
  }
  if (json_object_size(by_workload) == 0) {
    json_decref(by_workload);
    return NULL;
  }
  json_t *means = json_object();
  for (size_t i = 0; i < METRICS; i++)
    json_object_set_new(means, metrics[i], geometric_mean(by_workload, metrics[i]));
  return json_pack("{so so}", "workloads", by_workload, "geometric_mean", means);
}

static json_t *compare_workloads(const json_t *document) {
  json_t *list = json_array();
  for (const comparison *each = comparisons; each->workload; each++) {
    json_t *value = results_median(document, each->workload, "neap", each->metric);
    json_t *baseline = results_median(document, each->baseline, "neap", each->metric);
    if (value && baseline)
      json_array_append_new(list, json_pack("{ss ss ss sO sO so?}", "workload", each->workload,
                                            "baseline", each->baseline, "metric", each->metric,
                                            "value", value, "baseline_value", baseline, "ratio",
                                            ratio(value, baseline)));
  }
  return list;
}

void results_summarise(json_t *document) {
  const json_t *results = json_object_get(document, "results");
  size_t failed_runs = 0;
  for (size_t i = 0; i < json_array_size(results); i++) {
    json_t *result = json_array_get(results, i);
    add_medians(result);
    add_footprint(json_object_get(result, "median"));
    failed_runs += json_array_size(json_object_get(result, "failures"));
  }
  json_t *ratios = json_object();
  for (collector_id id = COLLECTOR_NEAP + 1; id < COLLECTOR_COUNT; id++)
    json_object_set_new(ratios, collectors[id].name, ratios_to(document, id, id));
  json_object_set_new(ratios, "faster-mimalloc",
                      ratios_to(document, COLLECTOR_MIMALLOC, COLLECTOR_MIMALLOC_LARGE));
  json_object_update_new(document, json_pack("{so sI so so}", "noise_floor_ns",
                                             numbers_median(json_object_get(document, "noise_ns")),
                                             "failed_runs", (json_int_t)failed_runs, "ratios",
                                             ratios, "comparisons", compare_workloads(document)));
}

void results_restore(json_t *document, const char *path) {
  check_version(path, document, RESULTS_VERSION);
  json_error_t error;
  int status = json_unpack_ex(document, &error, JSON_VALIDATE_ONLY, "{s{ss} s{} s[] s[{}]}",
                              "machine", "architecture", "settings", "noise_ns", "results");
  const json_t *results = json_object_get(document, "results");
  for (size_t i = 0; status == 0 && i < json_array_size(results); i++)
    status = json_unpack_ex(json_array_get(results, i), &error, JSON_VALIDATE_ONLY,
                            "{ss ss s{} s[] s[]}", "workload", "collector", "median", "failures",
                            "runs");
  if (status != 0)
    fatal("%s has damaged results: %s", path, error.text);
  results_summarise(document);
}
