/* Usage: probe MIB [keep]. Allocates that much, and prints what the environment can change. */
#include "tests/boehm/support/client.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  static void *volatile kept[256];
  CHECK(argc > 1);
  size_t wanted = strtoul(argv[1], NULL, 10);
  CHECK(wanted <= COUNT(kept));
  GC_set_all_interior_pointers(false);
  GC_INIT();
  size_t got = 0;
  while (got < wanted && (kept[argc > 2 ? got : 0] = GC_MALLOC_ATOMIC(MIB - 64)))
    got++;
  printf("allocated=%zu\nunasked=%lu\n", got, GC_get_gc_no());
  printf("disabled=%d\ninterior=%d\n", GC_is_disabled(), GC_get_all_interior_pointers());
  printf("divisor=%lu\n", GC_get_free_space_divisor());
  GC_gcollect();
}
