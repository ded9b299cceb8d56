#include "audit/bench/driver/commands.h"
#include "audit/bench/driver/results.h"
#include "audit/bench/driver/worker.h"

#include <stdlib.h>

static bool is_listed(const settings *chosen, const workload *work) {
  return chosen->name_count == 0 || settings_select(chosen, work);
}

static json_t *workload_json(const workload *work) {
  json_t *in_suites = json_array();
  for (const suite *each = suites; each->name; each++)
    if (workload_matches(work, each->name))
      json_array_append_new(in_suites, json_string(each->name));
  json_t *runs_on = json_array();
  for (collector_id id = 0; id < COLLECTOR_COUNT; id++)
    if (id != COLLECTOR_VARIANT && workload_runs_on(work, id, false) && worker_installed(id))
      json_array_append_new(runs_on, json_string(collectors[id].name));
  return json_pack("{ss ss so so}", "name", work->name, "description", work->description, "suites",
                   in_suites, "collectors", runs_on);
}

static void list_json(const settings *chosen) {
  json_t *list = json_array();
  for (const workload *work = workloads; work->name; work++)
    if (is_listed(chosen, work))
      json_array_append_new(list, workload_json(work));
  json_t *document = json_pack("{si so}", "version", RESULTS_VERSION, "workloads", list);
  print_json(document, JSON_INDENT(2));
  json_decref(document);
}

static void print_text(const settings *chosen) {
  puts("Workloads (* also on the peers)");
  for (const workload *work = workloads; work->name; work++)
    if (is_listed(chosen, work))
      printf("  %-22s %c %s\n", work->name,
             workload_runs_on(work, COLLECTOR_BOEHM, false) ? '*' : ' ', work->description);
  if (chosen->name_count > 0)
    return;
  puts("\nSuites");
  for (const suite *each = suites; each->name; each++)
    printf("  %-12s%s\n", each->name, each->members);
  printf("  %-12s every workload\n\nCollectors\n", "all");
  for (collector_id id = 0; id < COLLECTOR_COUNT; id++)
    printf("  %-14s %s%s\n", collectors[id].name, collectors[id].description,
           worker_installed(id) ? "" : " (not installed)");
}

int command_list(int argc, char **argv) {
  settings chosen = settings_parse(argc, argv);
  if (chosen.output.json)
    list_json(&chosen);
  else
    print_text(&chosen);
  return EXIT_SUCCESS;
}
