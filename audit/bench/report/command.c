/* neap-bench report: shows a trace, or the results that a run saved with --json. */
#include "audit/bench/driver/commands.h"
#include "audit/bench/driver/flags.h"
#include "audit/bench/driver/results.h"
#include "audit/bench/driver/units.h"
#include "audit/bench/report/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static output_choice parse_flags(int argc, char **argv) {
  enum { FLAG_JSON = 256, FLAG_HTML, FLAG_SVG };
  static const struct option flags[] = {{"json", no_argument, NULL, FLAG_JSON},
                                        {"html", required_argument, NULL, FLAG_HTML},
                                        {"svg", required_argument, NULL, FLAG_SVG},
                                        {"help", no_argument, NULL, 'h'},
                                        {0}};
  output_choice choice = {0};
  for (int flag; (flag = next_flag(argc, argv, ":h", flags)) != -1;)
    if (flag == FLAG_JSON)
      choice.json = true;
    else
      *(flag == FLAG_HTML ? &choice.html : &choice.svg) = optarg;
  if (argc - optind != 1)
    fatal("report takes one file: neap-bench report TRACE [--html PAGE]");
  return choice;
}

static void protect_input(const char *input, const char *output) {
  struct stat from;
  struct stat to;
  if (output && stat(input, &from) == 0 && stat(output, &to) == 0 && from.st_dev == to.st_dev &&
      from.st_ino == to.st_ino)
    fatal("%s is the file to read: choose another to write", output);
}

static void report_trace(trace read, output_choice choice) {
  output_trace(&read, choice);
  trace_free(&read);
}

static void report_object(const char *path, const char *text, size_t length, output_choice choice) {
  json_error_t error;
  json_t *document = json_loadb(text, length, JSON_ALLOW_NUL, &error);
  if (!document)
    fatal("%s is not a trace: line %d: %s", path, error.line, show_name(error.text).text);
  if (json_is_array(json_object_get(document, "traceEvents"))) {
    report_trace(trace_from_events(path, json_object_get(document, "traceEvents")), choice);
  } else if (json_object_get(document, "machine") && json_object_get(document, "results")) {
    results_restore(document, path);
    output_results(document, choice);
  } else {
    fatal("%s is not a trace, nor the output of neap-bench --json", path);
  }
  json_decref(document);
}

int command_report(int argc, char **argv) {
  output_choice choice = parse_flags(argc, argv);
  const char *path = argv[optind];
  protect_input(path, choice.html);
  protect_input(path, choice.svg);
  size_t length;
  char *text = read_file(path, &length);
  char first = text[strspn(text, " \t\r\n")];
  if (first == '[')
    report_trace(trace_from_text(path, text, length), choice);
  else if (first == '{')
    report_object(path, text, length, choice);
  else
    fatal("%s is not a trace: %s", path, length ? "it is not JSON in UTF-8" : "it is empty");
  free(text);
  return EXIT_SUCCESS;
}
