#include "collector/idle.h"

#include "collector/collector.h"
#include "runtime/os/clock.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

void np_idle_wake(neap_heap *heap) {
  np_collector *collector = heap->collector;
  collector->reducer_due_ns = 0;
  if (collector->staffing == NP_THREADED)
    np_worker_call_at(&collector->worker, np_now());
}

static void wake_reducer(neap_heap *heap) {
  np_lock_collector(heap->collector);
  np_idle_wake(heap);
  np_unlock_collector(heap->collector);
}

/* Counts a mutator's time only between two looks that both found it running, on the same thread. */
static uint64_t cpu_since_last_look(neap_mutator *mutator, uint64_t look) {
  if (!np_is_running(mutator))
    return 0;
  np_cpu_reading last = mutator->cpu_reading;
  clockid_t clock = NP_GET(mutator->cpu_clock);
  mutator->cpu_reading = (np_cpu_reading){look, clock, np_cpu_time(clock)};
  return last.look + 1 == look && last.clock == clock && last.time_ns
             ? np_excess(mutator->cpu_reading.time_ns, last.time_ns)
             : 0;
}

static np_reducer_sample take_sample(neap_heap *heap) {
  np_world *world = &heap->world;
  np_world_count_blocked(heap);
  np_lock_world(world);
  uint64_t look = ++heap->collector->cpu_looks;
  NP_EACH_IN(&world->roster, NP_AWAKE, mutator)
    heap->collector->mutator_cpu_ns += cpu_since_last_look(mutator, look);
  np_reducer_sample sample = {np_now(), NP_GET(heap->counters.charged_bytes),
                              heap->collector->mutator_cpu_ns, world->stirred || world->parked > 0};
  if (!sample.stirred)
    world->on_stir = wake_reducer;
  np_unlock_world(world);
  return sample;
}

static void log_decision(neap_heap *heap, const np_reducer_decision *decision) {
  static const char *const actions[] = {"wait", "full collection", "reduce"};
  np_warn(heap,
          "reducer: %s (%s): allocating %.2f MiB/s, mutators at %.0f%% of a core, utilisation %.4f",
          actions[decision->action], decision->reason, decision->bytes_per_second / (double)NP_MIB,
          100 * decision->cpu_share, decision->utilisation);
}

np_plan np_idle_plan(const np_reducer_decision *decision) {
  return np_plan_for(NP_FULL,
                     decision->action == NP_REDUCE_NOW ? NP_GIVE_EVERYTHING : NP_GIVE_SURPLUS,
                     decision->reason);
}

static np_reducer_decision act_on(neap_heap *heap, np_reducer_decision decision)
    NP_HOLDS(np_collector_lock) {
  np_collector *collector = heap->collector;
  if (!NP_GET(collector->automatic))
    return (np_reducer_decision){.next_look_ns = NP_NEVER};
  if (decision.action == NP_SURVEY)
    return decision;
  collector->reducer_due_ns = np_min(collector->reducer_due_ns, decision.next_look_ns);
  if (decision.action != NP_LEAVE_ALONE)
    np_plan_request(collector->wanted, np_idle_plan(&decision));
  if (decision.reason && heap->options.log & NP_LOG_REDUCER) {
    np_unlock_collector(collector);
    log_decision(heap, &decision);
    np_lock_collector(collector);
  }
  return decision;
}

np_reducer_decision np_idle_look(neap_heap *heap) {
  np_collector *collector = heap->collector;
  collector->reducer_due_ns = NP_NEVER;
  if (!NP_GET(collector->automatic))
    return (np_reducer_decision){.next_look_ns = NP_NEVER};
  np_unlock_collector(collector);
  np_reducer_sample sample = take_sample(heap);
  np_lock_collector(collector);
  if (sample.now_ns < collector->reducer.window.now_ns) /* another neap_idle overtook this one */
    sample = collector->reducer.window;
  return act_on(heap, np_reducer_look(&collector->reducer, sample));
}

np_reducer_decision np_idle_surveyed(neap_heap *heap, np_reducer_decision decision,
                                     np_change_set changes) {
  return act_on(heap, np_reducer_surveyed(&heap->collector->reducer, decision, changes));
}

void np_idle_note_cycle(const np_cycle *cycle) {
  np_collector *collector = cycle->heap->collector;
  uint64_t now_ns = np_now();
  if (cycle->plan.scope == NP_FULL)
    np_reducer_collected(&collector->reducer,
                         (np_reducer_full){.end_ns = now_ns,
                                           .cost_ns = cycle->cpu_ns,
                                           .charged = cycle->charged_bytes,
                                           .old_bytes = cycle->old_bytes,
                                           .young_bytes = cycle->young_bytes,
                                           .live_bytes = cycle->survived_bytes,
                                           .reduced = np_plan_reduces(cycle->plan)});
  if (cycle->heap->options.reducer)
    collector->reducer_due_ns = np_min(collector->reducer_due_ns, now_ns + NP_REDUCER_TICK_NS);
}
