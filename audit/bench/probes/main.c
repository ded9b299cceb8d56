/* The ratchet's worker. Given {"probe": NAME, "options": TEXT}, it runs that probe and prints its
 * counters. Given {}, it lists the probes and the counters. */
#include "audit/bench/probes/probes.h"
#include "audit/bench/worker/result.h"
#include "runtime/heap/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static json_t *counters_of(const probe *subject, const neap_stats *stats,
                           const np_counters *inner) {
  const struct {
    const char *name;
    uint64_t value;
    const char *only_probe;
  } counters[] = {
      {"eden_collections", stats->eden_collections, NULL},
      {"full_collections", stats->full_collections, NULL},
      {"promoted_bytes", stats->promoted_bytes, NULL},
      {"live_bytes", stats->live_bytes, NULL},
      {"retained_bytes", stats->retained_bytes, NULL},
      {"committed_bytes", stats->committed_bytes, NULL},
      {"retired_blocks", stats->retired_blocks, NULL},
      {"released_bytes", stats->released_bytes, NULL},
      {"scanned_bytes", NP_GET(inner->marking_cost), NULL},
      {"falsely_kept_bytes", probes_falsely_kept_bytes(), "queue"},
      {"eden_id_words", NP_GET(inner->id_words_visited[NP_EDEN]), "snapshot"},
      {"full_id_words", NP_GET(inner->id_words_visited[NP_FULL]), "snapshot"},
  };
  json_t *object = json_object();
  for (size_t i = 0; i < sizeof counters / sizeof counters[0]; i++)
    if (!counters[i].only_probe || strcmp(counters[i].only_probe, subject->name) == 0)
      json_object_set_new(object, counters[i].name, json_integer((json_int_t)counters[i].value));
  return object;
}

/* {probe: {counter: 0}} */
static json_t *list_cells(void) {
  json_t *cells = json_object();
  for (const probe *each = probes; each->name; each++)
    json_object_set_new(cells, each->name, counters_of(each, &(neap_stats){0}, &(np_counters){0}));
  return cells;
}

static json_t *measure(const char *name, const char *extra_options) {
  const probe *chosen = probes;
  while (chosen->name && strcmp(chosen->name, name) != 0)
    chosen++;
  if (!chosen->name)
    result_fail("there is no probe called %s", name);

  /* A variable left in the shell must not end up in a baseline. */
  unsetenv("NEAP_OPTIONS"); /* NOLINT(concurrency-mt-unsafe): there is one thread */
  json_t *options = json_sprintf("concurrent=off,%s,%s", chosen->options, extra_options);
  neap_error error;
  neap_heap *heap = neap_heap_create(
      &(neap_config){.options = json_string_value(options), .precise_stacks = !chosen->scans_stack},
      &error);
  if (!heap)
    result_fail("%s", error.message);
  neap_mutator *mutator = allocated(neap_attach(heap));
  probes_prepare(heap, mutator);
  chosen->run(mutator);
  neap_stats stats;
  neap_stats_read(heap, &stats);
  json_t *counters = counters_of(chosen, &stats, &heap->counters);
  neap_detach(mutator);
  neap_heap_destroy(heap);
  json_decref(options);
  return counters;
}

int main(int argc, char **argv) {
  const char *name = NULL;
  const char *options = "";
  json_t *request = argc == 2 ? json_loads(argv[1], 0, NULL) : NULL;
  if (json_unpack(request, "{s?s s?s}", "probe", &name, "options", &options) != 0)
    result_fail("this program is started by neap-bench ratchet");
  json_t *answer = name ? measure(name, options) : list_cells();
  int status = json_dumpf(answer, stdout, 0);
  json_decref(answer);
  json_decref(request);
  return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
