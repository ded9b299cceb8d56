/* A trace's figures, as JSON and as text. */
#include "audit/bench/driver/numbers.h"
#include "audit/bench/driver/results.h"
#include "audit/bench/driver/units.h"
#include "audit/bench/report/trace.h"

#include <math.h>
#include <stdlib.h>

static const struct {
  const char *key, *title;
  size_t per_thousand;
} percentiles[] = {{"p50_ns", "p50", 500},
                   {"p90_ns", "p90", 900},
                   {"p99_ns", "p99", 990},
                   {"p999_ns", "p99.9", 999},
                   {"max_ns", "max", 1000}};
enum { PERCENTILES = sizeof percentiles / sizeof percentiles[0] };

/* Percentiles are by nearest rank, so each is a duration that occurred. */
static json_t *distribution(const json_t *durations) {
  size_t count = json_array_size(durations);
  double *sorted = numbers_sorted(durations);
  double total = 0;
  for (size_t i = 0; i < count; i++)
    total += sorted[i];
  json_t *figures = json_pack("{sI sI}", "count", (json_int_t)count, "total_ns", llround(total));
  for (size_t i = 0; i < PERCENTILES; i++) {
    size_t rank = (count * percentiles[i].per_thousand + 999) / 1000;
    json_object_set_new(figures, percentiles[i].key,
                        rank ? json_integer(llround(sorted[rank - 1])) : json_null());
  }
  free(sorted);
  return figures;
}

static json_t *summarise_kind(json_t *by_detail) {
  json_t *all = json_array();
  json_t *details = json_object();
  const char *detail;
  json_t *durations;
  json_object_foreach(by_detail, detail, durations) {
    json_array_extend(all, durations);
    if (*detail)
      json_object_set_new(details, detail, distribution(durations));
  }
  json_t *figures = distribution(all);
  json_object_set_new(figures, "details", details);
  json_decref(all);
  return figures;
}

static json_t *summarise_threads(const trace *read) {
  json_t *threads = json_object();
  const char *id;
  json_t *durations;
  json_object_foreach(read->by_thread, id, durations) {
    json_t *figures = distribution(durations);
    json_object_set(figures, "name", json_object_get(read->thread_names, id));
    json_object_set_new(threads, id, figures);
  }
  return threads;
}

static json_t *summarise_utilisation(const timeline *held) {
  json_t *list = json_array();
  for (json_int_t window_ns = 100000; (double)window_ns <= fmin(held->duration_ns, 1e10);
       window_ns *= 10)
    json_array_append_new(list, json_pack("{sI sf}", "window_ns", window_ns, "share",
                                          timeline_utilisation(held, (double)window_ns)));
  return list;
}

static json_t *summarise_memory(const trace *read) {
  json_t *peaks = json_object();
  for (size_t i = 0; i < TRACE_COUNTERS && read->memory[i].count; i++) {
    double peak = 0;
    for (size_t j = 0; j < read->memory[i].count; j++)
      peak = fmax(peak, read->memory[i].points[j].y);
    json_object_set_new(peaks, trace_counters[i], json_integer(llround(peak)));
  }
  return peaks;
}

json_t *trace_summarise(const trace *read) {
  json_t *events = json_object();
  const char *kind;
  json_t *by_detail;
  json_object_foreach(read->by_kind, kind, by_detail) {
    json_object_set_new(events, kind, summarise_kind(by_detail));
  }
  return json_pack("{si sI sI sb so so so so}", "version", RESULTS_VERSION, "foreign_events",
                   (json_int_t)read->foreign_events, "duration_ns", llround(read->held.duration_ns),
                   "cut_short", read->cut_short, "events", events, "stalls_by_thread",
                   summarise_threads(read), "utilisation", summarise_utilisation(&read->held),
                   "peak_bytes", summarise_memory(read));
}

/* Names come last, where no length can upset the columns. */
static void print_titles(FILE *out, const char *subject) {
  fprintf(out, "\n%8s %8s", "count", "total");
  for (size_t i = 0; i < PERCENTILES; i++)
    fprintf(out, " %8s", percentiles[i].title);
  fprintf(out, "  %s\n", subject);
}

static void print_row(FILE *out, const json_t *figures, const char *prefix, const char *name) {
  fprintf(out, "%8s %8s", show(figures, "count", "").text, show(figures, "total_ns", "_ns").text);
  for (size_t i = 0; i < PERCENTILES; i++)
    fprintf(out, " %8s", show(figures, percentiles[i].key, "_ns").text);
  fprintf(out, "  %s%s%s\n", prefix, *prefix && name ? " " : "", show_name(name).text);
}

static void print_events(FILE *out, json_t *events) {
  print_titles(out, "event, and its purpose or cause");
  const char *kind;
  json_t *figures;
  json_object_foreach(events, kind, figures) {
    print_row(out, figures, "", kind);
    json_t *details = json_object_get(figures, "details");
    const char *detail;
    json_t *part;
    json_object_foreach(details, detail, part) {
      print_row(out, part, " ", detail);
    }
  }
}

static void print_threads(FILE *out, json_t *threads) {
  if (json_object_size(threads))
    print_titles(out, "stalls of thread");
  const char *id;
  json_t *figures;
  json_object_foreach(threads, id, figures) {
    print_row(out, figures, id, text_at(figures, "name"));
  }
}

void trace_print(FILE *out, const json_t *summary) {
  fprintf(out, "The events span %s.%s\n", show(summary, "duration_ns", "_ns").text,
          json_is_true(json_object_get(summary, "cut_short"))
              ? " The trace breaks off: its heap was not destroyed."
              : "");
  if (number_at(summary, "foreign_events") > 0)
    fprintf(out, "Events that are not Neap's, and were left out: %s.\n",
            show(summary, "foreign_events", "").text);
  print_events(out, json_object_get(summary, "events"));
  print_threads(out, json_object_get(summary, "stalls_by_thread"));

  const json_t *utilisation = json_object_get(summary, "utilisation");
  for (size_t i = 0; i < json_array_size(utilisation); i++) {
    const json_t *each = json_array_get(utilisation, i);
    fprintf(out, "%s%8s of any %s\n", i ? "" : "\nMinimum mutator utilisation\n",
            show(each, "share", "share").text, show(each, "window_ns", "_ns").text);
  }
  const json_t *peaks = json_object_get(summary, "peak_bytes");
  for (size_t i = 0; i < json_object_size(peaks); i++)
    fprintf(out, "%s%8s %s\n", i ? "" : "\nPeak memory\n",
            show(peaks, trace_counters[i], "_bytes").text, trace_counters[i]);
}
