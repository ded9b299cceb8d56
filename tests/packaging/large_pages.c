/* One binary must serve kernels with any page size. Linked with --wrap, this plays a kernel whose
 * pages have the size in its argument: mappings are aligned to it, and madvise wants an aligned
 * start and rounds the length up. */
#include <neap/neap.h>

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SURVIVORS = 100, SIZES = 4, ROUNDS = 2 * SIZES };

static size_t page_size;

void *__real_mmap(void *hint, size_t bytes, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *hint, size_t bytes, int protection, int flags, int fd, off_t offset);
int __real_madvise(void *start, size_t bytes, int advice);
int __wrap_madvise(void *start, size_t bytes, int advice);
int __wrap_getpagesize(void);

static size_t round_up(size_t bytes) {
  return (bytes + page_size - 1) / page_size * page_size;
}

void *__wrap_mmap(void *hint, size_t bytes, int protection, int flags, int fd, off_t offset) {
  void *start = __real_mmap(hint, round_up(bytes) + page_size, protection, flags, fd, offset);
  return start == MAP_FAILED ? start : (void *)round_up((uintptr_t)start);
}

int __wrap_madvise(void *start, size_t bytes, int advice) {
  if ((uintptr_t)start % page_size != 0)
    errx(1, "advice %d starts inside a page, at %p", advice, start);
  return __real_madvise(start, round_up(bytes), advice);
}

int __wrap_getpagesize(void) {
  return (int)page_size;
}

static void require_filled(const char *object, size_t bytes, char filling, const char *complaint) {
  for (size_t i = 0; i < bytes; i++)
    if (object[i] != filling)
      errx(1, "%s", complaint);
}

static char *new_filled(neap_mutator *me, const neap_type *type, size_t bytes) {
  char *object = neap_alloc_array(me, type, bytes);
  require_filled(object, bytes, 0, "a new object is not zeroed");
  return memset(object, 1, bytes);
}

/* Survivors lie scattered, so that free pages and blocks have live neighbours. */
static void scatter_and_reduce(neap_mutator *me, const neap_type *type, size_t bytes,
                               neap_handle **survivors) {
  for (size_t i = 0; i < SURVIVORS; i++) {
    survivors[i] = neap_handle_new(me, new_filled(me, type, bytes));
    for (size_t garbage = 0; garbage < (i % 7 + 1) * 30000; garbage += bytes)
      new_filled(me, type, bytes);
  }
  neap_collect(me, NEAP_REDUCE);
  for (size_t i = 0; i < SURVIVORS; i++) {
    require_filled(neap_handle_get(survivors[i]), bytes, 1, "a live object was released");
    if (i % 2)
      neap_handle_free(me, survivors[i]);
  }
}

int main(int argc, char **argv) {
  if (argc != 2)
    errx(2, "usage: large_pages BYTES");
  page_size = strtoul(argv[1], NULL, 10);
  neap_heap *heap = neap_heap_create(&(neap_config){.precise_stacks = true}, NULL);
  const neap_type *type =
      neap_type_register(heap, &(neap_type_info){.name = "bytes", .element_size = 1}, NULL);
  neap_mutator *me = neap_attach(heap);
  static const size_t sizes[SIZES] = {48, 3000, 20000, 70000};
  neap_handle *survivors[ROUNDS][SURVIVORS];
  for (size_t round = 0; round < ROUNDS; round++)
    scatter_and_reduce(me, type, sizes[round % SIZES], survivors[round]);
  for (size_t round = 0; round < ROUNDS; round++)
    for (size_t i = 0; i < SURVIVORS; i += 2)
      neap_handle_free(me, survivors[round][i]);
  neap_collect(me, NEAP_REDUCE);

  neap_stats stats;
  neap_stats_read(heap, &stats);
  neap_detach(me);
  neap_heap_destroy(heap);
  if (stats.committed_bytes != 0)
    errx(1, "%" PRIu64 " bytes were not released", stats.committed_bytes);
  return 0;
}
