/* The cost of weak references, ephemerons, finalizers and handles. */
#include "audit/bench/workloads/programs.h"
#include "audit/bench/workloads/ring.h"
#include "audit/bench/workloads/stamp.h"

#include <stdlib.h>

enum {
  OBJECT_BYTES = 16,
  WEAK_BYTES = 16, /* these three are as docs/limits.md gives them */
  EPHEMERON_BYTES = 32,
  HANDLE_BYTES = 16,
  STALE_POINTERS = 16 /* dead objects that old words on the stack may keep */
};

typedef struct {
  size_t count;
  uint64_t **targets;
  neap_weak **weaks;
  neap_ephemeron **ephemerons;
  neap_handle **handles;
} watchers;

static uint64_t **objects_new(gc_thread *gc, size_t count) {
  uint64_t **objects = gc_alloc_slots(gc, count);
  for (size_t i = 0; i < count; i++)
    gc_store(gc, &objects[i], stamped_new(gc, OBJECT_BYTES, i));
  return objects;
}

static void watch(gc_thread *gc, watchers *all) {
  all->weaks = gc_alloc_slots(gc, all->count);
  all->ephemerons = gc_alloc_slots(gc, all->count);
  all->handles = allocated(calloc(all->count, sizeof(neap_handle *)));
  for (size_t i = 0; i < all->count; i++) {
    void *target = all->targets[i];
    gc_store(gc, &all->weaks[i], allocated(neap_weak_new(gc, target)));
    void *value = stamped_new(gc, OBJECT_BYTES, ~i);
    gc_store(gc, &all->ephemerons[i], allocated(neap_ephemeron_new(gc, target, value)));
    all->handles[i] = allocated(neap_handle_new(gc, target));
    bench_check(neap_finalizer_add(gc, target), "a finalizer was refused");
  }
}

static void check_alive_and_drop(gc_thread *gc, const watchers *all) {
  bench_check(!neap_finalizer_next(gc), "a live object was finalized");
  for (size_t i = 0; i < all->count; i++) {
    void *target = all->targets[i];
    bench_check(neap_weak_get(gc, all->weaks[i]) == target &&
                    neap_ephemeron_key(gc, all->ephemerons[i]) == target &&
                    neap_handle_get(all->handles[i]) == target,
                "a reference to a live object was cleared");
    stamped_check(neap_ephemeron_value(gc, all->ephemerons[i]), OBJECT_BYTES, ~i);
    neap_handle_free(gc, all->handles[i]);
    gc_store(gc, &all->targets[i], NULL);
    gc_poll(gc);
  }
  free(all->handles);
}

static void check_dead(gc_thread *gc, const watchers *all) {
  size_t finalized = 0;
  size_t cleared = 0;
  neap_collect(gc, NEAP_FULL);
  for (; neap_finalizer_next(gc); gc_poll(gc))
    finalized++;
  neap_collect(gc, NEAP_FULL);
  for (size_t i = 0; i < all->count; i++, gc_poll(gc))
    cleared += !neap_weak_get(gc, all->weaks[i]) && !neap_ephemeron_key(gc, all->ephemerons[i]);
  bench_check(finalized <= all->count && finalized + STALE_POINTERS >= all->count,
              "dead objects were not finalized once each");
  bench_check(cleared + STALE_POINTERS >= all->count,
              "references to dead objects were not cleared");
}

/* Churn beside `size` objects that each have one watcher of every kind, or in mode "none" none. */
static void run_weak(bench_thread *thread) {
  gc_thread *gc = thread->gc;
  bool watched = !bench_mode_is(thread, "none");
  watchers all = {.count = bench_share(thread, thread->request->size)};
  all.targets = objects_new(gc, all.count);
  thread->peak_live_bytes = all.count * (OBJECT_BYTES + sizeof(void *));
  if (watched) {
    watch(gc, &all);
    /* The values, the arrays and the watchers, of which a finalizer is two handles. */
    thread->peak_live_bytes += all.count * (OBJECT_BYTES + 3 * sizeof(void *) + WEAK_BYTES +
                                            EPHEMERON_BYTES + (size_t)3 * HANDLE_BYTES);
  }
  bench_restart(thread);
  ring_churn(thread);
  bench_stop(thread);
  for (size_t i = 0; i < all.count; i++, gc_poll(gc))
    stamped_check(all.targets[i], OBJECT_BYTES, i);
  if (watched) {
    check_alive_and_drop(gc, &all);
    check_dead(gc, &all);
  }
}

static size_t *shuffled_new(bench_thread *thread, size_t count) {
  size_t *order = allocated(calloc(count, sizeof *order));
  for (size_t i = 0; i < count; i++, gc_poll(thread->gc)) {
    size_t other = bench_below(thread, i + 1);
    order[i] = order[other];
    order[other] = i;
  }
  return order;
}

/* Times full collections of a chain of `size` ephemerons, each the only path to the next one's key.
 * They are allocated and held in random order. */
static void run_ephemerons(bench_thread *thread) {
  enum { COLLECTIONS = 3 };
  gc_thread *gc = thread->gc;
  size_t count = bench_share(thread, thread->request->size);
  size_t *order = shuffled_new(thread, count);
  uint64_t **keys = objects_new(gc, count + 1);
  neap_ephemeron **chain = gc_alloc_slots(gc, count);
  for (size_t i = 0; i < count; i++)
    gc_store(gc, &chain[i], allocated(neap_ephemeron_new(gc, keys[order[i]], keys[order[i] + 1])));
  for (size_t i = 1; i <= count; i++, gc_poll(gc))
    gc_store(gc, &keys[i], NULL);
  thread->peak_live_bytes =
      count * (OBJECT_BYTES + EPHEMERON_BYTES + 2 * sizeof(void *) + sizeof *order);
  neap_collect(gc, NEAP_FULL); /* so that no cycle from the set-up is still running */

  bench_restart(thread);
  for (size_t i = 0; i < COLLECTIONS; i++) {
    neap_collect(gc, NEAP_FULL);
    bench_end_operation(thread);
  }
  bench_stop(thread);

  for (size_t i = 0; i < count; i++, gc_poll(gc)) {
    const uint64_t *value = neap_ephemeron_value(gc, chain[i]);
    bench_check(value != NULL, "the chain of ephemerons broke");
    stamped_check(value, OBJECT_BYTES, order[i] + 1);
    thread->checksum += i * value[0];
  }
  gc_keep(keys);
  free(order);
}

const bench_program weak_program = {.name = "weak", .run = run_weak};
const bench_program ephemerons_program = {.name = "ephemerons", .run = run_ephemerons};
