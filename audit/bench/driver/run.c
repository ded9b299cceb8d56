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

  if (chosen.output.html)
    check_writable(chosen.output.html);
  if (chosen.output.svg)
    check_writable(chosen.output.svg);

  json_t *document = results_measure(&chosen);
  output_results(document, chosen.output);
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
    fatal("once takes exactly one workload: see neap-bench list");

  if (chosen.output.html || chosen.output.svg)
    fatal("once draws no charts: use neap-bench run --runs 1");

  collector_id id = chosen.variant ? COLLECTOR_VARIANT : COLLECTOR_NEAP;
  size_t named = 0;
  for (collector_id each = 0; chosen.collectors_named && each < COLLECTOR_COUNT; each++)
    if (chosen.collectors[each] && named++ == 0)
      id = each;
  if (named > 1)
    fatal("once takes one collector");
  if (!settings_pair(&chosen, work, id))
    fatal("%s does not run on %s", work->name, collectors[id].name);
  worker_become(&chosen, work, id);
  return EXIT_FAILURE;
}
