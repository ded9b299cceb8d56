/* What a language that is a library does: tiny calls, fibers, growing tables, and many machines. */
#include "audit/bench/workloads/programs.h"

#include <dirent.h>
#include <stdlib.h>

enum { OBJECT_BYTES = 32, STACK_WORDS = 64, FIBERS = 16, GARBAGE_BYTES = 32000000 };

/* `size` calls, each of which comes back, allocates once and leaves. */
static void run_calls(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  gc_type type = gc_register("small", OBJECT_BYTES, 1);
  for (size_t count = bench_share(thread, thread->request->size); thread->items < count;) {
    neap_leave(gc);
    neap_reenter(gc);
    uint64_t *object = gc_alloc(gc, type);
    object[1] = ++thread->items;
    bench_steps(thread, 1);
  }
}

/* `size` switches among a few value stacks, whose top is in one variable. */
static void run_switches(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  neap_stack **fibers = gc_alloc_slots(gc, FIBERS);
  uint64_t *top = NULL;
  for (size_t i = 0; i < FIBERS; i++) {
    neap_stack *fiber = allocated(neap_stack_new(gc, STACK_WORDS));
    *fiber->top++ = 0;
    neap_stack_bind_top(gc, fiber, &top);
    gc_store(gc, &fibers[i], fiber);
  }
  neap_collect(gc, NEAP_FULL); /* so that they are old */
  neap_stack_resume(gc, fibers[0]);
  bench_restart(thread);
  size_t count = bench_share(thread, thread->request->size);
  for (size_t i = 0; i < count; i++) {
    neap_stack_switch(gc, fibers[i % FIBERS], fibers[(i + 1) % FIBERS]);
    top[-1]++;
    bench_steps(thread, 1);
  }
  neap_stack_suspend(gc, fibers[count % FIBERS]);
  for (size_t i = 0; i < FIBERS; i++)
    thread->items += fibers[i]->base[0];
  bench_check(thread->items == count, "a switch went to the wrong stack");
}

/* Fills an array of slots up to `size` bytes, doubling it. In the mode "hemmed", another array is
 * made each time that would not fit below it, so that it has to move. */
static void run_doubling(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  size_t most = bench_share(thread, thread->request->size) / sizeof(uint64_t);
  void **neighbours = gc_alloc_slots(gc, 64);
  uint64_t *array = gc_alloc_slots(gc, 1);
  uint64_t moves = 0;
  for (size_t room = 1, round = 0; thread->items < most; thread->items++) {
    if (thread->items == room) {
      if (bench_mode_is(thread, "hemmed"))
        gc_store(gc, &neighbours[round++], gc_alloc_bytes(gc, room * sizeof *array));
      room = 2 * room < most ? 2 * room : most;
      uint64_t *larger = allocated(neap_resize(gc, array, room));
      moves += larger != array;
      array = larger;
    }
    neap_store_word(gc, &array[thread->items], 2 * thread->items + 1);
    bench_steps(thread, 1);
  }
  for (size_t i = 0; i < most; i++, gc_poll(gc))
    bench_check(array[i] == 2 * i + 1, "an element was lost");
  gc_keep(neighbours);
  result_metric("moves", moves);
  result_real("rss_ratio", (double)peak_rss_bytes() / (double)(most * sizeof *array));
}

typedef struct {
  neap_heap *heap;
  neap_mutator *mutator;
  gc_type type;
  neap_handle *first_object;
} machine;

static machine open_machine(uint64_t number) {
  machine made = {.heap = gc_create_heap()};
  made.type = gc_register_info(made.heap,
                               &(neap_type_info){.name = "small", .size = OBJECT_BYTES, .refs = 1});
  made.mutator = allocated(neap_attach(made.heap));
  uint64_t *object = gc_alloc(made.mutator, made.type);
  object[1] = number;
  made.first_object = allocated(neap_handle_new(made.mutator, object));
  neap_leave(made.mutator);
  return made;
}

static void make_garbage(const machine *used, size_t bytes) {
  neap_reenter(used->mutator);
  for (size_t made = 0; made < bytes; made += OBJECT_BYTES)
    ((uint64_t *)gc_alloc(used->mutator, used->type))[1] = made;
  neap_leave(used->mutator);
}

static void close_machine(const machine *used, uint64_t number) {
  neap_reenter(used->mutator);
  bench_check(((uint64_t *)neap_handle_get(used->first_object))[1] == number,
              "a live object was overwritten");
  neap_detach(used->mutator);
  neap_heap_destroy(used->heap);
}

static uint64_t other_threads(void) {
  uint64_t count = 0;
  DIR *tasks = allocated(opendir("/proc/self/task"));
  for (const struct dirent *entry; (entry = readdir(tasks));)
    count += entry->d_name[0] != '.';
  closedir(tasks);
  return count - 1;
}

/* `size` heaps with one object each. In the other modes each then makes 32 MB of garbage: all of it
 * at once, or 64 kB at a time. */
static void run_machines(bench_thread *thread) {
  size_t count = bench_share(thread, thread->request->size);
  machine *machines = allocated(calloc(count, sizeof *machines));
  size_t turn_bytes = bench_mode_is(thread, "in-turn")       ? GARBAGE_BYTES
                      : bench_mode_is(thread, "interleaved") ? GARBAGE_BYTES / 500
                                                             : 0;
  neap_leave(thread->gc);
  for (size_t i = 0; i < count; i++)
    machines[i] = open_machine(i);
  for (size_t made = 0; turn_bytes > 0 && made < GARBAGE_BYTES; made += turn_bytes)
    for (size_t i = 0; i < count; i++)
      make_garbage(&machines[i], turn_bytes);
  result_metric("library_threads", other_threads());
  for (size_t i = 0; i < count; i++)
    close_machine(&machines[i], i);
  neap_reenter(thread->gc);
  bench_drop_operation(thread);
  thread->checksum = thread->items = count;
  free(machines);
}

const bench_program calls_program = {.name = "calls", .run = run_calls};
const bench_program switches_program = {.name = "switches", .run = run_switches};
const bench_program doubling_program = {.name = "doubling", .run = run_doubling};
const bench_program machines_program = {.name = "machines", .run = run_machines};
