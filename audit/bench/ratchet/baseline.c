#include "audit/bench/ratchet/baseline.h"

#include "audit/bench/driver/io.h"
#include "audit/bench/driver/units.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

enum { BASELINE_VERSION = 1, DEFAULT_BAND_PERCENT = 2 };

json_t *baseline_read(const char *path) {
  size_t length;
  char *text = read_file(path, &length);
  json_error_t error;
  json_t *document = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
  free(text);
  if (!document)
    fatal("%s is not a baseline: line %d: %s", path, error.line, show_name(error.text).text);
  json_t *probes = json_incref(json_object_get(document, "probes"));
  if (!json_is_object(probes))
    fatal("%s is not a baseline: it has no object called \"probes\"", path);
  check_version(path, document, BASELINE_VERSION);
  json_decref(document);
  return probes;
}

const char *baseline_fault(const json_t *pinned) {
  double value = number_at(pinned, "value");
  double band = number_at(pinned, "band_percent");
  if (!json_is_number(json_object_get(pinned, "value")) || value < 0 || value != floor(value))
    return "its \"value\" in the baseline must be a whole number, 0 or more";
  /* A wider band would let almost anything pass. */
  if (!json_is_number(json_object_get(pinned, "band_percent")) || band < 0 || band > 50)
    return "its \"band_percent\" in the baseline must be a number from 0 to 50";
  return NULL;
}

bool baseline_admits(const json_t *pinned, double measured) {
  double value = number_at(pinned, "value");
  return 100 * fabs(measured - value) <= value * number_at(pinned, "band_percent");
}

void baseline_pin(json_t *probes, const char *probe, const char *counter, json_t *value) {
  json_t *fresh = json_pack("{si si}", "value", 0, "band_percent", DEFAULT_BAND_PERCENT);
  json_object_set(member_or(member_or(probes, probe, json_object()), counter, fresh), "value",
                  value);
}

/* A cell to a line, so that a change to the baseline reads well in a diff. */
static void write_probe(FILE *out, json_t *cells) {
  const char *separator = "";
  const char *counter;
  json_t *pinned;
  json_object_foreach(cells, counter, pinned) {
    fprintf(out, "%s\n      \"%s\": ", separator, counter);
    json_dumpf(pinned, out, JSON_REAL_PRECISION(15));
    separator = ",";
  }
}

void baseline_write(const char *path, json_t *probes) {
  char target[PATH_MAX];
  char draft[PATH_MAX + 8];
  if (!realpath(path, target))
    cannot("write", path);
  snprintf(draft, sizeof draft, "%s.new", target);
  FILE *out = open_output(draft);
  fprintf(out, "{\n  \"version\": %d,\n  \"probes\": {", BASELINE_VERSION);
  const char *separator = "";
  const char *probe;
  json_t *cells;
  json_object_foreach(probes, probe, cells) {
    fprintf(out, "%s\n    \"%s\": {", separator, probe);
    write_probe(out, cells);
    fputs("\n    }", out);
    separator = ",";
  }
  fputs("\n  }\n}\n", out);
  close_output(out, draft);
  if (rename(draft, target) != 0)
    cannot("replace", path);
}
