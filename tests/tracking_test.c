/* wraps: ioctl */
/* track-writes=on. A pause waits for the test's own thread, which so acts between any two. */
#include "collector/collector.h"
#include "runtime/os/sanitizer.h"
#include "tests/support/child.h"
#include "tests/support/waiting.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRACKED(test, text)                                                                        \
  CONFIGURED(test, text, .options = "track-writes=on,reducer=off," text, .precise_stacks = true,   \
             .no_barriers = true)
#define TRACKED_AND_VERIFIED(test) TRACKED(test, ""), TRACKED(test, "verify=on")

enum { WORDS_PER_PAGE = 512, LONG_RANGE = 1 << 21 /* words */ };

static _Atomic bool kernel_refuses;

int __real_ioctl(int file, unsigned long request, ...);
int __wrap_ioctl(int file, unsigned long request, ...);

int __wrap_ioctl(int file, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void *argument = va_arg(arguments, void *);
  va_end(arguments);
  if (!kernel_refuses)
    return __real_ioctl(file, request, argument);
  errno = EPERM;
  return -1;
}

/* To TSan, every plain store would race with the marker. */
static fixture *if_writes_can_be_tracked(void **state) {
  np_write_watch watch;
  kernel_refuses = false;
  if (np_tsan_present() || np_writes_open(&watch) != 0)
    skip();
  np_writes_close(&watch);
  return *state;
}

typedef struct {
  fixture *f;
  uint64_t ended_before;
  const char *purpose; /* of the pause that is waiting for this thread */
  size_t count;
} walk;

static walk begin_cycle(fixture *f) {
  walk cycle = {.f = f, .ended_before = stats_of(f).full_collections};
  request_collection(f, NEAP_FULL);
  return cycle;
}

/* Lets the last pause happen and waits for the next. False once the cycle has ended. */
static bool next_pause(walk *cycle) {
  neap_heap *heap = cycle->f->heap;
  if (cycle->purpose)
    neap_safepoint(cycle->f->mutator);
  UNTIL(heap->world.wanted || heap->counters.full_collections > cycle->ended_before) relax(NULL);
  np_lock_world(&heap->world);
  cycle->purpose = heap->world.pause.purpose;
  np_unlock_world(&heap->world);
  if (strcmp(cycle->purpose, "start tracking") == 0 && heap->world.wanted)
    return next_pause(cycle);
  cycle->count++;
  return heap->counters.full_collections == cycle->ended_before;
}

static bool is_at(const walk *cycle, const char *purpose) {
  return strcmp(cycle->purpose, purpose) == 0;
}

/* The first round is over, so all that the roots led to is marked. */
static void go_to_second_round(walk *cycle) {
  assert_true(next_pause(cycle) && is_at(cycle, "start"));
  do
    assert_true(next_pause(cycle));
  while (is_at(cycle, "slow the writers"));
  assert_true(is_at(cycle, "round") || is_at(cycle, "end marking"));
}

static void finish_cycle(walk *cycle) {
  while (next_pause(cycle))
    continue;
}

/* A mortal that no root leads to, though the test knows where it is. That breaks no rule of the
 * rounds, and lets a reference appear in one without an allocation, which is a safepoint. */
static node *hidden_mortal(fixture *f, uint64_t id) {
  return new_mortal(f, id);
}

static void store_by_reading(void *slot, const void *word) {
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  assert_int_equal(write(ends[1], &word, sizeof word), sizeof word);
  assert_int_equal(read(ends[0], slot, sizeof word), sizeof word);
  close(ends[0]);
  close(ends[1]);
}

static void assert_survived(fixture *f, size_t count) {
  collect(f, NEAP_FULL); /* which waits for any destructors */
  assert_int_equal(deaths_among(f, 0, count), 0);
}

static void stores_into_marked_objects_are_found_whoever_makes_them(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  node *small = f->roots[0] = new_node(f, 0);
  void **large = f->roots[1] = new_vector(f, 100 * WORDS_PER_PAGE);
  void *hidden[4];
  for (size_t id = 0; id < LENGTH(hidden); id++)
    hidden[id] = hidden_mortal(f, id);
  walk cycle = begin_cycle(f);
  go_to_second_round(&cycle);
  assert_true(np_is_white(&f->heap->space, NP_FULL, (uintptr_t)hidden[0]));
  assert_false(np_is_white(&f->heap->space, NP_FULL, (uintptr_t)large));
  small->other = hidden[0];
  large[17 * WORDS_PER_PAGE - 1] = hidden[1];
  store_by_reading(&large[99 * WORDS_PER_PAGE], hidden[2]);
  neap_handle *handle = neap_handle_new(f->mutator, hidden[3]);
  finish_cycle(&cycle);
  assert_survived(f, LENGTH(hidden));
  assert_int_equal(stats_of(f).untracked_collections, 0);
  neap_handle_free(f->mutator, handle);
}

static void what_is_allocated_during_a_cycle_is_judged_by_it(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  void **old = f->roots[0] = new_vector(f, 2);
  void **unseen = f->roots[1] = new_vector(f, 1);
  walk cycle = begin_cycle(f);
  assert_true(next_pause(&cycle));
  neap_safepoint(f->mutator);
  neap_defer_begin(f->mutator); /* which may let one more pause by, so ask what is left */
  bool is_marking = np_heap_phase(f->heap, NP_FULL) <= NP_PHASE_MARK &&
                    np_heap_phase(f->heap, NP_FULL) != NP_PHASE_IDLE;
  old[0] = neap_weak_new(f->mutator, unseen[0] = new_mortal(f, 0));
  old[1] = neap_weak_new(f->mutator, new_mortal(f, 1));
  neap_defer_end(f->mutator);
  AWAIT_STAT(f, full_collections, cycle.ended_before + 1, UINT64_MAX);
  assert_true(node_is(neap_weak_get(f->mutator, old[0]), 0));
  assert_int_equal(neap_weak_cleared(old[1]), is_marking);
}

static void a_program_that_rewrites_everything_is_slowed_and_its_cycle_ends(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  void **all = f->roots[0] = new_vector(f, LONG_RANGE);
  all[0] = new_mortal(f, 0);
  for (size_t i = 1; i < LONG_RANGE; i++)
    all[i] = all[0];
  collect(f, NEAP_FULL);
  size_t brakings = 0;
  size_t attempts = 0;
  for (walk cycle = begin_cycle(f); next_pause(&cycle);) {
    brakings += is_at(&cycle, "slow the writers");
    attempts += is_at(&cycle, "end marking");
    for (size_t i = 0; !is_at(&cycle, "slow the writers") && i < LONG_RANGE; i += WORDS_PER_PAGE)
      *(void *volatile *)&all[i] = all[1];
    assert_at_most(cycle.count - brakings, 400);
  }
  assert_at_least(brakings, 1);
  assert_at_least(attempts, 1);
  assert_survived(f, 1);
}

static void a_last_pause_that_finds_much_to_do_gives_up(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  enum { LENGTH_OF_LIST = 4000000 };
  grow(f, 0, LENGTH_OF_LIST);
  collect(f, NEAP_FULL);
  node *hidden = f->roots[0];
  f->roots[0] = NULL;
  size_t attempts = 0;
  for (walk cycle = begin_cycle(f); next_pause(&cycle);)
    if (is_at(&cycle, "end marking") && attempts++ == 0)
      f->roots[0] = hidden;
  assert_at_least(attempts, 2);
  assert_true(list_is_intact(f->roots[0], LENGTH_OF_LIST));
  assert_at_least(stats_of(f).live_bytes, LENGTH_OF_LIST * sizeof(node));
}

static void visit_range(neap_visitor *visitor, void *range) {
  neap_visit_static(visitor, *(void **)range, LONG_RANGE);
}

static void **map_range(void *at) {
  void *range = mmap(at, LONG_RANGE * sizeof(void *), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
  assert_ptr_not_equal(range, MAP_FAILED);
  return range;
}

static void no_pause_reads_all_of_a_long_range_of_roots(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  static void *statics[LONG_RANGE];
  void **range = statics;
  assert_true(neap_roots_add(f->mutator, visit_range, &range));
  statics[LONG_RANGE / 2] = new_mortal(f, 0);
  node *hidden[] = {hidden_mortal(f, 1), hidden_mortal(f, 2), hidden_mortal(f, 3)};
  for (walk cycle = begin_cycle(f); next_pause(&cycle);)
    if (is_at(&cycle, "end marking")) {
      statics[0] = hidden[0];
      statics[LONG_RANGE / 3] = hidden[1];
      statics[LONG_RANGE - 1] = hidden[2];
    }
  assert_survived(f, 4);
  assert_at_most(f->heap->world.most_pause_work, LONG_RANGE / 100);
  memset(statics, 0, sizeof statics);
  collect(f, NEAP_FULL);
  assert_int_equal(f->deaths, 4);
  neap_roots_remove(f->mutator, visit_range, &range);
}

static void a_range_may_be_unmapped_or_mapped_anew_between_pauses(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  void **range = map_range(NULL);
  assert_true(neap_roots_add(f->mutator, visit_range, &range));
  for (size_t moment = 1; moment <= 6; moment++) {
    node *held = range[LONG_RANGE / 2] = new_mortal(f, moment);
    node *hidden = hidden_mortal(f, 0);
    bool has_moved = false;
    for (walk cycle = begin_cycle(f); next_pause(&cycle);) {
      if (has_moved || (cycle.count <= moment / 2 && !is_at(&cycle, "end marking")))
        continue;
      void **old = range;
      range = map_range(moment % 2 ? old : NULL);
      if (range != old)
        munmap(old, LONG_RANGE * sizeof *old);
      range[LONG_RANGE / 2] = held;
      range[LONG_RANGE / 4 + moment] = hidden;
      has_moved = true;
    }
    collect(f, NEAP_FULL);
    assert_true(node_is(held, moment) && node_is(hidden, 0));
    assert_alive(f, moment);
    assert_int_equal(f->deaths_of[0], moment - 1);
  }
  neap_roots_remove(f->mutator, visit_range, &range);
  munmap(range, LONG_RANGE * sizeof *range);
}

typedef struct {
  fixture *f;
  void *outside;
  _Atomic size_t calls_beside_program;
} tracer;

static void trace_outside(void *object, neap_visitor *visitor, void *data) {
  tracer *state = data;
  (void)object;
  state->calls_beside_program += state->f->heap->world.conductor == 0;
  neap_visit(visitor, &state->outside, 1);
}

static void callbacks_and_stacks_are_read_again_and_only_in_pauses(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  tracer data = {.f = f};
  const neap_type *type =
      register_type(f, &(neap_type_info){.size = 16, .trace = trace_outside, .data = &data});
  f->roots[0] = neap_alloc(f->mutator, type);
  neap_stack *stack = f->roots[1] = neap_stack_new(f->mutator, 8);
  neap_stack_resume(f->mutator, stack);
  *stack->top++ = 0;
  neap_stack_suspend(f->mutator, stack);
  node *hidden[] = {hidden_mortal(f, 0), hidden_mortal(f, 1)};
  for (walk cycle = begin_cycle(f); next_pause(&cycle);)
    if (is_at(&cycle, "end marking")) {
      data.outside = hidden[0];
      stack->base[0] = (uintptr_t)hidden[1];
    }
  assert_survived(f, 2);
  assert_int_equal(data.calls_beside_program, 0);
  f->roots[0] = NULL;
}

static void an_array_that_grows_during_a_cycle_keeps_its_new_elements(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  enum { SLOTS = 1 << 16 };
  node *hidden = hidden_mortal(f, 0);
  f->roots[0] = new_vector(f, SLOTS);
  walk cycle = begin_cycle(f);
  assert_true(next_pause(&cycle));
  neap_safepoint(f->mutator);
  f->roots[1] = hidden;
  void **grown = f->roots[0] = neap_resize(f->mutator, f->roots[0], (size_t)2 * SLOTS);
  assert_non_null(grown);
  grown[2 * SLOTS - 1] = hidden;
  f->roots[1] = NULL;
  AWAIT_STAT(f, full_collections, cycle.ended_before + 1, UINT64_MAX);
  assert_survived(f, 1);
}

static void note_refusal(const char *message, void *count) {
  *(_Atomic size_t *)count +=
      strstr(message, "cannot track writes: Operation not permitted") != NULL;
}

static void if_the_kernel_refuses_the_world_stops_and_that_is_told(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  _Atomic size_t refusals = 0;
  neap_on_warning(f->heap, note_refusal, &refusals);
  kernel_refuses = true;
  grow(f, 0, 100000);
  hidden_mortal(f, 0);
  for (size_t i = 0; i < 2; i++) {
    walk cycle = begin_cycle(f);
    assert_true(next_pause(&cycle) && is_at(&cycle, "collection"));
    while (next_pause(&cycle))
      assert_true(is_at(&cycle, "unlink"));
  }
  collect(f, NEAP_FULL);
  assert_true(list_is_intact(f->roots[0], 100000));
  assert_dead(f, 0);
  assert_int_equal(stats_of(f).untracked_collections, stats_of(f).full_collections);
  assert_int_equal(refusals, 1);
  assert_at_least(f->heap->collector->crew.size, 2);
  neap_on_warning(f->heap, NULL, NULL);
}

/* A daemon closes every descriptor, and then opens some of its own. */
static void losing_the_descriptors_costs_one_long_pause_and_no_object(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  node *old = f->roots[0] = new_node(f, 0);
  node *hidden = hidden_mortal(f, 0);
  walk cycle = begin_cycle(f);
  go_to_second_round(&cycle);
  old->other = hidden;
  const np_write_watch *watch = &f->heap->collector->tracking.watch;
  int taken[] = {watch->faults.number, watch->pagemap.number};
  for (size_t i = 0; i < LENGTH(taken); i++)
    assert_int_equal(dup2(STDERR_FILENO, taken[i]), taken[i]);
  finish_cycle(&cycle);
  assert_survived(f, 1);
  assert_int_equal(stats_of(f).untracked_collections, 1);
  for (size_t i = 0; i < LENGTH(taken); i++)
    assert_int_equal(close(taken[i]), 0);
}

static void a_forked_child_tracks_its_own_writes(void **state) {
  fixture *f = if_writes_can_be_tracked(state);
  node *old = f->roots[0] = new_node(f, 0);
  collect(f, NEAP_FULL);
  pid_t child = child_fork();
  node *hidden = hidden_mortal(f, 0);
  walk cycle = begin_cycle(f);
  go_to_second_round(&cycle);
  old->other = hidden;
  finish_cycle(&cycle);
  assert_survived(f, 1);
  assert_int_equal(stats_of(f).untracked_collections, 0);
  if (child == 0)
    child_exit();
  assert_int_equal(child_wait(child), 0);
}

static void the_option_needs_no_barriers_and_a_thread(void **state) {
  fixture *f = *state;
  collect(f, NEAP_FULL);
  assert_false(f->heap->collector->tracking.watch.is_open);
  assert_int_equal(stats_of(f).untracked_collections, 0);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      TRACKED_AND_VERIFIED(stores_into_marked_objects_are_found_whoever_makes_them),
      TRACKED(stores_into_marked_objects_are_found_whoever_makes_them, "mark-stack-limit=1"),
      TRACKED_AND_VERIFIED(what_is_allocated_during_a_cycle_is_judged_by_it),
      TRACKED(a_program_that_rewrites_everything_is_slowed_and_its_cycle_ends, ""),
      TRACKED(a_last_pause_that_finds_much_to_do_gives_up, ""),
      TRACKED(no_pause_reads_all_of_a_long_range_of_roots, ""),
      TRACKED_AND_VERIFIED(a_range_may_be_unmapped_or_mapped_anew_between_pauses),
      TRACKED_AND_VERIFIED(callbacks_and_stacks_are_read_again_and_only_in_pauses),
      TRACKED_AND_VERIFIED(an_array_that_grows_during_a_cycle_keeps_its_new_elements),
      TRACKED(if_the_kernel_refuses_the_world_stops_and_that_is_told, "log=gc,markers=3"),
      TRACKED_AND_VERIFIED(losing_the_descriptors_costs_one_long_pause_and_no_object),
      TRACKED_AND_VERIFIED(a_forked_child_tracks_its_own_writes),
      TRACKED(the_option_needs_no_barriers_and_a_thread, "concurrent=off"),
      WITH(the_option_needs_no_barriers_and_a_thread, "track-writes=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
