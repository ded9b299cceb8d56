/* Roots in mappings of the program's own, which it may move, or write by another address. */
#include "tests/boehm/support/client.h"

#include <sys/mman.h>
#include <unistd.h>

static void a_mapping_may_grow_once_it_is_no_root(void) {
  size_t bytes = MIB;
  char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (GC_word end = GC_get_gc_no() + 4; GC_get_gc_no() < end; bytes += 64 * KIB) {
    CHECK(start != MAP_FAILED);
    GC_add_roots(start, start + MIB / 2);
    for (int i = 0; i < 20; i++)
      make_garbage();
    GC_remove_roots(start, start + MIB / 2);
    start = mremap(start, bytes, bytes + 64 * KIB, MREMAP_MAYMOVE);
  }
  CHECK(munmap(start, bytes) == 0);
}

static void a_root_may_be_written_through_an_alias(void) {
  int file = memfd_create("roots", 0);
  CHECK(ftruncate(file, MIB) == 0);
  item **written = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  char *root = mmap(NULL, MIB, PROT_READ, MAP_SHARED, file, 0);
  CHECK(written != MAP_FAILED && root != MAP_FAILED);
  GC_add_roots(root, root + MIB);
  juggle(written, 2048, MIB / sizeof(item *) / 2048);
}

int main(void) {
  GC_INIT();
  keep_ballast();
  RUN(a_mapping_may_grow_once_it_is_no_root);
  RUN(a_root_may_be_written_through_an_alias);
}
