#include "audit/bench/worker/result.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static json_t *metrics;
static void (*on_failure)(void);

static void set_metric(const char *name, json_t *value) {
  if (!metrics)
    metrics = json_object();
  json_object_set_new(metrics, name, value);
}

void result_metric(const char *name, uint64_t value) {
  set_metric(name, json_integer((json_int_t)value));
}

void result_real(const char *name, double value) {
  set_metric(name, json_real(value));
}

void result_share(const char *name, uint64_t part, uint64_t whole) {
  result_real(name, whole ? (double)part / (double)whole : 0);
}

static void print(json_t *result, size_t flags) {
  json_dumpf(result, stdout, flags | JSON_REAL_PRECISION(6));
  json_decref(result);
  putchar('\n');
  if (fflush(stdout) != 0)
    _Exit(EXIT_FAILURE);
}

void result_print(uint64_t checksum, json_t *detail) {
  json_t *result =
      json_pack("{so so}", "checksum", json_sprintf("%016" PRIx64, checksum), "metrics", metrics);
  size_t flags = detail ? JSON_COMPACT : JSON_INDENT(2);
  if (detail)
    json_object_update_new(result, detail);
  print(result, flags);
}

void result_on_failure(void (*clean_up)(void)) {
  on_failure = clean_up;
}

void result_fail(const char *format, ...) {
  flockfile(stdout); /* for good: only the first thread to fail is heard */
  va_list arguments;
  va_start(arguments, format);
  print(json_pack("{so}", "error", json_vsprintf(format, arguments)), 0);
  va_end(arguments);
  if (on_failure)
    on_failure();
  _Exit(EXIT_FAILURE);
}
