#include "audit/bench/driver/settings.h"

#include "audit/bench/driver/worker.h"

#include <getopt.h>
#include <jansson.h>
#include <limits.h>
#include <neap/neap.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Noreturn void leave(int status) {
  fflush(stdout);
  _Exit(status);
}

void usage_error(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("neap-bench: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  leave(EXIT_USAGE);
}

void print_help(void) {
  puts("Measures Neap beside Boehm and mimalloc.\n"
       "\n"
       "Usage:\n"
       "  neap-bench [run] [FLAG...] [NAME...]  measure workloads or suites (default: core)\n"
       "  neap-bench once [FLAG...] WORKLOAD    one run in this process, for perf or gdb\n"
       "  neap-bench list [--json] [NAME...]    show the workloads, suites and collectors\n"
       "\n"
       "Flags:\n"
       "  -c, --collectors A,B   default: all that are installed (once: neap)\n"
       "  -r, --runs N           fresh processes for each median (default 5)\n"
       "  -o, --options TEXT     Neap's options, as in NEAP_OPTIONS\n"
       "      --variant TEXT     also measure Neap with these options on top\n"
       "  -t, --threads N        mutator threads that share each workload (default 1)\n"
       "  -p, --pin N            confine each run to N CPUs\n"
       "  -s, --scale X          multiply the workloads' sizes (default 1)\n"
       "      --seed N           of the workloads' random choices (default 1)\n"
       "      --timeout SECONDS  fail a run that takes longer (default 600)\n"
       "      --json             print every run as JSON in place of the tables\n"
       "  -h, --help\n"
       "\n"
       "Examples:\n"
       "  neap-bench speed --pin 1\n"
       "  neap-bench window cache -c neap --variant generational=off\n"
       "  perf record -g neap-bench once trees\n"
       "\n"
       "Exit status: 0, 1 if any run failed, 2 for a bad command line.");
}

int available_cpus(void) {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static int parse_integer(const char *flag, const char *text, int least, int most) {
  char *end;
  long value = strtol(text, &end, 10);
  if (end == text || *end || value < least || value > most)
    usage_error("%s needs a whole number from %d to %d, not '%s'", flag, least, most, text);
  return (int)value;
}

static double parse_scale(const char *text) {
  char *end;
  double value = strtod(text, &end);
  if (*end || !(value >= 0.0001 && value <= 100))
    usage_error("--scale needs a number from 0.0001 to 100, not '%s'", text);
  return value;
}

static const char *parse_options(const char *flag, const char *text) {
  neap_error error;
  neap_heap *trial = neap_heap_create(&(neap_config){.options = text}, &error);
  if (!trial)
    usage_error("%s: %s", flag, error.message);
  neap_heap_destroy(trial);
  json_t *as_json = json_string(text);
  if (!as_json)
    usage_error("%s is not valid UTF-8", flag);
  json_decref(as_json);
  return text;
}

static void parse_collectors(settings *chosen, char *list) {
  char *rest;
  for (char *name = strtok_r(list, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest)) {
    collector_id id = 0;
    while (id < COLLECTOR_COUNT && strcasecmp(collectors[id].name, name) != 0)
      id++;
    if (id == COLLECTOR_COUNT)
      usage_error("unknown collector '%s': see neap-bench list", name);
    if (collectors[id].package && !worker_installed(id))
      usage_error("%s is not available: install %s and build again", name, collectors[id].package);
    chosen->collectors[id] = true;
    chosen->collectors_named = true;
  }
  if (!chosen->collectors_named)
    usage_error("--collectors needs at least one name");
}

enum { FLAG_VARIANT = 256, FLAG_SEED, FLAG_TIMEOUT, FLAG_JSON };

static void apply_flag(settings *chosen, int flag, const char *as_typed) {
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
  case FLAG_JSON:
    chosen->json = true;
    break;
  case 'h':
    print_help();
    leave(EXIT_SUCCESS);
  case ':':
    usage_error("%s needs a value", as_typed);
  default:
    if (optopt > 0 && optopt < FLAG_VARIANT)
      usage_error("unknown flag '-%c': see neap-bench --help", optopt);
    usage_error("unknown flag '%s': see neap-bench --help", as_typed);
  }
}

static void check_name(const char *name) {
  for (const workload *each = workloads; each->name; each++)
    if (workload_matches(each, name))
      return;
  usage_error("unknown workload or suite '%s': see neap-bench list", name);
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
      {"help", no_argument, NULL, 'h'},
      {0},
  };
  settings chosen = {
      .options = "", .runs = 5, .threads = 1, .seed = 1, .timeout_seconds = 600, .scale = 1};
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): only the main thread parses flags */
  for (int flag; (flag = getopt_long(argc, argv, ":c:r:o:t:p:s:h", flags, NULL)) != -1;)
    apply_flag(&chosen, flag, argv[optind - 1]);

  chosen.names = argv + optind;
  chosen.name_count = argc - optind;
  for (int i = 0; i < chosen.name_count; i++)
    check_name(chosen.names[i]);

  if (chosen.collectors[COLLECTOR_VARIANT] && !chosen.variant)
    usage_error("neap-variant needs --variant");
  if (!chosen.collectors_named)
    for (collector_id id = 0; id < COLLECTOR_COUNT; id++)
      chosen.collectors[id] = !collectors[id].package || worker_installed(id);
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
  if (candidate->kind == EXPERIMENT)
    return 1;
  return candidate->threads ? candidate->threads : chosen->threads;
}
