#include "audit/bench/driver/flags.h"

#include "audit/bench/driver/io.h"

#include <neap/neap.h>
#include <stdlib.h>

void print_help(void) {
  puts(
      "Measures Neap beside Boehm and mimalloc, and reports on traces and heap snapshots.\n"
      "\n"
      "Usage:\n"
      "  neap-bench [run] [FLAG...] [NAME...]  measure workloads or suites (default: core)\n"
      "  neap-bench once [FLAG...] WORKLOAD    one run in this process, for perf or gdb\n"
      "  neap-bench list [--json] [NAME...]    show the workloads, suites and collectors\n"
      "  neap-bench report [FLAG...] FILE      show a trace, or a run saved with --json\n"
      "  neap-bench retainers [FLAG...] SNAPSHOT [TYPE]\n"
      "                                        show the shortest paths from the roots to a type's\n"
      "                                        objects; with no type, list the types\n"
      "  neap-bench ratchet [FLAG...] [PROBE[.COUNTER]...]\n"
      "                                        compare reproducible counters with a baseline\n"
      "\n"
      "Flags of run and once:\n"
      "  -c, --collectors A,B   default: all that are installed (once: neap)\n"
      "  -r, --runs N           fresh processes for each median (default 5)\n"
      "  -o, --options TEXT     Neap's options, as in NEAP_OPTIONS (ratchet too)\n"
      "      --variant TEXT     also measure Neap with these options on top\n"
      "  -t, --threads N        mutator threads that share each workload (default 1)\n"
      "  -p, --pin N            confine each run to N CPUs\n"
      "  -s, --scale X          multiply the workloads' sizes (default 1)\n"
      "      --seed N           of the workloads' random choices (default 1)\n"
      "      --timeout SECONDS  fail a run that takes longer (default 600; ratchet too)\n"
      "\n"
      "Flags of run and report:\n"
      "      --json             print JSON in place of the tables (ratchet too)\n"
      "      --html PAGE        also write a page with charts of latency, memory, utilisation\n"
      "      --svg IMAGE        also write the charts of latency as one image\n"
      "\n"
      "Flags of retainers:\n"
      "      --top N            groups of like paths to show, biggest first (default 10)\n"
      "      --steps N          steps to show of each path (default 20)\n"
      "      --json             print JSON in place of the text\n"
      "\n"
      "Flags of ratchet:\n"
      "      --baseline FILE    default: audit/bench/ratchet/baseline.json\n"
      "      --repin            write what was measured to the baseline\n"
      "\n"
      "Examples:\n"
      "  neap-bench speed --pin 1\n"
      "  neap-bench window cache -c neap --variant generational=off\n"
      "  perf record -g neap-bench once trees\n"
      "  NEAP_OPTIONS=trace=gc.json ./your-program; neap-bench report gc.json --html gc.html\n"
      "  neap-bench retainers app.heapsnapshot Session\n"
      "\n"
      "Exit status: 0; 1 if a run or the ratchet failed; 2 for a bad command line or file.");
}

int next_flag(int argc, char **argv, const char *letters, const struct option *flags) {
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): only the main thread parses flags */
  int flag = getopt_long(argc, argv, letters, flags, NULL);
  if (flag == 'h') {
    print_help();
    leave(EXIT_SUCCESS);
  }
  if (flag == ':')
    fatal("%s needs a value", argv[optind - 1]);
  if (flag == '?' && optopt > 0 && optopt < 256)
    fatal("unknown flag '-%c': see neap-bench --help", optopt);
  if (flag == '?')
    fatal("unknown flag '%s': see neap-bench --help", argv[optind - 1]);
  return flag;
}

int parse_integer(const char *flag, const char *text, int least, int most) {
  char *end;
  long value = strtol(text, &end, 10);
  if (end == text || *end || value < least || value > most)
    fatal("%s needs a whole number from %d to %d, not '%s'", flag, least, most, text);
  return (int)value;
}

const char *parse_options(const char *flag, const char *text) {
  neap_error error;
  neap_heap *trial = neap_heap_create(&(neap_config){.options = text}, &error);
  if (!trial)
    fatal("%s: %s", flag, error.message);
  neap_heap_destroy(trial);
  json_t *as_json = json_string(text);
  if (!as_json)
    fatal("%s is not valid UTF-8", flag);
  json_decref(as_json);
  return text;
}
