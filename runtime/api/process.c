/* A fork waits for the cycles under way, or suspends them, and then freezes every world, so the
 * child inherits heaps at rest, with no lock held by a thread that it lacks. */
#include "runtime/api/process.h"

#include "audit/tracing/trace.h"
#include "collector/collector.h"
#include "collector/schedule.h"
#include "runtime/api/current.h"
#include "runtime/api/fork.h"
#include "runtime/api/threads.h"
#include "runtime/heap/roster.h"
#include "runtime/os/report.h"
#include "sweeper/reclaimer.h"

static np_mutex registry = {PTHREAD_MUTEX_INITIALIZER}; /* guards the rest */
static LIST_HEAD(, neap_heap) heaps;
static size_t heap_count; /* with those that are being made or destroyed, and are not listed */
static bool has_hooks;
/* The thread that holds it for a fork, or 0. Also read without it. */
static _Atomic pthread_t forker;

#define EACH_HEAP(each)                                                                            \
  for (neap_heap * (each) = LIST_FIRST(&heaps); (each); (each) = LIST_NEXT(each, in_process))

static bool is_at_rest(void) {
  return pthread_equal(forker, pthread_self());
}

static np_rcu_wish rcu_wish(void) {
  EACH_HEAP(heap)
    if (!heap->options.rcu_fork_hooks)
      return NP_RCU_HOOKS_REFUSED;
  return LIST_FIRST(&heaps) ? NP_RCU_HOOKS_WANTED : NP_RCU_UNUSED;
}

static void block_own_mutators(const np_call *frames) {
  for (neap_mutator *mutator = np_thread_mutators(); mutator; mutator = mutator->next_in_thread) {
    mutator->blocked_for_fork = np_is_running(mutator) && mutator->defer_depth == 0;
    if (mutator->blocked_for_fork) {
      np_native_stack_set_call(&mutator->stack, frames);
      np_world_block(mutator);
    }
  }
}

static void unblock_own_mutators(void) {
  for (neap_mutator *mutator = np_thread_mutators(); mutator; mutator = mutator->next_in_thread)
    if (mutator->blocked_for_fork)
      np_world_unblock(mutator);
}

static void *wait_for_fork_blocked(const np_call *frames) {
  block_own_mutators(frames);
  np_lock(&registry);
  np_unlock(&registry);
  unblock_own_mutators();
  return NULL;
}

/* A fork holds the lock while it stops every world, so a running mutator must not sleep on it. */
static void lock_registry(void) NP_LOCKS(registry) NP_LOCKING_UNCHECKED {
  while (pthread_mutex_trylock(&registry.native) != 0)
    if (forker)
      np_capture(NULL, 0, 0, 0, 0, wait_for_fork_blocked);
    else
      np_yield();
}

static np_rcu_wish bring_to_rest(void) NP_LOCKING_UNCHECKED {
  for (neap_mutator *mutator = np_thread_mutators(); mutator; mutator = mutator->next_in_thread)
    NP_REQUIRE(mutator->defer_depth == 0, "fork was called inside a deferral (rule 4)");
  np_lock(&registry);
  forker = pthread_self();
  EACH_HEAP(heap)
    NP_SET(heap->world.forks_are_locked_out, np_fork_excludes_forks());
  EACH_HEAP(heap)
    np_take_turn_for_fork(heap);
  EACH_HEAP(heap)
    np_reclaimer_pause(heap);
  EACH_HEAP(heap)
    np_world_pause(heap, &(np_pause){.purpose = "fork"});
  EACH_HEAP(heap) {
    np_lock(&heap->observers.lock);
    np_lock(&heap->warnings.lock);
    np_lock_world(&heap->world);
    np_collector_lock_for_fork(heap);
    np_lock(&heap->types.lock);
    np_lock(&heap->roots.lock);
    np_lock(&heap->allowance.lock);
  }
  np_commons_lock();
  np_lanes_lock_for_fork();
  return rcu_wish();
}

static void resume_heap(neap_heap *heap, bool in_child) NP_LOCKING_UNCHECKED {
  np_unlock(&heap->allowance.lock);
  np_unlock(&heap->roots.lock);
  np_unlock(&heap->types.lock);
  if (in_child) {
    np_sharing_begin(&heap->sharing);
    np_trace_leave_parent(heap);
    np_reclaimer_leave_parent(heap);
  }
  np_unlock(&heap->warnings.lock);
  np_unlock(&heap->observers.lock);
  np_collector_unlock_after_fork(heap, in_child);
  if (in_child)
    np_roster_drop_others(heap, np_mutator_give_up_work);
  NP_SET(heap->world.forks_are_locked_out, false);
  np_world_thaw(heap);
}

static void resume(bool in_child) NP_LOCKING_UNCHECKED {
  np_lanes_unlock_after_fork(in_child);
  np_commons_unlock();
  if (in_child)
    np_renew_this_thread();
  EACH_HEAP(heap)
    resume_heap(heap, in_child);
  unblock_own_mutators();
  EACH_HEAP(heap) {
    np_reclaimer_resume(heap);
    np_end_turn(heap);
  }
  forker = 0;
  np_unlock(&registry);
}

size_t np_process_expect_heap(neap_error *error) {
  static np_copy this_copy = {is_at_rest, block_own_mutators, bring_to_rest, {0}, resume};
  lock_registry();
  int result = np_track_threads(np_detach_at_exit);
  if (result == 0 && !has_hooks) {
    np_lanes_open();
    this_copy.rcu = np_rcu_hooks();
    result = np_hook_fork(&this_copy);
    has_hooks = result == 0;
  }
  size_t count = result == 0 ? ++heap_count : 0;
  np_unlock(&registry);
  if (result != 0)
    np_fail_system(error, result, "cannot hook fork and thread exit");
  return count;
}

void np_process_add_heap(neap_heap *heap) {
  lock_registry();
  LIST_INSERT_HEAD(&heaps, heap, in_process);
  np_unlock(&registry);
}

void np_process_remove_heap(neap_heap *heap) {
  np_commons_withdraw(&heap->collector->stake); /* or a forked child would find it there */
  lock_registry();
  NP_REQUIRE(heap->in_process.le_prev, "neap_heap_destroy was given a heap that does not exist");
  LIST_REMOVE(heap, in_process);
  heap->in_process.le_prev = NULL;
  np_unlock(&registry);
}

void np_process_forget_heap(void) {
  lock_registry();
  if (--heap_count == 0)
    np_lanes_close();
  np_unlock(&registry);
}
