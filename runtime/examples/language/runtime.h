/* What the interpreter's parts share. Its C stacks are scanned, so a value in a local variable is
 * safe across an allocation, and nothing here registers temporary roots. */
#ifndef EBB_RUNTIME_H
#define EBB_RUNTIME_H

#include "value.h"

#include <ebb.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/queue.h>

/* Each of these is described to the collector by the file that defines its struct. */
typedef enum {
  PAIR_TYPE,
  STRING_TYPE,
  STRING_TABLE_TYPE,
  VECTOR_TYPE,
  ITEMS_TYPE,
  WEAK_MAP_TYPE,
  BUCKETS_TYPE,
  LINK_TYPE,
  CODE_TYPE,
  CLOSURE_TYPE,
  FRAME_TYPE,
  COROUTINE_TYPE,
  CHANNEL_TYPE,
  FILE_TYPE,
  TYPE_COUNT
} type_id;

typedef struct {
  neap_heap *heap;
  ebb_options options;
  const neap_type *types[TYPE_COUNT];

  /* Off the heap, and visited at each collection, so they take plain stores. */
  struct {
    value globals;                /* a list of (name . value). The main thread's */
    value result;                 /* the string that the host may be reading. Likewise */
    struct string_table *strings; /* under strings_lock */
  } roots;
  bool has_roots;
  ebb_value result; /* of the host's call. The main thread's */

  /* Neither lock is held across a safepoint, so waiting for one needs no neap_blocking. */
  pthread_mutex_t strings_lock, threads_lock;
  pthread_cond_t thread_ended;
  atomic_bool has_spawned;         /* during the host's call. If not, the main thread is alone */
  size_t thread_count;             /* besides the main one. Under threads_lock */
  LIST_HEAD(, receiver) receivers; /* threads that wait on a channel. Under threads_lock */

  atomic_bool failed; /* some thread of the host's call has, and the rest are to stop */
  ebb_error error;    /* written by the thread that set `failed`, and read once it has ended */

  pthread_mutex_t closing_lock; /* for closing dead files. Held across safepoints */
  _Atomic size_t files_closed;
} ebb_machine;

typedef struct {
  char *bytes; /* from malloc */
  size_t length, capacity;
} scratch_text;

/* Not a root. The running stack is one, and it holds its coroutine. */
typedef struct {
  ebb_machine *machine;
  neap_mutator *mutator;
  struct coroutine *coroutine; /* the one that is running, or NULL */
  value *top, *end;            /* of that coroutine's stack. The collector reads `top` here */
  uint32_t line;               /* these two are for error messages */
  const char *primitive;
  jmp_buf *recovery; /* where an error goes */
  scratch_text scratch;
} ebb_thread;

/* Immutable to programs, so lists have no cycles and are built without barriers. */
typedef struct {
  value car, cdr;
} pair;

/* Strings and symbols alike. All are interned, so equal ones are identical. */
typedef struct {
  size_t length;
  char bytes[]; /* and a NUL */
} string;

enum { ANY_COUNT = 255 };

/* A function written in C. Its arguments stay on the value stack, and so alive, while it runs. */
typedef struct {
  _Alignas(16) const char *name;
  uint8_t least, most;
  value (*call)(ebb_thread *thread, const value *args, size_t count);
} primitive;

#define DEFINE_PRIMITIVE(function)                                                                 \
  static value function(__attribute__((unused)) ebb_thread *thread,                                \
                        __attribute__((unused)) const value *args,                                 \
                        __attribute__((unused)) size_t count)

/* One part of the language: its object types and its primitives, each list ending in a NULL name.
 */
typedef struct {
  type_id id;
  neap_type_info info;
} module_type;

typedef struct {
  const module_type *types;
  const primitive *primitives;
} module;

extern const module ebb_numbers, ebb_lists, ebb_strings, ebb_vectors, ebb_weak_maps, ebb_procedures,
    ebb_coroutines, ebb_threads, ebb_files, ebb_checks;

/* errors.c */
typedef void ebb_work(ebb_thread *thread, const void *data);
/* Returns when `work` does, or when it fails or is stopped. It does not nest. */
void ebb_try(ebb_thread *thread, ebb_work *work, const void *data);
/* Unwinds to ebb_try, for a thread that has found that another has failed. */
_Noreturn void ebb_stop(const ebb_thread *thread);
__attribute__((format(printf, 2, 3))) _Noreturn void ebb_fail(const ebb_thread *thread,
                                                              const char *format, ...);
/* Gives errno as the reason. */
_Noreturn void ebb_fail_system(const ebb_thread *thread, const char *failure, const char *what);
_Noreturn void ebb_fail_expecting(ebb_thread *thread, const char *wanted, value found);
_Noreturn void ebb_fail_kind(ebb_thread *thread, value_kind wanted, value found);

static inline bool has_failed(const ebb_machine *machine) {
  return atomic_load_explicit(&machine->failed, memory_order_relaxed);
}

static inline void *expect(ebb_thread *thread, value any, value_kind kind) {
  if (kind_of(any) != kind)
    ebb_fail_kind(thread, kind, any);
  return unbox(any);
}

static inline double expect_number(ebb_thread *thread, value any) {
  expect(thread, any, NUMBER);
  return to_number(any);
}

/* Neap reports a full heap by NULL, after it has collected all that it can. */
static inline void *allocated(const ebb_thread *thread, void *object) {
  if (!object)
    ebb_fail(thread, "out of memory");
  return object;
}

/* Until this thread's next safepoint, the new object's slots may be filled by plain stores. */
static inline void *new_object(ebb_thread *thread, type_id id) {
  return allocated(thread, neap_alloc(thread->mutator, thread->machine->types[id]));
}

static inline void *new_array(ebb_thread *thread, type_id id, size_t count) {
  return allocated(thread, neap_alloc_array(thread->mutator, thread->machine->types[id], count));
}

static inline value car(value list) {
  return ((const pair *)unbox(list))->car;
}

static inline value cdr(value list) {
  return ((const pair *)unbox(list))->cdr;
}

static inline const char *text_of(value name) {
  return ((const string *)unbox(name))->bytes;
}

/* numbers.c */
size_t ebb_expect_index(ebb_thread *thread, value any, size_t bound);

/* lists.c */
value ebb_cons(ebb_thread *thread, value first, value rest);
value ebb_reverse(ebb_thread *thread, value list);
size_t ebb_length(ebb_thread *thread, value list);

/* strings.c. `kind` is STRING or SYMBOL. */
value ebb_intern(ebb_thread *thread, value_kind kind, const char *bytes, size_t length);
value ebb_symbol(ebb_thread *thread, const char *name);

/* vectors.c */
size_t ebb_vector_length(value boxed);
value ebb_vector_item(value boxed, size_t index);

/* weak_maps.c */
value ebb_weak_map_new(ebb_thread *thread);
value ebb_weak_map_get(ebb_thread *thread, value map, value key, value otherwise);
void ebb_weak_map_set(ebb_thread *thread, value map, value key, value item);

/* scratch.c. Once cleared, the text always ends in a NUL. */
void ebb_scratch_clear(ebb_thread *thread);
void ebb_scratch_append(ebb_thread *thread, const char *bytes, size_t length);
void ebb_scratch_trim(ebb_thread *thread); /* frees it if it is large */
void ebb_scratch_free(ebb_thread *thread);

/* printer.c. Returns the thread's scratch text. With `quoted`, strings look as they do in source.
 */
const scratch_text *ebb_print(ebb_thread *thread, const value *values, size_t count, bool quoted);

/* threads.c and files.c */
void ebb_wait_for_threads(ebb_thread *thread);
void ebb_wake_receivers(ebb_machine *machine);
void ebb_close_dead_files(ebb_thread *thread);

/* globals.c. A global is a (name . value). */
value ebb_find_global(const ebb_thread *thread, value name); /* NIL if there is none */
value ebb_global(ebb_thread *thread, value name);            /* makes it if need be */
void ebb_define(ebb_thread *thread, const char *name, value any);

#endif
