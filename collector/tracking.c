#include "collector/tracking.h"

#include "collector/collector.h"
#include "collector/scanning.h"
#include "runtime/heap/objects.h"
#include "runtime/heap/probes.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <string.h>

/* The kernel holds a lock meanwhile that a thread needs to map memory. */
#define LONGEST_CALL (8 * NP_MIB)

enum { LONGEST_GAP = 8 /* blocks */, PAGES_PER_STEP = 16, ENOUGH_ENTRIES = NP_MARKER_ENTRIES / 4 };

static np_pages pages_of(const np_space *space, size_t first_block, size_t end_block) {
  size_t page = np_page_size();
  uintptr_t base = (uintptr_t)space->base;
  return (np_pages){base + first_block * NP_BLOCK_SIZE / page * page,
                    base + np_round_up(end_block * NP_BLOCK_SIZE, page)};
}

void np_tracking_init(np_tracking *tracking, np_space *space, np_mark_queue *queue) {
  tracking->written = np_space_add_table(space, 8);
  queue->has_opaque = np_space_add_table(space, 8);
}

static void open_watch(const np_stopped_world *stopped, void *result) {
  *(int *)result = np_writes_open(&stopped->heap->collector->tracking.watch);
}

bool np_tracking_open(np_cycle *cycle) {
  neap_heap *heap = cycle->heap;
  np_tracking *tracking = &heap->collector->tracking;
  if (tracking->watch.is_open || tracking->is_refused)
    return tracking->watch.is_open;
  /* In a pause, since it takes the lowest free numbers, which a program may have plans for. */
  int result = 0;
  np_cycle_count_pause(
      cycle, np_world_pause(heap, &(np_pause){"start tracking", open_watch, NULL, &result, true}));
  if (result == 0)
    result = np_writes_enrol(&tracking->watch, pages_of(&heap->space, 0, heap->space.block_count));
  if (result == 0) { /* some kernels leave a closed watch's marks on the pages */
    np_writes_unprotect(&tracking->watch, pages_of(&heap->space, 0, NP_GET(heap->high_water)));
    return true;
  }
  np_writes_close(&tracking->watch);
  tracking->is_refused = result != EMFILE && result != ENFILE && result != ENOMEM;
  neap_error error;
  np_fail_system(&error, result, "cannot track writes");
  if (heap->options.log & NP_LOG_GC)
    np_warn(heap, "%s, so marking stops the world", error.message);
  return false;
}

static void note(neap_heap *heap, size_t offset, size_t end) {
  np_tracking *tracking = &heap->collector->tracking;
  for (size_t page = offset / NP_BLOCK_PAGE; page < end / NP_BLOCK_PAGE; page++)
    tracking->written[page / NP_PAGES_PER_BLOCK] |= (uint8_t)np_bit(page % NP_PAGES_PER_BLOCK);
  tracking->written_pages += (end - offset) / NP_BLOCK_PAGE;
  tracking->cursor = 1;
}

/* The head of the block's span, if that is condemned and the marker looks into its cells. */
static const np_block *scanned_head(const np_space *space, size_t index) {
  if (!space->condemned[NP_FULL][index])
    return NULL;
  const np_block *head = &space->blocks[space->blocks[index].head];
  return head->scan_method == NP_SCAN_NOTHING ? NULL : head;
}

/* A block that is not condemned yet has no marked cell. */
static void note_scanned(void *context, np_pages written) {
  neap_heap *heap = context;
  size_t end = written.end - (uintptr_t)heap->space.base;
  for (size_t offset = written.start - (uintptr_t)heap->space.base, stop; offset < end;
       offset = stop) {
    stop = np_min(end, np_block_offset(np_block_of(offset) + 1));
    if (scanned_head(&heap->space, np_block_of(offset)))
      note(heap, offset, stop);
  }
}

/* The block may be changing hands, so this is a guess. Directories and types are never freed. */
static const neap_type *likely_type(const np_space *space, size_t index) {
  const np_directory *directory =
      atomic_load_explicit(&space->blocks[index].directory, memory_order_acquire);
  return directory ? directory->type : NULL;
}

/* The end of the blocks from `first` on that are to be protected in one call. Each call interrupts
 * the program's threads, so it spans a few blocks with no slots, but no free ones: those would all
 * be written. */
static size_t end_of_stretch(const np_space *space, size_t first, size_t end) {
  size_t stop = first;
  end = np_min(end, np_round_up(first + 1, LONGEST_CALL / NP_BLOCK_SIZE));
  for (size_t index = first; index < end && index <= stop + (stop > first ? LONGEST_GAP : 0);
       index++) {
    const neap_type *type = likely_type(space, index);
    if (!type)
      break;
    stop = np_type_is_traced(type) ? index + 1 : stop;
  }
  return stop;
}

void np_tracking_protect(neap_heap *heap) {
  np_tracking *tracking = &heap->collector->tracking;
  const np_space *space = &heap->space;
  tracking->written_pages = tracking->protected_pages = 0;
  for (size_t first = 1, stop, end = NP_GET(heap->high_water); first < end;
       first = np_max(stop, first + 1)) {
    stop = end_of_stretch(space, first, end);
    if (stop == first)
      continue;
    np_step(NP_STEP_PROTECT);
    np_share_processor(heap);
    if (!np_writes_find(&tracking->watch, pages_of(space, first, stop), true, note_scanned, heap)) {
      np_writes_close(&tracking->watch);
      return;
    }
    tracking->protected_pages += (stop - first) * NP_PAGES_PER_BLOCK;
  }
}

void np_tracking_survey(const np_stopped_world *stopped) {
  neap_heap *heap = stopped->heap;
  np_tracking *tracking = &heap->collector->tracking;
  np_pages used = pages_of(&heap->space, 0, NP_GET(heap->high_water));
  if (tracking->watch.is_open && np_writes_find(&tracking->watch, used, false, note_scanned, heap))
    return;
  np_writes_close(&tracking->watch);
  note_scanned(heap, used);
}

static uint64_t marked_cells(const np_space *space, np_block_index head, size_t word) {
  size_t at = np_bitmap_of(head) + word;
  return space->allocated[at] & ~NP_GET(space->white[NP_FULL][at]);
}

/* A cell that is marked after this has looked at it is scanned after that, too. */
static void rescan_page(np_marker *marker, const np_block *block, size_t page) {
  const np_space *space = &marker->queue->heap->space;
  size_t origin = np_block_offset(block->head);
  size_t cell_size = block->cell_size;
  size_t end = np_min(np_cell_at(block, page + NP_BLOCK_PAGE - 1 - origin) + 1, block->cell_count);
  for (size_t cell = np_cell_at(block, page - origin); cell < end; cell = (cell | 63) + 1) {
    uint64_t cells = marked_cells(space, block->head, cell / 64) >> cell % 64;
    for (cells &= np_low_bits(end - cell); cells; cells &= cells - 1) {
      size_t start = origin + (cell + np_lowest_bit(cells)) * cell_size;
      if (block->scan_method != NP_SCAN_LAYOUT)
        np_marker_push(marker, np_entry_of(start, NP_ENTRY_CELL));
      else
        np_marker_scan(marker, block, (void *)(space->base + start), np_excess(page, start) / 8,
                       np_min(page + NP_BLOCK_PAGE - start, cell_size) / 8);
    }
  }
}

bool np_tracking_rescan(np_marker *marker) {
  neap_heap *heap = marker->queue->heap;
  np_tracking *tracking = &heap->collector->tracking;
  np_block_index end = NP_GET(heap->high_water);
  size_t pages = 0;
  while (tracking->cursor != 0 && pages < PAGES_PER_STEP && marker->depth < ENOUGH_ENTRIES) {
    uint8_t *written = &tracking->written[tracking->cursor];
    const np_block *head = *written ? scanned_head(&heap->space, tracking->cursor) : NULL;
    if (!head) {
      *written = 0;
      tracking->cursor = tracking->cursor + 1 < end ? tracking->cursor + 1 : 0;
      continue;
    }
    size_t page = np_lowest_bit(*written);
    *written &= (uint8_t)(*written - 1);
    pages++;
    if (page != 1 || !np_fault(NP_FAULT_SKIPPED_PAGE))
      rescan_page(marker, head, np_block_offset(tracking->cursor) + page * NP_BLOCK_PAGE);
  }
  return pages > 0;
}

void np_tracking_visit_opaque(const np_stopped_world *stopped, neap_visitor *visitor) {
  const neap_heap *heap = stopped->heap;
  const np_space *space = &heap->space;
  const uint8_t *has_opaque = heap->collector->queues[NP_FULL].has_opaque;
  np_block_index end = NP_GET(heap->high_water);
  for (np_block_index index = 0; (index = np_next_block_with(has_opaque, true, index + 1, end));)
    for (uint32_t word = 0; word < np_bitmap_words(&space->blocks[index]); word++)
      for (uint64_t cells = marked_cells(space, index, word); cells; cells &= cells - 1) {
        np_cell cell = {index, word * 64 + np_lowest_bit(cells)};
        np_visit_opaque(np_block_type(&space->blocks[index]),
                        space->base + np_cell_offset(space, cell), visitor);
        np_count_pause_work(stopped, 1);
      }
}

void np_tracking_end(neap_heap *heap) {
  const np_write_watch *watch = &heap->collector->tracking.watch;
  size_t end = NP_GET(heap->high_water);
  memset(heap->collector->queues[NP_FULL].has_opaque, 0, end);
  for (size_t first = 0, stop; watch->is_open && first < end; first = stop) {
    stop = np_min(first + LONGEST_CALL / NP_BLOCK_SIZE, end);
    np_share_processor(heap);
    np_writes_unprotect(watch, pages_of(&heap->space, first, stop));
  }
}
