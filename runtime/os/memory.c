#include "runtime/os/memory.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_COLD
#define MADV_COLD 20
#endif

enum { DONTNEED_LOCKED = 24 }; /* glibc names it only from 2.36 on */

size_t np_page_size(void) {
  return (size_t)getpagesize();
}

void *np_reserve(size_t bytes) {
  void *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    return NULL;
  /* Left to itself the kernel would bloat a sparse heap, and refill pages that were released. */
  (void)madvise(start, bytes, MADV_NOHUGEPAGE);
  (void)madvise(start, bytes, MADV_DONTDUMP);
  return start;
}

bool np_open_undumped_pages(void *start, size_t bytes) {
  return mprotect(start, bytes, PROT_READ | PROT_WRITE) == 0;
}

bool np_open_pages(void *start, size_t bytes) {
  if (!np_open_undumped_pages(start, bytes))
    return false;
  (void)madvise(start, bytes, MADV_DODUMP);
  return true;
}

void np_close_pages(void *start, size_t bytes) {
  if (mprotect(start, bytes, PROT_NONE) == 0)
    (void)madvise(start, bytes, MADV_DONTDUMP);
}

void *np_map(size_t bytes) {
  void *start = np_reserve(bytes);
  if (!start || np_open_pages(start, bytes))
    return start;
  np_unmap(start, bytes);
  return NULL;
}

void np_unmap(void *start, size_t bytes) {
  if (start)
    munmap(start, bytes);
}

bool np_is_mapped(const void *start, size_t bytes) {
  size_t lead = (uintptr_t)start % np_page_size();
  return madvise((void *)((uintptr_t)start - lead), lead + bytes, MADV_NORMAL) == 0;
}

/* The kernel keeps all of a huge page while any of it is mapped, though RSS falls. Calling a part
 * of one cold splits it. That must come first, while the page is still mapped whole. */
static void split_huge_pages_at_ends(char *first, size_t bytes) {
  size_t page = np_page_size();
  size_t lead = (uintptr_t)first % NP_HUGE_PAGE;
  if (lead != 0)
    (void)madvise(first, page, MADV_COLD);
  if ((lead + bytes) % NP_HUGE_PAGE != 0 && (lead == 0 || lead + bytes > NP_HUGE_PAGE))
    (void)madvise(first + bytes - page, page, MADV_COLD);
}

bool np_release_pages(void *start, size_t bytes) {
  size_t page = np_page_size();
  size_t lead = -(uintptr_t)start % page;
  if (bytes < lead + page)
    return true;
  char *first = (char *)start + lead;
  size_t whole = (bytes - lead) / page * page;
  split_huge_pages_at_ends(first, whole);
  /* A lock on a dead object protects nothing. The range stays locked for whatever is put there. */
  return madvise(first, whole, MADV_DONTNEED) == 0 || madvise(first, whole, DONTNEED_LOCKED) == 0;
}

bool np_release_and_zero(void *start, size_t bytes) {
  if (!np_release_pages(start, bytes))
    return false;
  size_t page = np_page_size();
  size_t lead = -(uintptr_t)start % page;
  size_t trail = lead < bytes ? (bytes - lead) % page : bytes;
  memset(start, 0, lead < bytes ? lead : 0);
  memset((char *)start + bytes - trail, 0, trail);
  return true;
}

void np_populate(void *start, size_t bytes) {
  /* The advice splits the mapping only until it is taken back; the huge page outlasts it. */
  bool huge = bytes == NP_HUGE_PAGE && madvise(start, bytes, MADV_HUGEPAGE) == 0;
  size_t page = np_page_size();
  for (size_t offset = 0; offset < bytes; offset += page)
    ((volatile char *)start)[offset] = 0;
  if (huge)
    (void)madvise(start, bytes, MADV_NOHUGEPAGE);
}
