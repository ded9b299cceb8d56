/* Runs a program in the example language again and again, with delays at the protocol's steps. */
#include "runtime/os/clock.h"
#include "tsan/support/expect.h"
#include "tsan/support/probes.h"

#include <ebb.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_PROGRAM = 1 << 20 };

static ebb_program read_program(const char *path, double scale) {
  static char source[LONGEST_PROGRAM];
  FILE *file = fopen(path, "r");
  EXPECT(file, "cannot open %s", path);
  size_t length = fread(source, 1, sizeof source, file);
  EXPECT(feof(file), "cannot read all of %s", path);
  fclose(file);
  return (ebb_program){.name = path, .source = source, .length = length, .scale = scale};
}

int main(int argc, char **argv) {
  if (argc != 7 || strcmp(argv[3], "--seed") != 0 || strcmp(argv[5], "--seconds") != 0) {
    fprintf(stderr, "Usage: neap-stress-example FILE SCALE --seed N --seconds N\n");
    return 2;
  }
  ebb_program program = read_program(argv[1], strtod(argv[2], NULL));
  seed_delays(strtoull(argv[4], NULL, 10));
  uint64_t end_ns = np_now() + (uint64_t)(strtod(argv[6], NULL) * 1e9);

  neap_error error;
  neap_config config = ebb_config();
  neap_heap *heap = neap_heap_create(&config, &error);
  EXPECT(heap, "%s", error.message);
  neap_stats stats;
  do {
    ebb_run(heap, &program);
    neap_stats_read(heap, &stats);
  } while (np_now() < end_ns || stats.retired_blocks == 0);
  neap_heap_destroy(heap);
  printf("result edens=%" PRIu64 " fulls=%" PRIu64 " retired=%" PRIu64 "\n", stats.eden_collections,
         stats.full_collections, stats.retired_blocks);
  return 0;
}
