/* neap-bench ratchet: its flags, its output, and re-pinning. */
#include "audit/bench/driver/commands.h"
#include "audit/bench/driver/flags.h"
#include "audit/bench/driver/results.h"
#include "audit/bench/driver/units.h"
#include "audit/bench/ratchet/baseline.h"
#include "audit/bench/ratchet/judge.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  ratchet_request request;
  const char *path;
  bool json;
} invocation;

static invocation parse_flags(int argc, char **argv) {
  enum { FLAG_BASELINE = 256, FLAG_REPIN, FLAG_TIMEOUT, FLAG_JSON };
  static const struct option flags[] = {
      {"baseline", required_argument, NULL, FLAG_BASELINE},
      {"repin", no_argument, NULL, FLAG_REPIN},
      {"options", required_argument, NULL, 'o'},
      {"timeout", required_argument, NULL, FLAG_TIMEOUT},
      {"json", no_argument, NULL, FLAG_JSON},
      {"help", no_argument, NULL, 'h'},
      {0},
  };
  invocation call = {.request = {.options = "", .timeout_seconds = DEFAULT_TIMEOUT_SECONDS},
                     .path = "audit/bench/ratchet/baseline.json"};
  for (int flag; (flag = next_flag(argc, argv, ":o:h", flags)) != -1;)
    if (flag == FLAG_BASELINE)
      call.path = optarg;
    else if (flag == FLAG_REPIN)
      call.request.repin = true;
    else if (flag == 'o')
      call.request.options = parse_options("--options", optarg);
    else if (flag == FLAG_TIMEOUT)
      call.request.timeout_seconds = parse_integer("--timeout", optarg, 1, 86400);
    else
      call.json = true;
  if (call.request.repin && *call.request.options)
    fatal("a baseline holds the counts of the default options: --repin takes no --options");
  call.request.names = argv + optind;
  call.request.name_count = argc - optind;
  return call;
}

static bool is_within(const json_t *each) {
  return strcmp(text_at(each, "verdict"), "within") == 0;
}

static size_t count_within(const json_t *cells) {
  size_t count = 0;
  for (size_t i = 0; i < json_array_size(cells); i++)
    count += is_within(json_array_get(cells, i));
  return count;
}

static cell name_of(const json_t *each) {
  const char *counter = text_at(each, "counter");
  json_t *name =
      json_sprintf("%s%s%s", text_at(each, "probe"), counter ? "." : "", counter ? counter : "");
  cell shown = show_name(json_string_value(name));
  json_decref(name);
  return shown;
}

static void print_findings(const json_t *cells, const json_t *defects) {
  printf("%-28s %12s %12s %6s\n", "cell", "measured", "pinned", "band");
  for (size_t i = 0; i < json_array_size(cells); i++) {
    const json_t *each = json_array_get(cells, i);
    printf("%-28s %12s %12s %5g%%%s%s\n", name_of(each).text, show(each, "measured", "").text,
           show(each, "pinned", "").text, number_at(each, "band_percent"),
           is_within(each) ? "" : "  <- ", is_within(each) ? "" : text_at(each, "verdict"));
  }
  for (size_t i = 0; i < json_array_size(defects); i++) {
    const json_t *each = json_array_get(defects, i);
    printf("DEFECT %s: %s\n", name_of(each).text, text_at(each, "message"));
  }
  printf("\n%zu of %zu measured cells are within their bands. Defects: %zu.\n", count_within(cells),
         json_array_size(cells), json_array_size(defects));
}

static void repin(const char *path, json_t *baseline, const json_t *cells) {
  for (size_t i = 0; i < json_array_size(cells); i++) {
    const json_t *each = json_array_get(cells, i);
    baseline_pin(baseline, text_at(each, "probe"), text_at(each, "counter"),
                 json_object_get(each, "measured"));
  }
  baseline_write(path, baseline);
}

static void print_outcome(const invocation *call, bool sound, bool passed) {
  if (call->request.repin)
    printf(sound ? "Re-pinned them in %s.\n" : "Refused to re-pin: %s is unchanged.\n", call->path);
  else if (sound && !passed)
    puts("If the change is meant, run this again with --repin and the cells to accept.");
}

int command_ratchet(int argc, char **argv) {
  invocation call = parse_flags(argc, argv);
  json_t *baseline = baseline_read(call.path);
  json_t *findings = ratchet_judge(&call.request, baseline);
  const json_t *cells = json_object_get(findings, "cells");
  const json_t *defects = json_object_get(findings, "defects");
  bool sound = json_array_size(defects) == 0;
  bool repinned = sound && call.request.repin;
  bool passed = repinned || (sound && count_within(cells) == json_array_size(cells));
  if (repinned)
    repin(call.path, baseline, cells);

  if (call.json) {
    json_object_update_new(findings, json_pack("{si sb sb}", "version", RESULTS_VERSION, "passed",
                                               passed, "repinned", repinned));
    print_json(findings, JSON_INDENT(2));
  } else {
    print_findings(cells, defects);
    print_outcome(&call, sound, passed);
  }
  json_decref(findings);
  json_decref(baseline);
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
