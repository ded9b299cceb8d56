/* The allocator interface that workloads are written against. They are compiled once for each
 * backend, whose header (BENCH_BACKEND) defines the types gc_thread and gc_type and, inline:
 *
 *   gc_alloc(gc, type)        an object with slots, all of which the caller initialises
 *   gc_alloc_bytes(gc, size)  a pointer-free object with arbitrary contents
 *   gc_alloc_slots(gc, count) an array of null slots
 *   gc_free(object)           the object is dead; only a backend with GC_FREES_BY_HAND cares
 *   gc_store(gc, slot, value) a write to a slot, other than one that initialises it
 *   gc_poll(gc)               a safepoint
 *
 * Allocation ends the run rather than return NULL. Roots are in C locals, and every slot points to
 * the start of its object. */
#ifndef NEAP_BENCH_GC_H
#define NEAP_BENCH_GC_H

#include "audit/bench/worker/result.h"

#include <stdbool.h>
#include <stddef.h>

#include BENCH_BACKEND

#define GC_SLOT(type, field) (UINT64_C(1) << offsetof(type, field) / 8)

typedef struct {
  uint64_t eden, full, reducing;
} gc_collections;

void gc_start(const char *neap_options);
void gc_finish(void);
gc_thread *gc_attach(void);
void gc_detach(gc_thread *gc);
gc_type gc_register(const char *name, size_t size, uint64_t slots);
void gc_blocking(gc_thread *gc, void *(*call)(void *), void *arg);
/* What a host does each time it calls into the runtime. */
void gc_enter(gc_thread *gc);
gc_collections gc_count_collections(void);
/* Writes the metrics that only this backend has. */
void gc_report(void);

/* The object is in use up to here, and what was written to it is not optimised away. */
static inline void gc_keep(const void *object) {
  __asm__ volatile("" : : "r"(object) : "memory");
}

#endif
