/* Coroutines as Crystal has them. A callback pushes the stacks that are suspended, and the
 * collector is told the bottom of each that is running.
 *
 * With one thread the program tells it before each switch. With more, another thread's collection
 * could stop one halfway through. So a switch holds a lock for reading, the start callback takes it
 * for writing, and the pushing callback sets the bottoms and lets it go. */
#include "tests/boehm/support/client.h"

#include <gc/gc_mark.h>
#include <sched.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { FIBERS = 4, STACK_BYTES = 256 * 1024 };

typedef struct {
  ucontext_t context; /* in static data, so the registers are roots */
  struct GC_stack_base base;
  void *top; /* NULL unless it is suspended */
  const watch *held;
} fiber;

typedef struct {
  fiber fibers[1 + FIBERS]; /* the first is the thread's own stack */
  fiber *_Atomic running;   /* NULL unless the thread is using fibers */
  void *thread;
} worker;

static worker workers[2];
static _Thread_local worker *own;
static GC_push_other_roots_proc push_before;

static bool uses_lock;
static atomic_bool has_writer;
static atomic_uint readers;

static void lock_for_reading(void) {
  for (readers++; has_writer; readers++)
    for (readers--; has_writer;)
      sched_yield();
}

static void lock_for_writing(void) {
  CHECK(!atomic_exchange(&has_writer, true));
  while (readers > 0)
    sched_yield();
}

static void push_fibers(void) {
  for (const worker *each = workers; each < workers + COUNT(workers); each++) {
    const fiber *running = each->running;
    if (uses_lock && running)
      GC_set_stackbottom(each->thread, &running->base);
    for (size_t i = 0; i <= FIBERS; i++)
      if (each->fibers[i].top)
        GC_push_all_eager(each->fibers[i].top, each->fibers[i].base.mem_base);
  }
  has_writer = false;
  push_before();
}

static void *set_bottom(void *base) {
  GC_set_stackbottom(NULL, base);
  return NULL;
}

__attribute__((noinline)) static void note_top(fiber *self) {
  self->top = __builtin_frame_address(0);
}

static void switch_to(fiber *next) {
  fiber *self = own->running;
  lock_for_reading();
  if (!uses_lock)
    GC_call_with_alloc_lock(set_bottom, &next->base);
  note_top(self);
  own->running = next;
  next->top = NULL;
  CHECK(swapcontext(&self->context, &next->context) == 0);
  readers--;
}

static void run_fiber(void) {
  readers--;
  item *slots[WATCHED];
  own->running->held = fill(slots, WATCHED);
  for (uintptr_t id = 0;; id++) {
    item *newest = new_item(id);
    make_garbage();
    if (id == 3 && own->running == &own->fibers[1])
      collect();
    switch_to(own->fibers);
    CHECK(is_item(newest, id) && is_item(slots[id % WATCHED], id % WATCHED));
  }
}

static void create(fiber *self) {
  char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(stack != MAP_FAILED && getcontext(&self->context) == 0);
  self->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
  self->base.mem_base = stack + STACK_BYTES;
  makecontext(&self->context, run_fiber, 0);
}

static void *forget_fibers(void *unused) {
  GC_set_stackbottom(NULL, &own->fibers->base);
  own->running = NULL;
  for (size_t i = 1; i <= FIBERS; i++) {
    own->fibers[i].top = NULL;
    CHECK(munmap(own->fibers[i].context.uc_stack.ss_sp, STACK_BYTES) == 0);
  }
  return unused;
}

static void *switch_through_collections(void *self) {
  item *slots[WATCHED];
  own = self;
  own->fibers->held = fill(slots, WATCHED);
  own->thread = GC_get_my_stackbottom(&own->fibers->base);
  own->running = own->fibers;
  for (size_t i = 1; i <= FIBERS; i++)
    create(&own->fibers[i]);
  GC_word end = GC_get_gc_no() + 4;
  for (size_t step = 0; GC_get_gc_no() < end || step < FIBERS; step++)
    switch_to(&own->fibers[1 + step % FIBERS]);
  for (size_t i = 0; i <= FIBERS; i++)
    CHECK(all_live(own->fibers[i].held));
  GC_reachable_here(slots);
  GC_call_with_alloc_lock(forget_fibers, NULL);
  CHECK(most_die(own->fibers[1].held));
  return NULL;
}

static void the_first_thread_may_switch_stacks(void) {
  switch_through_collections(workers);
}

/* Boehm stops this thread only when it allocates, since the other one does not. */
static void another_thread_may_switch_stacks(void) {
  join_thread(start_thread(switch_through_collections, workers));
}

static void *start_locking(void *unused) {
  uses_lock = true;
  return unused;
}

static void threads_may_switch_at_once_under_a_lock(void) {
  GC_call_with_alloc_lock(start_locking, NULL);
  GC_set_start_callback(lock_for_writing);
  pthread_t other = start_thread(switch_through_collections, &workers[1]);
  switch_through_collections(&workers[0]);
  join_thread(other);
}

int main(void) {
  GC_INIT();
  push_before = GC_get_push_other_roots();
  GC_set_push_other_roots(push_fibers);
  keep_ballast();
  RUN(the_first_thread_may_switch_stacks);
  RUN(another_thread_may_switch_stacks);
  RUN(threads_may_switch_at_once_under_a_lock);
}
