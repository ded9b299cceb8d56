/* What a heap snapshot of `size` objects costs to write, and what its ids cost later collections.
 */
#include "audit/bench/clock.h"
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/stamp.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct record {
  struct record *next;
  uint64_t *text;
} record;

typedef struct {
  uint64_t eden_ns, full_ns;
} costs;

enum { LIST_LENGTH = 64, TEXT_BYTES = 32, YOUNG_OBJECTS = 8192, EDENS = 101, FULLS = 9 };

static gc_type record_type;

static void prepare(void) {
  record_type =
      gc_register("record", sizeof(record), GC_SLOT(record, next) | GC_SLOT(record, text));
}

/* Each collection has fresh garbage to find, and a little that survives. */
static uint64_t median_collection_ns(bench_thread *thread, neap_collection kind, size_t count) {
  histogram durations = {0};
  for (size_t i = 0; i < count; i++) {
    uint64_t **young = gc_alloc_slots(thread->gc, YOUNG_OBJECTS / 16);
    for (size_t j = 0; j < YOUNG_OBJECTS; j++)
      gc_store(thread->gc, &young[j / 16], stamped_new(thread->gc, TEXT_BYTES, j));
    uint64_t start_ns = now_ns();
    neap_collect(thread->gc, kind);
    histogram_add(&durations, now_ns() - start_ns);
    gc_keep(young);
    bench_end_operation(thread);
  }
  return histogram_percentile(&durations, 50);
}

static costs time_collections(bench_thread *thread) {
  uint64_t full_ns = median_collection_ns(thread, NEAP_FULL, FULLS);
  return (costs){median_collection_ns(thread, NEAP_EDEN, EDENS), full_ns};
}

/* So that the peak that follows is the snapshot's own. */
static void reset_peak_rss(void) {
  int file = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
  if (file < 0 || write(file, "5", 1) != 1)
    result_fail("cannot reset the peak RSS through /proc/self/clear_refs");
  close(file);
}

static void write_snapshot(bench_thread *thread, size_t objects) {
  char path[] = "/tmp/neap-bench-XXXXXX";
  int file = mkstemp(path);
  if (file < 0)
    result_fail("cannot create a file in /tmp");
  close(file);

  reset_peak_rss();
  uint64_t start_rss = rss_bytes();
  uint64_t start_ns = now_ns();
  neap_error error;
  bool written = neap_snapshot_write(thread->gc, path, &error);
  result_metric("write_ns", now_ns() - start_ns);
  uint64_t peak = peak_rss_bytes();
  result_metric("extra_per_object_bytes", peak > start_rss ? (peak - start_rss) / objects : 0);
  unlink(path);
  if (!written)
    result_fail("%s", error.message);
}

static void run(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  size_t records = bench_share(thread, thread->request->size / 2);
  size_t list_count = records / LIST_LENGTH + 1;
  record **lists = gc_alloc_slots(gc, list_count);
  for (size_t i = 0; i < records; i++) {
    uint64_t *text = stamped_new(gc, TEXT_BYTES, i);
    record *fresh = gc_alloc(gc, record_type);
    *fresh = (record){lists[i / LIST_LENGTH], text};
    gc_store(gc, &lists[i / LIST_LENGTH], fresh);
  }
  thread->peak_live_bytes = records * (sizeof(record) + TEXT_BYTES) + list_count * sizeof(record *);
  bench_restart(thread);

  costs without = time_collections(thread);
  write_snapshot(thread, 2 * records);
  uint64_t id = neap_snapshot_id(gc, lists[0]);
  costs held = time_collections(thread);
  bench_stop(thread);

  bench_check(id != 0 && neap_snapshot_id(gc, lists[0]) == id, "an object lost its snapshot id");
  for (size_t i = 0; i < list_count; i++, gc_poll(gc))
    for (const record *each = lists[i]; each; each = each->next)
      thread->checksum += each->text[0] + 1;
  bench_check(thread->checksum == records * (records + 1) / 2, "a record was lost");
  result_metric("eden_ns", without.eden_ns);
  result_share("eden_with_ids_ratio", held.eden_ns, without.eden_ns);
  result_metric("full_ns", without.full_ns);
  result_share("full_with_ids_ratio", held.full_ns, without.full_ns);
}

const bench_program snapshot_program = {.name = "snapshot", .prepare = prepare, .run = run};
