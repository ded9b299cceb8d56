/* Heap snapshots and the census. Each looks at the heap between two cycles, after a full one. */
#include "audit/snapshots/census.h"
#include "audit/snapshots/heapsnapshot.h"
#include "audit/snapshots/ids.h"
#include "collector/schedule.h"
#include "runtime/os/file.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static bool may_wait(const neap_mutator *mutator, const char *function, neap_error *error) {
  return mutator->defer_depth == 0 ||
         np_fail(error, EDEADLK, "%s was called inside a deferral (rule 4)", function);
}

typedef struct {
  neap_heap *heap;
  neap_census_entry *entries;
  size_t count;
} census;

static void *count_blocked(void *context) {
  census *taken = context;
  np_take_turn(taken->heap);
  taken->entries = np_census_take(taken->heap, &taken->count);
  np_end_turn(taken->heap);
  return NULL;
}

typedef void census_report(const neap_census_entry *, void *data);

static bool take_census(neap_mutator *mutator, census_report *report, void *data,
                        neap_error *error) {
  if (!may_wait(mutator, "neap_census", error))
    return false;
  if (!report)
    return np_fail(error, EINVAL, "neap_census needs a function to report to, not NULL");
  census taken = {.heap = mutator->heap};
  np_collect(mutator, np_plan_for(NP_FULL, NP_GIVE_SURPLUS, "census"));
  np_world_blocking(mutator, count_blocked, &taken);
  if (!taken.entries)
    return np_fail(error, ENOMEM, "no memory for the census");
  for (size_t i = 0; i < taken.count; i++)
    report(&taken.entries[i], data);
  free(taken.entries);
  return true;
}

static void *census_body(const np_call *call) {
  return (void *)(uintptr_t)take_census(np_begin_call(call, "neap_census"),
                                        (census_report *)call->words[0], (void *)call->words[1],
                                        (neap_error *)call->words[2]);
}

bool neap_census(neap_mutator *mutator, census_report *report, void *data, neap_error *error) {
  return np_capture(mutator, (uintptr_t)report, (uintptr_t)data, (uintptr_t)error, 0, census_body);
}

typedef struct {
  neap_heap *heap;
  const char *path;
  int result;
} snapshot;

/* Objects get their ids only once the file that shows them is in place. */
static int write_with_turn(neap_heap *heap, np_draft *draft) {
  np_id_table table;
  np_graph graph = {.heap = heap, .roll = &table.roll, .scratch = draft->scratch};
  int result = np_id_table_build(&table, heap, NP_MOST_GRAPH_OBJECTS);
  if (result == 0)
    result = np_graph_record(&graph);
  if (result == 0)
    result = np_heapsnapshot_write(&graph, table.ids, draft->file);
  np_graph_free(&graph);
  if (result == 0)
    result = np_draft_publish(draft);
  if (result == 0)
    np_ids_exchange(heap, &table);
  np_id_table_free(&table);
  return result;
}

/* The draft is off the stack, which may be a coroutine's small one. It is open only during the
 * turn, so that no forked child inherits it. */
static void *write_blocked(void *context) {
  snapshot *wanted = context;
  np_take_turn(wanted->heap);
  np_draft *draft = malloc(sizeof *draft);
  wanted->result = draft ? np_draft_open(draft, wanted->path) : ENOMEM;
  if (wanted->result == 0)
    wanted->result = write_with_turn(wanted->heap, draft);
  if (draft)
    np_draft_close(draft);
  free(draft);
  np_end_turn(wanted->heap);
  return NULL;
}

static bool explain(const snapshot *failed, neap_error *error) {
  char what[160];
  (void)snprintf(what, sizeof what, "cannot write the snapshot \"%.110s\"", failed->path);
  if (failed->result == ENOTSUP)
    return np_fail(error, ENOTSUP, "%s: it must be a regular file", what);
  if (failed->result == EOVERFLOW)
    return np_fail(error, EOVERFLOW, "%s: the format cannot hold so many objects", what);
  return np_fail_system(error, failed->result, what);
}

static bool write_snapshot(neap_mutator *mutator, const char *path, neap_error *error) {
  if (!may_wait(mutator, "neap_snapshot_write", error))
    return false;
  if (!path)
    return np_fail(error, EINVAL, "neap_snapshot_write needs a path, not NULL");
  snapshot wanted = {.heap = mutator->heap, .path = path};
  np_collect(mutator, np_plan_for(NP_FULL, NP_GIVE_SURPLUS, "snapshot"));
  np_world_blocking(mutator, write_blocked, &wanted);
  return wanted.result == 0 || explain(&wanted, error);
}

static void *snapshot_body(const np_call *call) {
  return (void *)(uintptr_t)write_snapshot(np_begin_call(call, "neap_snapshot_write"),
                                           (const char *)call->words[0],
                                           (neap_error *)call->words[1]);
}

bool neap_snapshot_write(neap_mutator *mutator, const char *path, neap_error *error) {
  return np_capture(mutator, (uintptr_t)path, (uintptr_t)error, 0, 0, snapshot_body);
}

uint64_t neap_snapshot_id(neap_mutator *mutator, const void *object) {
  np_require_running(mutator, "neap_snapshot_id");
  return np_ids_find(mutator->heap, (uintptr_t)object);
}

void neap_snapshot_forget_ids(neap_mutator *mutator) {
  np_require_running(mutator, "neap_snapshot_forget_ids");
  np_id_table table = {0};
  np_ids_exchange(mutator->heap, &table);
  np_id_table_free(&table);
}
