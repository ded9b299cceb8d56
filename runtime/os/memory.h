/* Address space and the pages behind it. */
#ifndef NP_OS_MEMORY_H
#define NP_OS_MEMORY_H

#include <stdbool.h>
#include <stddef.h>

#define NP_KIB ((size_t)1 << 10)
#define NP_MIB ((size_t)1 << 20)
#define NP_GIB ((size_t)1 << 30)
#define NP_HUGE_PAGE (2 * NP_MIB)

size_t np_page_size(void);

/* Zeroed memory that costs nothing until it is touched, and then a small page at a time. NULL, with
 * errno set, on failure. */
void *np_map(size_t bytes);
void np_unmap(void *start, size_t bytes);

/* Gives back the whole pages inside a range of np_map's, which then read as zeros. Nobody may be
 * writing to them. False if the kernel refuses, as it does for locked memory. */
bool np_release_pages(void *start, size_t bytes);

/* The same, and zeroes what the range holds of the pages at its ends. */
bool np_release_and_zero(void *start, size_t bytes);

/* Faults in a range that reads as zeros and that only the caller uses. An aligned NP_HUGE_PAGE gets
 * a huge page if the kernel has one. */
void np_populate(void *start, size_t bytes);

#endif
