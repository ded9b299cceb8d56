/* neap_copy beside memmove, between cycles, from one old array of `size` bytes to another. */
#include "audit/bench/clock.h"
#include "audit/bench/workloads/programs.h"

enum { TURNS = 50, COPIES_IN_TURN = 40 };

static void run(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  size_t count = bench_share(thread, thread->request->size / sizeof(void *));
  void **from = gc_alloc_slots(gc, count);
  void **to = gc_alloc_slots(gc, count);
  for (size_t i = 0; i < count; i++)
    gc_store(gc, &from[i], (void *)&to[i]);
  neap_collect(gc, NEAP_FULL);
  uint64_t with_barrier_ns = 0;
  uint64_t without_ns = 0;
  for (size_t turn = 0; turn < TURNS; turn++) {
    uint64_t start_ns = now_ns();
    for (size_t i = 0; i < COPIES_IN_TURN; i++)
      neap_copy(gc, (void *)to, (void *)from, count * sizeof *to);
    uint64_t middle_ns = now_ns();
    bench_check(to[count - 1] == (void *)&to[count - 1], "the copy is wrong");
    for (size_t i = 0; i < COPIES_IN_TURN; i++) {
      memmove((void *)to, (void *)from, count * sizeof *to); /* it changes no slot */
      gc_keep((void *)to);
    }
    with_barrier_ns += middle_ns - start_ns;
    without_ns += now_ns() - middle_ns;
    bench_drop_operation(thread);
  }
  result_real("over_memmove_ratio", (double)with_barrier_ns / (double)without_ns);
}

const bench_program copying_program = {.name = "copying", .run = run};
