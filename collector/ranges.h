/* Long ranges of roots from neap_visit_static, whose writes are tracked like the heap's.
 *
 * A pause only notes such a range when a callback visits it. Its pages are read beside the program,
 * each just after it is protected, and before the pause that condemns what it can refer to. The
 * last pause reads those that have been written since, or all of a range that it cannot be sure of.
 *
 * The program may unmap a range between two pauses, so the kernel does that reading. Memory that is
 * mapped there anew is not enrolled, and asking about it fails. */
#ifndef NP_COLLECTOR_RANGES_H
#define NP_COLLECTOR_RANGES_H

#include "collector/mark_queue.h"
#include "runtime/os/writes.h"

enum { NP_MOST_RANGES = 256 };

typedef struct {
  np_pages pages;
  bool is_enrolled, is_refused;
  bool is_current; /* each of its pages has been read since it was last protected */
} np_root_range;

/* For whoever runs the cycle. Empty between cycles. */
typedef struct {
  np_root_range *ranges; /* NP_MOST_RANGES of them, or NULL if memory was short */
  size_t count;
} np_root_ranges;

/* In a pause. Shows the visitor as much of the words as it must: for the last, all that may be new.
 */
void np_ranges_visit(np_root_ranges *known, const np_write_watch *watch, neap_visitor *visitor,
                     const uint64_t *words, size_t count, bool is_last);
/* Copies what has been written to the queue, raw, and returns the bytes read. With no `watch` it
 * copies everything and protects nothing, which gets marking started. */
size_t np_ranges_read(np_root_ranges *known, const np_write_watch *watch, np_mark_queue *queue);
/* Lifts the protection, if the watch is still open, and forgets them. */
void np_ranges_end(np_root_ranges *known, const np_write_watch *watch);

#endif
