#include "audit/bench/report/trace.h"

#include "audit/bench/driver/io.h"
#include "audit/bench/driver/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TRACE_VERSION = 1 };

const char *const trace_counters[TRACE_COUNTERS] = {"committed", "live", "external"};

static bool has(const json_t *event, const char *key, const char *value) {
  const char *text = text_at(event, key);
  return text && strcasecmp(text, value) == 0;
}

static double time_at(const trace *read, const json_t *event, const char *key) {
  double microseconds = number_at(event, key);
  if (!json_is_number(json_object_get(event, key)) || microseconds < 0 || microseconds > 4e15)
    fatal("%s: event %zu needs a number of microseconds as its \"%s\"", read->path,
          read->events_read, key);
  return round(microseconds * 1000);
}

static cell thread_key(const json_t *event) {
  return show(event, "tid", "");
}

static void claim(trace *read, const json_t *event) {
  double process = number_at(event, "pid");
  if (read->is_neap && process != read->process)
    fatal("%s has heaps of processes %.0f and %.0f: report on one at a time", read->path,
          read->process, process);
  read->process = process;
  read->is_neap = true;
}

static void cover(trace *read, double start_ns, double end_ns) {
  read->start_ns = fmin(read->start_ns, start_ns);
  read->end_ns = fmax(read->end_ns, end_ns);
}

static void add_duration(json_t *lists, const char *key, interval span) {
  json_array_append_new(member_or(lists, key, json_array()),
                        json_integer((json_int_t)(span.end_ns - span.start_ns)));
}

static void add_span(trace *read, const json_t *event) {
  const char *kind = text_at(event, "name");
  if (!kind)
    fatal("%s: event %zu has no name", read->path, read->events_read);
  claim(read, event);
  double start_ns = time_at(read, event, "ts");
  interval span = {start_ns, start_ns + time_at(read, event, "dur"), number_at(event, "tid")};
  cover(read, span.start_ns, span.end_ns);

  const char *detail = text_at(json_object_get(event, "args"), "detail");
  if (strcmp(kind, "assist") == 0) {
    detail = kind;
    kind = "stall";
  }
  add_duration(member_or(read->by_kind, kind, json_object()), detail ? detail : "", span);
  if (strcmp(kind, "pause") == 0)
    intervals_add(&read->held.pauses, span);
  if (strcmp(kind, "stall") == 0) {
    intervals_add(&read->held.stalls, span);
    add_duration(read->by_thread, thread_key(event).text, span);
  }
}

static void add_counters(trace *read, const json_t *event, const json_t *args) {
  claim(read, event);
  double at_ns = time_at(read, event, "ts");
  cover(read, at_ns, at_ns);
  for (size_t i = 0; i < TRACE_COUNTERS; i++)
    series_add(&read->memory[i], at_ns, fmin(number_at(args, trace_counters[i]), 1e18));
}

/* Other programs' events may share the file, and are passed over. */
static void add_event(trace *read, const json_t *event) {
  const json_t *args = json_object_get(event, "args");
  read->events_read++;
  if (has(event, "ph", "X") && has(event, "cat", "neap")) {
    add_span(read, event);
  } else if (has(event, "ph", "C") && has(event, "name", "memory") &&
             json_object_get(args, "committed")) {
    add_counters(read, event, args);
  } else if (has(event, "name", "thread_name") && text_at(args, "name")) {
    json_object_set(read->thread_names, thread_key(event).text, json_object_get(args, "name"));
  } else if (has(event, "name", "neap_trace")) {
    check_version(read->path, args, TRACE_VERSION);
    claim(read, event);
  } else if (!has(event, "ph", "M")) {
    read->foreign_events++;
  }
}

static trace begin(const char *path) {
  return (trace){.path = path,
                 .by_kind = json_pack("{s{} s{}}", "pause", "stall"),
                 .by_thread = json_object(),
                 .thread_names = json_object(),
                 .start_ns = INFINITY};
}

static void finish(trace *read) {
  if (!read->is_neap)
    fatal("%s is not a Neap trace: it has none of Neap's events. Make one with "
          "NEAP_OPTIONS=trace=PATH",
          read->path);
  read->held.duration_ns = fmax(read->end_ns - read->start_ns, 0);
  timeline_sort(&read->held);
  for (series *line = read->memory; line < read->memory + TRACE_COUNTERS; line++) {
    series_sort(line);
    for (size_t i = 0; i < line->count; i++)
      line->points[i].x -= read->start_ns;
  }
}

static size_t line_at(const char *text, const char *at) {
  size_t line = 1;
  for (; text < at; text++)
    line += *text == '\n';
  return line;
}

/* One event at a time, so that a cut loses only the last and a long trace needs no tree. */
trace trace_from_text(const char *path, const char *text, size_t length) {
  enum { LONGEST_CHARACTER = 4 };
  trace read = begin(path);
  const char *end = text + length;
  const char *at = strchr(text, '[') + 1;
  while (at += strspn(at, ", \t\r\n"), at < end && *at != ']') {
    json_error_t error;
    json_t *event =
        json_loadb(at, (size_t)(end - at),
                   JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    at += error.position;
    if (!event && end - at >= LONGEST_CHARACTER)
      fatal("%s is %s: line %zu: %s", path, read.is_neap ? "a damaged trace" : "not a trace",
            line_at(text, at), show_name(error.text).text);
    if (event)
      add_event(&read, event);
    else
      at = end;
    json_decref(event);
  }
  read.cut_short = at == end;
  if (at + 1 < end)
    fatal("%s is not one trace: text follows the closing bracket on line %zu", path,
          line_at(text, at));
  finish(&read);
  return read;
}

trace trace_from_events(const char *path, const json_t *events) {
  trace read = begin(path);
  for (size_t i = 0; i < json_array_size(events); i++)
    add_event(&read, json_array_get(events, i));
  finish(&read);
  return read;
}

void trace_free(trace *read) {
  json_decref(read->by_kind);
  json_decref(read->by_thread);
  json_decref(read->thread_names);
  timeline_free(&read->held);
  for (size_t i = 0; i < TRACE_COUNTERS; i++)
    free(read->memory[i].points);
}
