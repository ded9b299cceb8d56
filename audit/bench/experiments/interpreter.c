/* Programs in the example language, which check their own results. The mode names one. */
#include "audit/bench/workloads/programs.h"

#include <ebb.h>

/* CMake writes the programs' bytes into these. */
static const unsigned char search_tree[] = {
#include <search-tree.inc>
};
static const unsigned char word_count[] = {
#include <word-count.inc>
};

static void configure(void) {
  gc_config = ebb_config();
}

static void tick(void *argument) {
  bench_thread *thread = argument;
  bench_end_operation(thread);
  thread->checksum++;
}

static void run(bench_thread *thread) {
  bool tree = bench_mode_is(thread, "search-tree");
  ebb_run(gc_heap, &(ebb_program){.name = thread->request->mode,
                                  .source = (const char *)(tree ? search_tree : word_count),
                                  .length = tree ? sizeof search_tree : sizeof word_count,
                                  .scale = thread->request->size,
                                  .tick = tick,
                                  .data = thread});
  bench_drop_operation(thread); /* shutting down, which asks for a full collection and waits */
}

const bench_program interpreter_program = {
    .name = "interpreter", .run = run, .configure = configure};
