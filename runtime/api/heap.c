/* Creating and destroying a heap, and registering its types. */
#include "audit/snapshots/ids.h"
#include "audit/tracing/log.h"
#include "audit/tracing/trace.h"
#include "audit/verifier/verifier.h"
#include "collector/collector.h"
#include "collector/schedule.h"
#include "runtime/api/process.h"
#include "runtime/os/limits.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"
#include "runtime/os/sanitizer.h"
#include "sweeper/reclaimer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Address space beyond the limit. Objects do not move, so holes and released pages can spread the
 * pages that count against the limit over many times as much. A limit that is all of the machine's
 * memory gets less, so that a process can have many such heaps. */
#define MOST_SPARE_SPACE (64 * NP_GIB)
#define MOST_SPARE_BY_DEFAULT (16 * NP_GIB)

/* A process has 128 TiB, and 65,530 mappings. The more heaps it has, the less of each they get. */
#define SPACE_FOR_SPARE (1024 * NP_GIB)
#define SPACE_FOR_WHOLE_LIMITS (80 * SPACE_FOR_SPARE)
#define SPACE_UNDER_TSAN (512 * NP_GIB) /* it leaves the program 1.5 TiB */
#define SPACE_WHEN_SCARCE (2 * NP_GIB)
enum { SPARE_PER_LIMIT = 15, HEAPS_WITH_CLOSED_TABLES = 128 };

/* Copies a caller's struct, which may be older or newer than ours, into a zeroed one. */
static bool copy_struct(void *to, size_t known, const void *from, size_t size, const char *name,
                        neap_error *error) {
  memcpy(to, from, np_min(known, size));
  for (size_t i = known; i < size; i++)
    if (((const char *)from)[i] != 0)
      return np_fail(error, ENOTSUP, "%s sets a field that this version of Neap lacks", name);
  return true;
}

static bool read_options(np_options *options, const neap_config *config, const char *defaults,
                         neap_error *error) {
  *options = np_options_default();
  if (!np_options_parse(options, defaults, "the defaults", error) ||
      !np_options_parse(options, config->options, "the config", error) ||
      !np_options_parse(options, secure_getenv("NEAP_OPTIONS"), "NEAP_OPTIONS", error))
    return false;
  if (config->tag_value & ~config->tag_mask)
    return np_fail(error, EINVAL, "tag_value has bits outside tag_mask, so no word would match");
  if (config->no_barriers)
    options->generational = false;
  options->track_writes &= config->no_barriers && options->concurrent;
  return true;
}

/* For a heap with no limit of its own. A container's may be raised later, so that does not count.
 */
static uint64_t default_space(void) {
  uint64_t limit = np_physical_memory();
  uint64_t reserved = np_space_total();
  bool has_tsan = np_tsan_present();
  if (reserved >= (has_tsan ? SPACE_UNDER_TSAN : SPACE_FOR_WHOLE_LIMITS))
    return np_min(limit, SPACE_WHEN_SCARCE / (has_tsan ? 4 : 1));
  return limit +
         (reserved < SPACE_FOR_SPARE ? np_min(SPARE_PER_LIMIT * limit, MOST_SPARE_BY_DEFAULT) : 0) +
         NP_BLOCK_SIZE;
}

static bool reserve(neap_heap *heap, const neap_config *config, size_t heap_count,
                    neap_error *error) {
  uint64_t limit = heap->options.heap_limit;
  uint64_t wanted =
      np_min(limit ? limit + np_min(SPARE_PER_LIMIT * limit, MOST_SPARE_SPACE) : default_space(),
             np_address_space_limit() / (heap->options.verify ? 8 : 2));
  size_t extra_bits = (heap->options.verify ? (size_t)NP_VERIFIER_BITS : 0) +
                      (heap->options.track_writes ? (size_t)NP_TRACKING_BITS : 0);
  if (!np_space_reserve(&heap->space, wanted, extra_bits, config, error))
    return false;
  if (heap_count > HEAPS_WITH_CLOSED_TABLES && np_data_limit() == NP_UNLIMITED)
    np_space_open_tables(&heap->space);
  np_allowance_init(heap);
  return true;
}

static bool start_observers(neap_heap *heap, neap_error *error) {
  const np_options *options = &heap->options;
  return np_ids_create(heap, error) && (!options->verify || np_verifier_create(heap, error)) &&
         (!(options->log & NP_LOG_GC) || np_gc_log_start(heap, error)) &&
         (!options->trace[0] || np_trace_open(heap, error));
}

/* Also undoes a creation that failed part of the way. */
static void dismantle(neap_heap *heap) {
  np_collector_stop(heap);
  np_reclaimer_destroy(heap);
  np_collector_free(heap);
  np_trace_close(heap);
  np_ids_destroy(heap);
  np_verifier_destroy(heap);
  np_observers_free(&heap->observers);
  np_roots_free(&heap->roots);
  np_handles_free(&heap->handles);
  np_types_free(&heap->types);
  np_asan_unpoison(heap->space.base, np_block_offset(NP_GET(heap->high_water)));
  np_space_unmap(&heap->space);
  free((void *)heap->counters.pause_histogram);
  free(heap);
  np_process_forget_heap();
}

neap_heap *neap_heap_create_with_defaults(const neap_config *config, size_t size,
                                          const char *defaults, neap_error *error) {
  neap_config known = {0};
  np_options options;
  if ((config && !copy_struct(&known, sizeof known, config, size, "neap_config", error)) ||
      !read_options(&options, &known, defaults, error))
    return NULL;
  neap_heap *heap = aligned_alloc(_Alignof(neap_heap), sizeof *heap);
  if (!heap) {
    np_fail(error, ENOMEM, "no memory for the heap");
    return NULL;
  }
  size_t heap_count = np_process_expect_heap(error);
  if (heap_count == 0) {
    free(heap);
    return NULL;
  }
  memset(heap, 0, sizeof *heap);
  heap->options = options;
  heap->precise_stacks = known.precise_stacks;
  heap->no_barriers = known.no_barriers;
  heap->poisons = np_asan_present();
  heap->annotates = np_tsan_present();
  heap->epoch = NP_FIRST_EPOCH;
  np_processors_init(&heap->processors);
  np_world_init(&heap->world);
  np_types_init(&heap->types);
  np_handles_init(&heap->handles);
  np_roots_init(&heap->roots);
  np_observers_init(&heap->observers);
  np_mutex_init(&heap->warnings.lock);
  if (reserve(heap, &known, heap_count, error) && start_observers(heap, error) &&
      np_reclaimer_create(heap, np_request_tidying, error) && np_collector_create(heap, error)) {
    np_process_add_heap(heap);
    return heap;
  }
  dismantle(heap);
  return NULL;
}

neap_heap *neap_heap_create_sized(const neap_config *config, size_t size, neap_error *error) {
  return neap_heap_create_with_defaults(config, size, NULL, error);
}

void neap_heap_destroy(neap_heap *heap) {
  if (!heap)
    return;
  np_lock_world(&heap->world);
  const neap_mutator *attached = np_roster_any_attached(&heap->world.roster);
  NP_REQUIRE(!attached || !np_is_left(attached),
             "neap_heap_destroy was called while a mutator is only left: neap_detach it first");
  NP_REQUIRE(!attached,
             "neap_heap_destroy was called while thread %d is attached: detach every thread first",
             attached->thread_id);
  np_unlock_world(&heap->world);
  np_process_remove_heap(heap);
  dismantle(heap);
}

const neap_type *neap_type_register_sized(neap_heap *heap, const neap_type_info *info, size_t size,
                                          neap_error *error) {
  neap_type_info known = {0};
  if (!info) {
    np_fail(error, EINVAL, "neap_type_register needs a neap_type_info, not NULL");
    return NULL;
  }
  if (!copy_struct(&known, sizeof known, info, size, "neap_type_info", error) ||
      !np_type_check(heap, &known, error) ||
      (known.destroy && !np_reclaimer_expect_destructors(heap, error)))
    return NULL;
  return np_type_add(heap, &known, NP_ORDINARY, error);
}
