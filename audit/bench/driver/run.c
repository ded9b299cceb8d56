#include "audit/bench/driver/commands.h"
#include "audit/bench/driver/results.h"
#include "audit/bench/driver/worker.h"

#include <stdlib.h>

int command_run(int argc, char **argv) {
  settings chosen = settings_parse(argc, argv);
  for (collector_id id = 0; id < COLLECTOR_COUNT; id++)
    if (collectors[id].package && !chosen.collectors_named && !chosen.collectors[id])
      fprintf(stderr, "neap-bench: leaving out %s, which needs %s at build time\n",
              collectors[id].name, collectors[id].package);

  json_t *document = results_measure(&chosen);
  if (chosen.json) {
    json_dumpf(document, stdout, JSON_COMPACT | JSON_REAL_PRECISION(6));
    putchar('\n');
  } else {
    results_print_tables(document);
  }
  bool failed = number_at(document, "failed_runs") > 0;
  json_decref(document);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_once(int argc, char **argv) {
  settings chosen = settings_parse(argc, argv);
  const workload *work = NULL;
  size_t selected = 0;
  for (const workload *each = workloads; each->name; each++)
    if (settings_select(&chosen, each) && selected++ == 0)
      work = each;
  if (selected != 1)
    usage_error("once takes exactly one workload: see neap-bench list");

  collector_id id = chosen.variant ? COLLECTOR_VARIANT : COLLECTOR_NEAP;
  size_t named = 0;
  for (collector_id each = 0; chosen.collectors_named && each < COLLECTOR_COUNT; each++)
    if (chosen.collectors[each] && named++ == 0)
      id = each;
  if (named > 1)
    usage_error("once takes one collector");
  if (!settings_pair(&chosen, work, id))
    usage_error("%s does not run on %s", work->name, collectors[id].name);
  worker_become(&chosen, work, id);
  return EXIT_FAILURE;
}
