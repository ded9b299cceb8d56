/* A fork waits for the cycles under way and then freezes every world, so the child inherits heaps
 * at rest, with no lock held by a thread that it lacks. */
#include "runtime/api/process.h"

#include "audit/trace.h"
#include "collector/collector.h"
#include "collector/control.h"
#include "runtime/api/threads.h"
#include "runtime/os/rcu.h"
#include "runtime/os/report.h"
#include "sweeper/sweeper.h"

static np_mutex registry = PTHREAD_MUTEX_INITIALIZER; /* guards the rest */
static neap_heap *heaps;
static bool has_hooks;
static _Atomic bool has_key, forking; /* also read without it */
static pthread_key_t mutators_key;

neap_mutator *np_thread_mutators(void) {
  return has_key ? pthread_getspecific(mutators_key) : NULL;
}

int np_set_thread_mutators(neap_mutator *first) {
  return pthread_setspecific(mutators_key, first);
}

static void detach_at_exit(void *first) {
  /* The host's own key destructors may still use the mutators, and run in the same rounds as this.
   * There are only four, so one is all that can be spared for them. */
  if (((neap_mutator *)first)->exit_rounds++ == 0 && np_set_thread_mutators(first) == 0)
    return;
  for (neap_mutator *mutator = first, *next; mutator; mutator = next) {
    next = mutator->next_in_thread;
    np_mutator_abandon(mutator);
  }
}

static bool calls_rcu_hooks(void) {
  for (const neap_heap *heap = heaps; heap; heap = heap->next)
    if (!heap->options.rcu_fork_hooks)
      return false;
  return heaps != NULL;
}

static void block_own_mutators(const np_native_stack *captured) {
  for (neap_mutator *mutator = np_thread_mutators(); mutator; mutator = mutator->next_in_thread) {
    mutator->blocked_for_fork = mutator->state == NP_RUNNING && mutator->defer_depth == 0;
    if (mutator->blocked_for_fork) {
      mutator->stack.pointer = captured->pointer;
      mutator->stack.fake_frames = captured->fake_frames;
      np_world_block(mutator);
    }
  }
}

static void unblock_own_mutators(void) {
  for (neap_mutator *mutator = np_thread_mutators(); mutator; mutator = mutator->next_in_thread)
    if (mutator->blocked_for_fork)
      np_world_unblock(mutator);
}

static void *wait_for_fork_blocked(void *captured) {
  block_own_mutators(captured);
  np_lock(&registry);
  np_unlock(&registry);
  unblock_own_mutators();
  return NULL;
}

/* A fork holds the lock while it stops every world, so a running mutator must not sleep on it. */
static void lock_registry(void) {
  while (pthread_mutex_trylock(&registry) != 0) {
    np_native_stack captured = {0};
    if (forking)
      np_native_stack_capture(&captured, wait_for_fork_blocked, &captured);
    else
      np_yield();
  }
}

/* The mutators stay blocked after this frame is gone, but with every turn held nothing scans it. */
static void *take_turns_blocked(void *captured) {
  for (neap_mutator *mutator = np_thread_mutators(); mutator; mutator = mutator->next_in_thread)
    NP_REQUIRE(mutator->defer_depth == 0, "fork was called inside a deferral (rule 4)");
  block_own_mutators(captured);
  np_lock(&registry);
  forking = true;
  for (neap_heap *heap = heaps; heap; heap = heap->next)
    np_take_turn(heap);
  return NULL;
}

static void before_fork(void) {
  np_native_stack captured = {0};
  np_native_stack_capture(&captured, take_turns_blocked, &captured);
  for (neap_heap *heap = heaps; heap; heap = heap->next)
    np_sweeper_pause(heap);
  for (neap_heap *heap = heaps; heap; heap = heap->next)
    np_world_pause(heap, &(np_pause){.purpose = "fork"});
  for (neap_heap *heap = heaps; heap; heap = heap->next) {
    np_lock(&heap->observers.lock);
    np_lock(&heap->world.lock);
    np_collector_lock_for_fork(heap);
    np_sweeper_lock_for_fork(heap);
    np_lock(&heap->types.lock);
    np_lock(&heap->roots.lock);
  }
  if (calls_rcu_hooks())
    np_rcu_before_fork();
}

static void resume_heap(neap_heap *heap, bool in_child) {
  np_unlock(&heap->roots.lock);
  np_unlock(&heap->types.lock);
  if (in_child)
    np_trace_leave_parent(heap);
  np_unlock(&heap->observers.lock);
  np_collector_unlock_after_fork(heap, in_child);
  np_sweeper_unlock_after_fork(heap, in_child);
  if (in_child)
    for (neap_mutator *mutator = np_world_drop_others(heap), *next; mutator; mutator = next) {
      next = mutator->next;
      np_mutator_give_up_work(mutator, &heap->world.orphaned_young);
      np_mutator_free(mutator);
    }
  np_world_thaw(heap);
}

static void after_fork(bool in_child) {
  if (calls_rcu_hooks())
    (in_child ? np_rcu_after_fork_child : np_rcu_after_fork_parent)();
  for (neap_heap *heap = heaps; heap; heap = heap->next)
    resume_heap(heap, in_child);
  unblock_own_mutators();
  for (neap_heap *heap = heaps; heap; heap = heap->next) {
    np_sweeper_resume(heap);
    np_end_turn(heap);
  }
  forking = false;
  np_unlock(&registry);
}

static void after_fork_in_parent(void) {
  after_fork(false);
}

static void after_fork_in_child(void) {
  after_fork(true);
}

bool np_process_add_heap(neap_heap *heap, neap_error *error) {
  lock_registry();
  int result = has_key ? 0 : pthread_key_create(&mutators_key, detach_at_exit);
  has_key = result == 0;
  if (has_key && !has_hooks) {
    result = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    has_hooks = result == 0;
  }
  if (result == 0) {
    heap->next = heaps;
    heaps = heap;
  }
  np_unlock(&registry);
  return result == 0 || np_fail_system(error, result, "cannot hook fork and thread exit");
}

void np_process_remove_heap(neap_heap *heap) {
  lock_registry();
  neap_heap **link = &heaps;
  while (*link && *link != heap)
    link = &(*link)->next;
  NP_REQUIRE(*link, "neap_heap_destroy was given a heap that does not exist");
  *link = heap->next;
  np_unlock(&registry);
}
