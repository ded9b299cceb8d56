/* A linked queue that fills and drains in bursts. An old item that has died still leads to every
 * later one, so the items are promoted in any case. The size is the greatest length. */
#include "audit/bench/workloads/programs.h"

typedef struct item {
  struct item *next;
  uint64_t number, check;
} item;

enum { PASSES = 100, BURSTS_IN_LENGTH = 8 };

static gc_type item_type;

static void prepare(void) {
  item_type = gc_register("item", sizeof(item), GC_SLOT(item, next));
}

static item *item_new(gc_thread *gc, uint64_t number) {
  item *fresh = gc_alloc(gc, item_type);
  *fresh = (item){NULL, number, ~number};
  return fresh;
}

/* The head is the item that was taken last. */
static item *take(bench_thread *thread, item *head) {
  item *next = head->next;
  bench_check(next->number == head->number + 1 && next->check == ~next->number, "an item was lost");
  thread->checksum += next->number;
  gc_free(head);
  return next;
}

static void run(bench_thread *thread) {
  size_t longest = bench_share(thread, thread->request->size);
  size_t longest_burst = 1 + longest / BURSTS_IN_LENGTH;
  item *head = item_new(thread->gc, 0);
  item *tail = head;
  while (tail->number < longest * PASSES) {
    size_t length = tail->number - head->number;
    for (size_t left = 1 + bench_below(thread, 2 * longest_burst); left > 0 && length < longest;
         left--, length++) {
      item *fresh = item_new(thread->gc, tail->number + 1);
      gc_store(thread->gc, &tail->next, fresh);
      tail = fresh;
      bench_steps(thread, 1);
    }
    if (length * sizeof(item) > thread->peak_live_bytes)
      thread->peak_live_bytes = length * sizeof(item);
    for (size_t left = 1 + bench_below(thread, longest_burst); left > 0 && head != tail; left--) {
      head = take(thread, head);
      bench_steps(thread, 1);
    }
  }
}

const bench_program queue_program = {.name = "queue", .prepare = prepare, .run = run};
