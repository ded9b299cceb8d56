#include "runtime/os/memory.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

size_t np_page_size(void) {
  return (size_t)getpagesize();
}

void *np_map(size_t bytes) {
  void *start =
      mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    return NULL;
  /* Left to itself the kernel would bloat a sparse heap, and refill the pages that were released.
   */
  (void)madvise(start, bytes, MADV_NOHUGEPAGE);
  return start;
}

void np_unmap(void *start, size_t bytes) {
  if (start)
    munmap(start, bytes);
}

bool np_release_pages(void *start, size_t bytes) {
  size_t page = np_page_size();
  size_t lead = -(uintptr_t)start % page;
  if (bytes < lead + page)
    return true;
  char *first = (char *)start + lead;
  size_t whole = (bytes - lead) / page * page;
  return madvise(first, whole, MADV_DONTNEED) == 0;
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
