#include "audit/bench/driver/settings.h"

#include "audit/bench/driver/flags.h"
#include "audit/bench/driver/worker.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

int available_cpus(void) {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static double parse_scale(const char *text) {
  char *end;
  double value = strtod(text, &end);
  if (*end || !(value >= 0.0001 && value <= 100))
    fatal("--scale needs a number from 0.0001 to 100, not '%s'", text);
  return value;
}

static void parse_collectors(settings *chosen, char *list) {
  char *rest;
  for (char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
    collector_id id = 0;
    while (id < COLLECTOR_COUNT && strcasecmp(collectors[id].name, name) != 0)
      id++;
    if (id == COLLECTOR_COUNT)
      fatal("unknown collector '%s': see neap-bench list", name);
    if (collectors[id].package && !worker_installed(id))
      fatal("%s is not available: install %s and build again", name, collectors[id].package);
    chosen->collectors[id] = true;
    chosen->collectors_named = true;
  }
  if (!chosen->collectors_named)
    fatal("--collectors needs at least one name");
}

enum { FLAG_VARIANT = 256, FLAG_SEED, FLAG_TIMEOUT, FLAG_HTML, FLAG_SVG, FLAG_JSON };

static void apply_flag(settings *chosen, int flag) {
  switch (flag) {
  case 'c':
    parse_collectors(chosen, optarg);
    break;
  case 'r':
    chosen->runs = parse_integer("--runs", optarg, 1, 1000);
    break;
  case 'o':
    chosen->options = parse_options("--options", optarg);
    break;
  case FLAG_VARIANT:
    chosen->variant = parse_options("--variant", optarg);
    break;
  case 't':
    chosen->threads = parse_integer("--threads", optarg, 1, 256);
    break;
  case 'p':
    chosen->cpus = parse_integer("--pin", optarg, 1, available_cpus());
    break;
  case 's':
    chosen->scale = parse_scale(optarg);
    break;
  case FLAG_SEED:
    chosen->seed = parse_integer("--seed", optarg, 0, INT_MAX);
    break;
  case FLAG_TIMEOUT:
    chosen->timeout_seconds = parse_integer("--timeout", optarg, 1, 86400);
    break;
  case FLAG_HTML:
    chosen->output.html = optarg;
    break;
  case FLAG_SVG:
    chosen->output.svg = optarg;
    break;
  default:
    chosen->output.json = true;
  }
}

static void check_name(const char *name) {
  for (const workload *each = workloads; each->name; each++)
    if (workload_matches(each, name))
      return;
  fatal("unknown workload or suite '%s': see neap-bench list", name);
}

settings settings_parse(int argc, char **argv) {
  static const struct option flags[] = {
      {"collectors", required_argument, NULL, 'c'},
      {"runs", required_argument, NULL, 'r'},
      {"options", required_argument, NULL, 'o'},
      {"variant", required_argument, NULL, FLAG_VARIANT},
      {"threads", required_argument, NULL, 't'},
      {"pin", required_argument, NULL, 'p'},
      {"scale", required_argument, NULL, 's'},
      {"seed", required_argument, NULL, FLAG_SEED},
      {"timeout", required_argument, NULL, FLAG_TIMEOUT},
      {"json", no_argument, NULL, FLAG_JSON},
      {"html", required_argument, NULL, FLAG_HTML},
      {"svg", required_argument, NULL, FLAG_SVG},
      {"help", no_argument, NULL, 'h'},
      {0},
  };
  settings chosen = {.options = "",
                     .runs = 5,
                     .threads = 1,
                     .seed = 1,
                     .timeout_seconds = DEFAULT_TIMEOUT_SECONDS,
                     .scale = 1};
  for (int flag; (flag = next_flag(argc, argv, ":c:r:o:t:p:s:h", flags)) != -1;)
    apply_flag(&chosen, flag);

  chosen.names = argv + optind;
  chosen.name_count = argc - optind;
  for (int i = 0; i < chosen.name_count; i++)
    check_name(chosen.names[i]);

  if (chosen.collectors[COLLECTOR_VARIANT] && !chosen.variant)
    fatal("neap-variant needs --variant");
  if (!chosen.collectors_named)
    for (collector_id id = 0; id < COLLECTOR_COUNT; id++)
      chosen.collectors[id] = !collectors[id].package || worker_installed(id);
  if (chosen.collectors[COLLECTOR_BOEHM_EQUAL] && !chosen.collectors[COLLECTOR_NEAP])
    fatal("boehm-equal takes its heap size from runs of neap, so it needs those beside it");
  chosen.collectors[COLLECTOR_VARIANT] = chosen.variant != NULL;
  return chosen;
}

bool settings_select(const settings *chosen, const workload *candidate) {
  for (int i = 0; i < chosen->name_count; i++)
    if (workload_matches(candidate, chosen->names[i]))
      return true;
  return chosen->name_count == 0 && workload_matches(candidate, "core");
}

bool settings_pair(const settings *chosen, const workload *candidate, collector_id id) {
  return settings_select(chosen, candidate) && chosen->collectors[id] &&
         workload_runs_on(candidate, id, chosen->collectors_named);
}

int settings_threads(const settings *chosen, const workload *candidate) {
  if (candidate->kind == EXPERIMENT || candidate->kind == FOREIGN)
    return 1;
  return candidate->threads ? candidate->threads : chosen->threads;
}
