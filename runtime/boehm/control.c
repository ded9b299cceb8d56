/* Asking for collections, and changing when they come. */
#include "collector/collector.h"
#include "collector/payment.h"
#include "collector/schedule.h"
#include "runtime/boehm/chores.h"
#include "runtime/boehm/entry.h"
#include "runtime/boehm/environment.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <stdio.h>

#define A_LITTLE (250 * NP_MICROSECOND)

void GC_init(void) {
  if (!nb_heap())
    nb_leave(nb_enter());
}

int GC_is_init_called(void) {
  return nb_heap() != NULL;
}

static void collect(neap_collection collection) {
  GC_init();
  if (nb_is_disabled())
    return;
  nb_announce_collection();
  nb_call call = nb_enter();
  neap_collect(call.self->mutator, collection);
  nb_poll_and_leave(call);
  nb_do_chores();
}

void GC_gcollect(void) {
  collect(NEAP_FULL);
}

void GC_gcollect_and_unmap(void) {
  collect(NEAP_REDUCE);
}

int GC_collect_a_little(void) {
  nb_call call = nb_enter();
  neap_heap *heap = nb_heap();
  if (np_heap_phase(heap, NP_FULL) != NP_PHASE_IDLE)
    np_lock_and_summon(heap);
  np_assist(call.self->mutator, &heap->collector->queues[NP_FULL], np_now() + A_LITTLE);
  nb_poll_and_leave(call);
  nb_do_chores();
  return np_heap_phase(heap, NP_FULL) != NP_PHASE_IDLE && !nb_is_disabled() &&
         !heap->options.continuous;
}

void GC_disable(void) {
  nb_call call = nb_enter();
  nb_disable();
  nb_leave(call);
}

void GC_enable(void) {
  nb_call call = nb_enter();
  nb_enable(call.self);
  nb_leave(call);
}

int GC_is_disabled(void) {
  return nb_is_disabled();
}

static void configure(const char *option, uint64_t value, const char *caller) {
  char text[64];
  neap_error error;
  if (value == 0)
    (void)snprintf(text, sizeof text, "%s=auto", option);
  else
    (void)snprintf(text, sizeof text, "%s=%llu", option, (unsigned long long)value);
  nb_call call = nb_enter();
  NP_REQUIRE(neap_configure(nb_heap(), text, &error), "%s: %s", caller, error.message);
  nb_leave(call);
}

/* No memory is taken yet: the heap is only let grow that far before it collects. */
int GC_expand_hp(size_t bytes) {
  static _Atomic uint64_t promised;
  GC_init();
  const neap_heap *heap = nb_heap();
  uint64_t size = np_max(NP_GET(heap->counters.committed_bytes), NP_GET(promised));
  if (bytes > np_excess(np_heap_limit(heap), size))
    return false;
  NP_SET(promised, size + bytes);
  uint64_t live = (size + bytes) / (100 + nb_heap_growth()) * 100;
  if (live > heap->options.min_heap)
    configure("min-heap", live, "GC_expand_hp");
  return true;
}

void GC_set_max_heap_size(nb_word bytes) {
  GC_init();
  configure("heap-limit", bytes >= nb_heap()->space.size || bytes == 0 ? 0 : np_max(bytes, NP_MIB),
            "GC_set_max_heap_size");
}

void GC_set_free_space_divisor(nb_word divisor) {
  NP_REQUIRE(divisor > 0, "GC_set_free_space_divisor was given 0");
  NP_SET(nb_free_space_divisor, divisor);
  if (nb_heap())
    configure("heap-growth", nb_heap_growth(), "GC_set_free_space_divisor");
}

nb_word GC_get_free_space_divisor(void) {
  return NP_GET(nb_free_space_divisor);
}
