#include "collector/ranges.h"

#include "runtime/heap/heap.h"
#include "runtime/os/memory.h"

enum { BUFFER_WORDS = 2048 };

static void visit_pages(void *visitor, np_pages pages) {
  neap_visit(visitor, (const void *)pages.start, (pages.end - pages.start) / 8);
}

static np_root_range *find_or_add(np_root_ranges *known, np_pages pages) {
  for (np_root_range *range = known->ranges; range < known->ranges + known->count; range++)
    if (range->pages.start == pages.start && range->pages.end == pages.end)
      return range;
  if (known->count == NP_MOST_RANGES)
    return NULL;
  known->ranges[known->count] = (np_root_range){.pages = pages};
  return &known->ranges[known->count++];
}

void np_ranges_visit(np_root_ranges *known, const np_write_watch *watch, neap_visitor *visitor,
                     const uint64_t *words, size_t count, bool is_last) {
  uintptr_t start = (uintptr_t)words;
  uintptr_t end = start + 8 * count;
  np_pages whole = {np_round_up(start, np_page_size()), end - end % np_page_size()};
  bool can_track = watch->is_open && known->ranges && start % 8 == 0 && whole.start < whole.end &&
                   start - visitor->decoder->base >= np_extent(visitor->decoder);
  const np_root_range *range = can_track ? find_or_add(known, whole) : NULL;
  if (!range || range->is_refused) {
    neap_visit(visitor, words, count);
    return;
  }
  visit_pages(visitor, (np_pages){start, whole.start});
  visit_pages(visitor, (np_pages){whole.end, end});
  if (is_last && !(range->is_current && np_writes_find(watch, whole, false, visit_pages, visitor)))
    visit_pages(visitor, whole);
}

typedef struct {
  np_copier copier;
  bool failed;
} reader;

static void read_pages(void *context, np_pages pages) {
  reader *job = context;
  uint64_t buffer[BUFFER_WORDS];
  for (size_t bytes; pages.start < pages.end && !job->failed; pages.start += bytes) {
    bytes = np_min(pages.end - pages.start, sizeof buffer);
    np_share_processor(job->copier.queue->heap);
    job->failed = !np_read_if_mapped(buffer, pages.start, bytes);
    if (!job->failed)
      neap_visit(&job->copier.visitor, buffer, bytes / 8);
  }
}

static void ignore_pages(void *context, np_pages pages) {
  (void)context;
  (void)pages;
}

static bool protect_and_read(const np_root_range *range, const np_write_watch *watch, reader *job) {
  if (!np_writes_find(watch, range->pages, true, range->is_current ? read_pages : ignore_pages,
                      job))
    return false;
  if (!range->is_current)
    read_pages(job, range->pages);
  return !job->failed;
}

static void refresh(np_root_ranges *known, np_root_range *range, const np_write_watch *watch,
                    reader *job) {
  if (!range->is_enrolled && !range->is_refused)
    range->is_enrolled = np_writes_enrol(watch, range->pages) == 0;
  range->is_refused |= !range->is_enrolled;
  if (range->is_refused)
    return;
  range->is_current = protect_and_read(range, watch, job);
  range->is_refused = !range->is_current;
  /* It may have protected pages that it did not read, and another range may overlap those. */
  for (size_t i = 0; range->is_refused && i < known->count; i++)
    known->ranges[i].is_current &= known->ranges[i].pages.end <= range->pages.start ||
                                   known->ranges[i].pages.start >= range->pages.end;
}

size_t np_ranges_read(np_root_ranges *known, const np_write_watch *watch, np_mark_queue *queue) {
  reader job = {.copier = np_copier_for(queue)};
  for (size_t i = 0; i < known->count; i++) {
    job.failed = false;
    if (watch)
      refresh(known, &known->ranges[i], watch, &job);
    else
      read_pages(&job, known->ranges[i].pages);
  }
  np_copier_finish(&job.copier);
  return 8 * job.copier.visitor.words;
}

void np_ranges_end(np_root_ranges *known, const np_write_watch *watch) {
  for (size_t i = 0; watch->is_open && i < known->count; i++)
    if (known->ranges[i].is_enrolled)
      np_writes_withdraw(watch, known->ranges[i].pages);
  known->count = 0;
}
