/* Neap: a concurrent, generational, non-moving garbage collector for language runtimes.
 *
 * A slot is an aligned 8-byte word that may hold anything. It keeps alive the allocated object
 * that it points into, if there is one. Wherever a call takes or returns an object as `void *`,
 * the word follows the same rule and comes back unchanged.
 *
 * The embedder's rules:
 *  1. Every write to a slot goes through a store, exchange or copy call, except into an object
 *     that this thread allocated with no safepoint since. Loads are plain unless threads race.
 *  2. The safepoints are the calls marked "Safepoint" below, and fork().
 *  3. A thread that may block, or run long without a safepoint, does so inside neap_blocking or
 *     after neap_leave. That includes waiting for a lock that is held across a safepoint, and
 *     using, creating or destroying another heap.
 *  4. An object leaves an inner neap_enter for blocking code in a handle. No longjmp or exception
 *     crosses neap_blocking or an open deferral. Nothing blocks inside a deferral.
 *  5. A destructor touches no other object and takes no lock that is held across a safepoint.
 *     It does not fork, nor create or destroy a heap. */
#ifndef NEAP_NEAP_H
#define NEAP_NEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NEAP_VERSION_MAJOR 1
#define NEAP_VERSION_MINOR 1
#define NEAP_VERSION_PATCH 0

#define NEAP_API __attribute__((visibility("default")))

/* The library exports each inline function too, for callers that cannot read C headers. */
#ifndef NEAP_INLINE
#define NEAP_INLINE static inline
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct neap_heap neap_heap;
typedef struct neap_mutator neap_mutator; /* one thread's access to one heap */
typedef struct neap_type neap_type;
typedef struct neap_visitor neap_visitor;
typedef struct neap_handle neap_handle;
typedef struct neap_weak neap_weak;           /* a collected object itself */
typedef struct neap_ephemeron neap_ephemeron; /* likewise */
typedef struct neap_coroutine neap_coroutine; /* likewise */

/* An errno value and a sentence. Every neap_error argument may be NULL. */
typedef struct {
  int code;
  char message[200];
} neap_error;

/* ---- Heaps ---- */

/* A zeroed or NULL config means every default. */
typedef struct {
  const char *options;          /* "heap-limit=512M,verify=on"; NEAP_OPTIONS overrides it */
  uint64_t tag_mask, tag_value; /* a word with (word & tag_mask) == tag_value ... */
  uint64_t address_mask; /* ... points to word & address_mask (0: all bits); others are as is */
  bool precise_stacks;   /* do not scan C stacks and registers */
  bool no_barriers; /* the program makes plain stores: all collections are full. See track-writes */
} neap_config;

NEAP_INLINE neap_heap *neap_heap_create(const neap_config *config, neap_error *error);
/* Call it after every detach. Runs the remaining destructors. */
NEAP_API void neap_heap_destroy(neap_heap *heap);
/* Any thread. Changes heap-limit, heap-growth or min-heap: all that are given, or else none. */
NEAP_API bool neap_configure(neap_heap *heap, const char *options, neap_error *error);

/* ---- Types: objects have no header, never move, start zeroed and are aligned ---- */

/* The bit of a field in a layout. A field past word 63, or unaligned, is a compile error. */
#define NEAP_SLOT(type, field)                                                                     \
  (UINT64_C(1)                                                                                     \
   << (offsetof(type, field) / 8 *                                                                 \
       sizeof(char[offsetof(type, field) < 512 && offsetof(type, field) % 8 == 0 ? 1 : -1])))

/* Names a slot in heap snapshots. */
typedef struct {
  const char *name;
  size_t offset; /* bytes from the start of the object, within the fixed part */
} neap_field;

/* Registering copies everything that this points to, except `data`. */
typedef struct {
  const char *name;
  size_t size;                               /* the fixed part */
  uint64_t refs;                             /* which of its words are slots */
  size_t element_size;                       /* the repeated tail, or 0 */
  uint64_t element_refs;                     /* which words of an element are slots */
  void (*destroy)(void *object, void *data); /* frees what the object owns off the heap */
  /* Visits more slots, off the heap too. Only for a heap with no_barriers. */
  void (*trace)(void *object, neap_visitor *visitor, void *data);
  void *data;
  /* Weak slots: written like any slot, and zeroed once the target dies. Only neap_weak_load,
   * neap_weak_move, neap_compare_exchange and neap_copy may read them. */
  uint64_t weak_refs, element_weak_refs;
  /* For more than 64 words, in place of refs or element_refs: one bit for every word. */
  const uint64_t *refs_map, *element_refs_map;
  const neap_field *fields;
  size_t field_count;
  bool no_zeroing; /* new objects hold arbitrary bytes; only without slots or callbacks */
  /* Weak slots that keep their target if a finalizer revives it: for interning. */
  uint64_t late_weak_refs, element_late_weak_refs;
  size_t alignment; /* of an object's start: a power of two up to 4096. It is 16 at least */
} neap_type_info;

/* Any thread. The type lasts as long as the heap. */
NEAP_INLINE const neap_type *neap_type_register(neap_heap *heap, const neap_type_info *info,
                                                neap_error *error);

/* ---- Threads ---- */

/* Safepoint. Attaches the calling thread; calls nest. NULL, with errno set, if memory is short. */
NEAP_API neap_mutator *neap_attach(neap_heap *heap);
/* Safepoint. A thread that exits while attached is detached for it. */
NEAP_API void neap_detach(neap_mutator *mutator);
/* The calling thread's mutator, or NULL if it is not attached. */
NEAP_API neap_mutator *neap_current(neap_heap *heap);
/* Safepoint. Also acts on a collection that was requested inside a deferral. */
NEAP_INLINE void neap_safepoint(neap_mutator *mutator);
/* Safepoint. `call` may block; it touches no slot. */
NEAP_API void *neap_blocking(neap_mutator *mutator, void *(*call)(void *), void *arg);
/* Safepoint. Enters the runtime, from inside neap_blocking or not, and runs `call`. */
NEAP_INLINE void *neap_enter(neap_mutator *mutator, void *(*call)(void *), void *arg);
/* Safepoint. For returning to a host: the mutator then belongs to no thread, and no C stack is a
 * root for it. Its resumed value stacks still are. Give it only to neap_reenter or neap_detach. */
NEAP_API void neap_leave(neap_mutator *mutator);
/* Safepoint. Makes a mutator that was left the calling thread's. If it is that already, does
 * nothing and returns false: the call that will leave is then an outer one. */
NEAP_API bool neap_reenter(neap_mutator *mutator);

/* ---- Allocation and stores ---- */

/* Safepoints. NULL if the size overflows, or the heap is at its limit even after a full collection
 * (inside a deferral: without one). The heap stays usable. */
NEAP_INLINE void *neap_alloc(neap_mutator *mutator, const neap_type *type);
NEAP_INLINE void *neap_alloc_array(neap_mutator *mutator, const neap_type *type, size_t count);

/* Safepoint. Gives the array room for `count` elements, in place if it can. Those that it had are
 * kept up to `count`, and the rest are new. If the result is another object, `array` is left all
 * zeros. Write either with stores. NULL, with the array unchanged, as for neap_alloc_array. */
NEAP_API void *neap_resize(neap_mutator *mutator, void *array, size_t count);
/* How many elements the array has room for. All of them may be used. Both calls take the address
 * of its start, with no tag. */
NEAP_API size_t neap_capacity(neap_mutator *mutator, const void *array);

/* Stores have release order. Off the heap they are plain stores. */
NEAP_INLINE void neap_store(neap_mutator *mutator, void *slot, const void *pointer);
NEAP_INLINE void neap_store_word(neap_mutator *mutator, void *slot, uint64_t word);
/* Acquire order, for slots that threads race on. */
NEAP_INLINE void *neap_load(const void *slot);
NEAP_INLINE uint64_t neap_load_word(const void *slot);
NEAP_API bool neap_compare_exchange(neap_mutator *mutator, void *slot, void **expected,
                                    void *desired);
/* memmove for memory with slots. It reads weak slots as neap_weak_load does. */
NEAP_API void neap_copy(neap_mutator *mutator, void *to, const void *from, size_t bytes);
/* Keeps the object reachable from the C stack up to here. */
NEAP_INLINE void neap_keep_alive(const void *object);

/* ---- Roots beyond the stacks. Global variables are roots only if visited ---- */

/* NULL if memory is short. Any attached thread may free a handle. */
NEAP_API neap_handle *neap_handle_new(neap_mutator *mutator, void *object);
NEAP_API void *neap_handle_get(const neap_handle *handle);
NEAP_API void neap_handle_set(neap_mutator *mutator, neap_handle *handle, void *object);
NEAP_API void neap_handle_free(neap_mutator *mutator, neap_handle *handle);
/* `visit` runs on any thread with the world stopped, and may call only the last two here. */
NEAP_API bool neap_roots_add(neap_mutator *mutator, void (*visit)(neap_visitor *, void *data),
                             void *data);
NEAP_API void neap_roots_remove(neap_mutator *mutator, void (*visit)(neap_visitor *, void *data),
                                void *data);
NEAP_API void neap_visit(neap_visitor *visitor, const void *slots, size_t count);
/* The same for static data, or other private memory that mremap is never given. With track-writes,
 * pauses then read only what has been written of it. */
NEAP_API void neap_visit_static(neap_visitor *visitor, const void *slots, size_t count);

/* ---- Weakness: weak references clear, then finalizable objects revive, then ephemerons and late
 * weak slots clear ---- */

NEAP_API neap_weak *neap_weak_new(neap_mutator *mutator, void *target); /* Safepoint. */
NEAP_API void *neap_weak_get(neap_mutator *mutator, neap_weak *weak);
/* Reads a weak slot, late or not. NULL once its target has died. */
NEAP_API void *neap_weak_load(neap_mutator *mutator, const void *slot);
/* For rehashing: moves a word between two weak slots, and zeroes `from`. It keeps nothing alive. */
NEAP_API void neap_weak_move(neap_mutator *mutator, void *to, void *from);
/* Safepoint. The ephemeron keeps `value` alive for as long as `key` is. */
NEAP_API neap_ephemeron *neap_ephemeron_new(neap_mutator *mutator, void *key, void *value);
NEAP_API void *neap_ephemeron_key(neap_mutator *mutator, neap_ephemeron *ephemeron);
NEAP_API void *neap_ephemeron_value(neap_mutator *mutator, neap_ephemeron *ephemeron);
/* Replaces the value. False, having done nothing, once the key has died. */
NEAP_API bool neap_ephemeron_set(neap_mutator *mutator, neap_ephemeron *ephemeron, void *value);
/* For purging a table: unlike a read, these keep nothing alive. False may be about to turn true. */
NEAP_API bool neap_weak_cleared(const void *slot);
NEAP_API bool neap_ephemeron_cleared(const neap_ephemeron *ephemeron);
/* Once unreachable, the object is kept and queued, once per add. False if memory is short. */
NEAP_API bool neap_finalizer_add(neap_mutator *mutator, void *object);
/* Undoes every add of this very word that has not come out of the queue. False if there is none. */
NEAP_API bool neap_finalizer_cancel(neap_mutator *mutator, void *object);
/* NULL when the queue is empty. Those of one collection come in the order of their adding. */
NEAP_API void *neap_finalizer_next(neap_mutator *mutator);
/* Whether neap_finalizer_next is worth calling. */
NEAP_INLINE bool neap_finalizer_pending(const neap_mutator *mutator);
/* A descriptor that polls readable while the queue has entries. The heap owns it: do not read or
 * close it. -1, with errno set, if it cannot be made. */
NEAP_API int neap_finalizer_fd(neap_heap *heap);
/* Safepoint. Queues every object that has a finalizer, reachable or not: for shutdown. */
NEAP_API void neap_finalizer_queue_all(neap_mutator *mutator);

/* ---- Memory that objects own outside the heap, and deferral ---- */

NEAP_API void neap_external_add(neap_mutator *mutator, size_t bytes); /* Safepoint. */
NEAP_API void neap_external_remove(neap_heap *heap, size_t bytes);    /* any thread or destructor */
/* Nests; the outermost call is a safepoint. No pause happens inside, and other threads run on. */
NEAP_API void neap_defer_begin(neap_mutator *mutator);
/* What was requested inside waits for the next safepoint or entry. */
NEAP_API void neap_defer_end(neap_mutator *mutator);

/* ---- Coroutines. Suspended ones are scanned off the pause, and die when unreachable ---- */

/* Safepoint. Describes a native stack that has not run yet. The coroutine keeps `object` alive (its
 * entry closure, say). `release`, if not NULL, runs as a destructor once the coroutine is dead. */
NEAP_API neap_coroutine *neap_coroutine_new(neap_mutator *mutator, void *stack, size_t bytes,
                                            void *object,
                                            void (*release)(void *stack, size_t bytes));
/* Safepoint. Suspends the running native stack and calls `swap`, which must switch to the stack of
 * `to` (NULL: the thread's own). Returns when switched back to, with the mutator of the thread that
 * did so. A coroutine's entry function finds its mutator with neap_current. */
NEAP_API neap_mutator *neap_coroutine_switch(neap_mutator *mutator, neap_coroutine *to,
                                             void (*swap)(void *), void *arg);
/* Forgets a suspended coroutine's stack: it is not read again, and `release` is not called. */
NEAP_API void neap_coroutine_finish(neap_mutator *mutator, neap_coroutine *coroutine);

/* A virtual machine's value stack: a collected object. The words from base up to top are slots.
 * Between resume and suspend it is a root, and its thread writes the words and `top` with plain
 * stores; `top` must be right at each safepoint. A suspended one's `top` stays as it is, and its
 * words are written like any slots. */
typedef struct neap_stack {
  uint64_t *base, *top, *end;
  /* The library's own. */
  uint64_t **top_at;               /* where the top is while it is resumed */
  struct neap_stack *next_resumed; /* by the same mutator */
  bool resumed;
} neap_stack;

/* Safepoint. The new stack is empty and suspended. */
NEAP_API neap_stack *neap_stack_new(neap_mutator *mutator, size_t words);
/* Safepoints, taken while the stack is a root. A thread may have several resumed at once. */
NEAP_API void neap_stack_resume(neap_mutator *mutator, neap_stack *stack);
NEAP_API void neap_stack_suspend(neap_mutator *mutator, neap_stack *stack);
/* Suspends `from` and resumes `to`, with no safepoint. */
NEAP_INLINE void neap_stack_switch(neap_mutator *mutator, neap_stack *from, neap_stack *to);
/* While the stack is resumed, `*top` stands for its `top`: resuming sets it, and suspending reads
 * it. If that is in an object, the stack keeps the object alive. NULL undoes it. */
NEAP_API void neap_stack_bind_top(neap_mutator *mutator, neap_stack *stack, uint64_t **top);
/* Safepoint. Returns a stack with room for at least `words`: this one if it can. Another takes over
 * its words, its top and its being resumed, and leaves it empty and suspended. NULL, with the stack
 * unchanged, as for neap_alloc_array. */
NEAP_API neap_stack *neap_stack_grow(neap_mutator *mutator, neap_stack *stack, size_t words);

/* ---- Control ---- */

typedef enum { NEAP_EDEN, NEAP_FULL, NEAP_REDUCE } neap_collection;

/* Safepoint. Returns when a cycle begun after the call is swept and, for NEAP_REDUCE, released.
 * Inside a deferral it only requests. */
NEAP_API void neap_collect(neap_mutator *mutator, neap_collection collection);
/* Safepoint. Works on a full collection for about that long, starting one if need be. True if it
 * has ended; the call after that starts another. Inside a deferral it only requests. */
NEAP_API bool neap_step(neap_mutator *mutator, uint64_t nanoseconds);
/* Any thread. While this is off, a collection starts only on request or at the heap limit. Returns
 * what it was before. */
NEAP_API bool neap_set_automatic(neap_heap *heap, bool on);
/* Any thread: requests a reducing collection. */
NEAP_API void neap_memory_pressure(neap_heap *heap);
/* Safepoint. With concurrent=off, an event loop calls this when idle, in place of the reducer's
 * timer. Returns the milliseconds after which to call again, or -1 for no need, as poll() takes. */
NEAP_API int neap_idle(neap_mutator *mutator);
/* `shed` (NULL: none) runs on a thread whose allocation of `bytes` is about to fail. It may drop
 * references, for example by freeing handles; the heap then collects and tries again. */
NEAP_API void neap_on_limit(neap_heap *heap,
                            void (*shed)(neap_mutator *mutator, size_t bytes, void *data),
                            void *data);

/* Any thread. Sends the heap's warnings and log lines to `warn` (NULL: nowhere) and not to stderr.
 * It is called on any thread, one call at a time, and calls no function of this heap. */
NEAP_API void neap_on_warning(neap_heap *heap, void (*warn)(const char *message, void *data),
                              void *data);

/* ---- Statistics and inspection ---- */

typedef struct {
  uint64_t eden_collections, full_collections, reducing_collections; /* reducing are full too */
  uint64_t allocated_bytes, live_bytes, committed_bytes, released_bytes, external_bytes;
  uint64_t pause_count, pause_total_ns, pause_max_ns; /* from the stop request to resume */
  uint64_t stall_count, stall_total_ns, stall_max_ns; /* a mutator parked, assisting or waiting */
  uint64_t promoted_bytes;                            /* survivors of eden collections */
  uint64_t freed_bytes;                               /* cells found dead */
  uint64_t pooled_bytes;          /* part of committed_bytes: free blocks kept for the next cycle */
  uint64_t retained_bytes;        /* part of committed_bytes: empty blocks that directories hold */
  uint64_t unswept_bytes;         /* dead cells whose destructors have not run yet */
  uint64_t retired_blocks;        /* unlinked from their directories */
  uint64_t limit_bytes;           /* the heap limit in force */
  uint64_t untracked_collections; /* with track-writes: stopped the world, as the kernel refused */
} neap_stats;

/* Any thread, attached or not. */
NEAP_INLINE void neap_stats_read(neap_heap *heap, neap_stats *stats);
NEAP_API uint64_t neap_pause_percentile(neap_heap *heap, double percent); /* in ns */

typedef struct {
  const void *start;
  size_t size;
  const char *type_name;
} neap_cell;

/* Any thread, attached or not, as a sampling profiler would. False if the address is in no block in
 * use. The cell may be a free one; an address past a block's last cell gives that cell. While
 * `look` runs the cell may die, but its block is neither released nor retyped. */
NEAP_API bool neap_inspect(neap_heap *heap, const void *address,
                           void (*look)(const neap_cell *, void *data), void *data);

/* ---- What is alive, and why. Each of the first two runs a full collection, and fails with EDEADLK
 * inside a deferral ---- */

/* Later versions may add fields at the end. */
typedef struct {
  const neap_type *type;
  const char *type_name;
  uint64_t count, bytes; /* of live objects, and of their cells */
} neap_census_entry;

/* Safepoint. Then calls `report`, which may use the heap, for each type that has live objects: the
 * one with most bytes first. */
NEAP_API bool neap_census(neap_mutator *mutator,
                          void (*report)(const neap_census_entry *, void *data), void *data,
                          neap_error *error);
/* Safepoint. Writes a V8 .heapsnapshot. Other threads run on, but no collection starts meanwhile.
 * A failure leaves any earlier file at `path` whole. */
NEAP_API bool neap_snapshot_write(neap_mutator *mutator, const char *path, neap_error *error);
/* The object's id in snapshots, which no other object ever has. 0 if it is in none yet. */
NEAP_API uint64_t neap_snapshot_id(neap_mutator *mutator, const void *object);
/* Frees the table of ids. The next snapshot gives every object a new one. */
NEAP_API void neap_snapshot_forget_ids(neap_mutator *mutator);

#ifdef __cplusplus
}
#endif

#include <neap/events.h>
#include <neap/inline.h>
#include <neap/optimiser.h>

#endif
