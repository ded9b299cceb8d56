/* Address space and the pages behind it. */
#ifndef NP_OS_MEMORY_H
#define NP_OS_MEMORY_H

#include "runtime/os/sync.h"

#include <stdbool.h>
#include <stddef.h>

#define NP_KIB ((size_t)1 << 10)
#define NP_MIB ((size_t)1 << 20)
#define NP_GIB ((size_t)1 << 30)
#define NP_HUGE_PAGE (2 * NP_MIB)

size_t np_page_size(void);

/* Address space that cannot be touched yet. It is not dumped with a core, faulted in by mlockall or
 * counted by ulimit -d. NULL, with errno set, on failure. */
void *np_reserve(size_t bytes);
/* Makes whole pages of a reservation usable. They read as zeros and cost nothing until they are
 * touched, and then a small page at a time. False, with errno set, if the kernel refuses. */
bool np_open_pages(void *start, size_t bytes);
/* The same, but they stay out of core dumps. */
bool np_open_undumped_pages(void *start, size_t bytes);
/* Undoes either, for pages that have been released. They may stay open if the kernel refuses. */
void np_close_pages(void *start, size_t bytes);
/* Reserves and opens. */
void *np_map(size_t bytes);
void np_unmap(void *start, size_t bytes);
/* Whether the range has no hole. It may be anybody's. */
bool np_is_mapped(const void *start, size_t bytes);

/* Gives back the whole pages inside an open range, which then read as zeros. Nobody may be writing
 * to them. False if the kernel refuses, as it does for locked memory before Linux 5.18. */
bool np_release_pages(void *start, size_t bytes);

/* The same, and zeroes what the range holds of the pages at its ends. */
bool np_release_and_zero(void *start, size_t bytes);

/* Faults in a range that reads as zeros and that only the caller uses. An aligned NP_HUGE_PAGE gets
 * a huge page if the kernel has one. */
void np_populate(void *start, size_t bytes);

/* A hint, so the range need not be mapped. */
static inline void np_prefetch_range(const void *start, size_t bytes) {
  for (size_t done = 0; done < bytes; done += NP_CACHE_LINE)
    __builtin_prefetch((const char *)start + done);
}

#endif
