#include "runtime/heap/holdouts.h"

#include "runtime/heap/heap.h"
#include "runtime/os/clock.h"
#include "runtime/os/report.h"

#define BETWEEN_LOOKS (10 * NP_MILLISECOND)
#define TOLERANCE (50 * NP_MILLISECOND)
#define COMPLAINT_AFTER (3 * NP_SECOND)
/* Time in the library's own long calls is no fault, unless there is no end to them. */
#define TOLERANCE_OF_LONG_CALLS COMPLAINT_AFTER

enum { CHECKS_TO_DEADLOCK = 4 };

void np_holdouts_expect(np_world *world) {
  NP_SET(world->next_look_ns, world->posted_ns + BETWEEN_LOOKS);
}

void np_holdouts_acquit(np_world *world, neap_mutator *mutator) {
  if (mutator->watch.at_fault)
    NP_SUB(world->at_fault, 1);
  mutator->watch = (np_watch){0};
}

/* A thread that has answered, and been sent on because of another, has had its poll disarmed. One
 * that can be halted has no duty to poll. */
static bool is_awaited(const neap_mutator *mutator) {
  return NP_GET(mutator->restraint) != NP_UNRESTRAINED ||
         (neap_run_bound(mutator) == 0 && !mutator->heap->world.halter);
}

static bool has_overstayed(neap_mutator *mutator, uint64_t now_ns) {
  np_watch *watch = &mutator->watch;
  uint64_t cpu_ns = np_cpu_time(NP_GET(mutator->cpu_clock));
  if (watch->first_cpu_ns == 0)
    watch->first_cpu_ns = cpu_ns;
  bool asleep = !np_thread_is_runnable(mutator->thread_id);
  if (asleep && watch->asleep_at_ns)
    watch->slept_ns += now_ns - watch->asleep_at_ns;
  watch->asleep_at_ns = asleep ? now_ns : 0;
  bool excused = NP_GET(mutator->restraint) == NP_IN_LONG_CALL || NP_GET(mutator->delayed_by_call);
  return watch->slept_ns >= TOLERANCE ||
         cpu_ns - watch->first_cpu_ns >= (excused ? TOLERANCE_OF_LONG_CALLS : TOLERANCE);
}

static bool look_is_due(const np_world *world) {
  return NP_GET(world->wanted) && np_now() >= NP_GET(world->next_look_ns);
}

static void look(np_world *world) NP_HOLDS(np_world_lock) {
  if (!look_is_due(world))
    return;
  uint64_t now_ns = np_now();
  NP_EACH_IN(&world->roster, NP_AWAKE, mutator)
    if (is_awaited(mutator) && !mutator->watch.at_fault && has_overstayed(mutator, now_ns)) {
      mutator->watch.at_fault = true;
      NP_ADD(world->at_fault, 1);
    }
  /* A thread that has slept on the lock all this while must get it before the next look. */
  uint64_t end_ns = np_now();
  NP_SET(world->next_look_ns, end_ns + BETWEEN_LOOKS + 4 * (end_ns - now_ns));
}

bool np_holdouts_at_fault(neap_heap *heap) {
  np_world *world = &heap->world;
  if (look_is_due(world)) {
    np_lock_world(world);
    look(world);
    np_unlock_world(world);
  }
  return NP_GET(world->at_fault) > 0;
}

/* A second thread that forks sleeps on glibc's lock before any handler can mark it as blocked. Its
 * registers are out of reach, so the world cannot stop, and a handler cannot make its fork fail.
 * Checks are counted and not timed, since the whole process may have been suspended. */
static void check_for_second_fork(np_world *world) NP_HOLDS(np_world_lock) {
  if (!NP_GET(world->forks_are_locked_out) || np_now() < world->deadlock_check_ns)
    return;
  world->deadlock_check_ns = np_now() + NP_SECOND / 4 * 3;
  NP_EACH_IN(&world->roster, NP_AWAKE, mutator) {
    uint64_t cpu_ns = np_is_running(mutator) ? np_cpu_time(NP_GET(mutator->cpu_clock)) : 0;
    bool motionless = cpu_ns != 0 && cpu_ns == mutator->watch.checked_cpu_ns;
    mutator->watch.motionless_checks = motionless ? mutator->watch.motionless_checks + 1 : 0;
    mutator->watch.checked_cpu_ns = cpu_ns;
    NP_REQUIRE(mutator->watch.motionless_checks < CHECKS_TO_DEADLOCK,
               "deadlock: fork is waiting for thread %d, which is asleep outside neap_blocking. "
               "Before glibc 2.36 that happens when two attached threads fork at once: call fork "
               "inside neap_blocking",
               mutator->thread_id);
  }
}

/* Lets go of the lock to speak. False once all that are at fault have been named. */
static bool name_one(neap_heap *heap) NP_HOLDS(np_world_lock) {
  np_world *world = &heap->world;
  uint64_t waited_ns = np_now() - world->posted_ns;
  if (!NP_GET(world->wanted) || waited_ns < COMPLAINT_AFTER)
    return false;
  NP_EACH_IN(&world->roster, NP_AWAKE, mutator) {
    if (!mutator->watch.at_fault || mutator->watch.named)
      continue;
    mutator->watch.named = true;
    char thread_name[16];
    np_thread_name(NP_GET(mutator->thread), thread_name);
    int32_t thread_id = NP_GET(mutator->thread_id);
    bool defers = NP_GET(mutator->restraint) == NP_DEFERRING;
    np_unlock_world(world);
    np_warn(heap, "thread %d (%s) has kept the world from stopping for %u s: %s", thread_id,
            thread_name, (unsigned)(waited_ns / NP_SECOND),
            defers ? "it is inside a deferral (rule 4)"
                   : "it needs a safepoint, or neap_blocking (rule 3)");
    np_lock_world(world);
    return true;
  }
  return false;
}

void np_holdouts_complain(neap_heap *heap) {
  np_world *world = &heap->world;
  np_lock_world(world);
  check_for_second_fork(world);
  look(world);
  while (name_one(heap))
    continue;
  np_unlock_world(world);
}
