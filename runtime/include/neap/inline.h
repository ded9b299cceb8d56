/* The fast paths. Include <neap/neap.h>, not this file.
 *
 * The layouts here are part of the binary interface, so that a JIT can emit the same sequences.
 * Programs in C have no need to name anything in this file. */
#ifndef NEAP_INLINE_H
#define NEAP_INLINE_H

#include <neap/neap.h>

#ifdef __cplusplus
extern "C" {
#define NEAP_CAST(type, value) reinterpret_cast<type>(value)
#else
#define NEAP_CAST(type, value) ((type)(value))
#endif

#define NEAP_CARD_SHIFT 7

/* Free, zeroed cells of one type and size that belong to one thread. */
typedef struct {
  char *cursor, *limit;
  size_t cell_size;
  uint32_t block, next_open; /* the library's own */
} neap_run;

/* The start of every neap_mutator. Apart from run_bound and `resumed` it changes only at a
 * safepoint. */
typedef struct {
  /* How many runs there are, or 0 when the thread is wanted at a safepoint: one load is both the
   * bounds check and the poll. Other threads write it. */
  size_t run_bound;
  neap_run *runs;
  uintptr_t heap_base;
  size_t heap_size;
  const uint8_t *cards; /* a byte for each 128 of the heap */
  uint8_t card_bound;   /* a store whose card is below this needs neap_store_slow */
  uint8_t switch_bound; /* suspending a stack whose card is below this needs the slow path */
  neap_stack *resumed;  /* the latest of its value stacks to be resumed */
  const size_t *finalizers_queued; /* other threads write the count */
} neap_mutator_head;

/* The start of every neap_type. It never changes. */
typedef struct {
  size_t run;         /* index of the run for an object with no elements */
  size_t count_bound; /* arrays with fewer elements than this come from runs */
  size_t size, element_size;
  size_t class_base;           /* an array's run is class_base plus its size class */
  const uint8_t *size_classes; /* indexed by the size in bytes, divided by 16 and rounded up */
} neap_type_head;

NEAP_API void *neap_alloc_slow(neap_mutator *mutator, const neap_type *type, size_t count);
NEAP_API void neap_store_slow(neap_mutator *mutator, void *slot, uint64_t word);
NEAP_API void neap_safepoint_slow(neap_mutator *mutator);
NEAP_API void *neap_enter_slow(neap_mutator *mutator, void *(*call)(void *), void *arg);
NEAP_API void neap_stack_switch_slow(neap_mutator *mutator, neap_stack *from, neap_stack *to);

/* These take the size of the caller's struct, so that the struct can grow. */
NEAP_API neap_heap *neap_heap_create_sized(const neap_config *config, size_t size,
                                           neap_error *error);
NEAP_API const neap_type *neap_type_register_sized(neap_heap *heap, const neap_type_info *info,
                                                   size_t size, neap_error *error);
NEAP_API void neap_stats_read_sized(neap_heap *heap, neap_stats *stats, size_t size);

/* A program that is built with this header gets these options, unless it sets them. One that was
 * built with an earlier header keeps the behaviour that it had. */
#ifndef NEAP_DEFAULT_OPTIONS
#define NEAP_DEFAULT_OPTIONS "shared-stacks=off,lazy-start=on"
#endif
NEAP_API neap_heap *neap_heap_create_with_defaults(const neap_config *config, size_t size,
                                                   const char *defaults, neap_error *error);

static inline size_t neap_run_bound(const neap_mutator *mutator) {
  return __atomic_load_n(&NEAP_CAST(const neap_mutator_head *, mutator)->run_bound,
                         __ATOMIC_RELAXED);
}

static inline void *neap_alloc_from(neap_mutator *mutator, size_t index, const neap_type *type,
                                    size_t count) {
  if (__builtin_expect(index < neap_run_bound(mutator), 1)) {
    neap_run *run = &NEAP_CAST(neap_mutator_head *, mutator)->runs[index];
    /* A spent cursor points at some other object. With one load for the test and the result, it
     * would be in a register that the slow path scans. */
    if (__builtin_expect(*NEAP_CAST(char *const volatile *, &run->cursor) != run->limit, 1)) {
      char *cell = run->cursor;
      run->cursor = cell + run->cell_size;
      if (!cell)
        __builtin_unreachable(); /* lets the caller's test for NULL leave the fast path */
      return cell;
    }
  }
  return neap_alloc_slow(mutator, type, count);
}

NEAP_INLINE void *neap_alloc(neap_mutator *mutator, const neap_type *type) {
  return neap_alloc_from(mutator, NEAP_CAST(const neap_type_head *, type)->run, type, 0);
}

NEAP_INLINE void *neap_alloc_array(neap_mutator *mutator, const neap_type *type, size_t count) {
  const neap_type_head *head = NEAP_CAST(const neap_type_head *, type);
  if (__builtin_expect(count >= head->count_bound, 0))
    return neap_alloc_slow(mutator, type, count);
  size_t granules = (head->size + count * head->element_size + 15) / 16;
  return neap_alloc_from(mutator, head->class_base + head->size_classes[granules], type, count);
}

NEAP_INLINE void neap_store_word(neap_mutator *mutator, void *slot, uint64_t word) {
  const neap_mutator_head *head = NEAP_CAST(const neap_mutator_head *, mutator);
  uintptr_t offset = NEAP_CAST(uintptr_t, slot) - head->heap_base;
  if (__builtin_expect(offset < head->heap_size, 1) &&
      __builtin_expect(__atomic_load_n(&head->cards[offset >> NEAP_CARD_SHIFT], __ATOMIC_RELAXED) <
                           head->card_bound,
                       0))
    neap_store_slow(mutator, slot, word);
  else /* pairs with neap_load, whose caller could otherwise see the object uninitialised */
    __atomic_store_n(NEAP_CAST(uint64_t *, slot), word, __ATOMIC_RELEASE);
}

NEAP_INLINE void neap_store(neap_mutator *mutator, void *slot, const void *pointer) {
  neap_store_word(mutator, slot, NEAP_CAST(uintptr_t, pointer));
}

NEAP_INLINE void *neap_load(const void *slot) {
  return __atomic_load_n(NEAP_CAST(void *const *, slot), __ATOMIC_ACQUIRE);
}

NEAP_INLINE uint64_t neap_load_word(const void *slot) {
  return __atomic_load_n(NEAP_CAST(const uint64_t *, slot), __ATOMIC_ACQUIRE);
}

NEAP_INLINE void neap_keep_alive(const void *object) {
  __asm__ volatile("" : : "r"(object) : "memory");
}

NEAP_INLINE void neap_safepoint(neap_mutator *mutator) {
  if (__builtin_expect(neap_run_bound(mutator) == 0, 0))
    neap_safepoint_slow(mutator);
}

NEAP_INLINE void *neap_enter(neap_mutator *mutator, void *(*call)(void *), void *arg) {
  return neap_run_bound(mutator) == 0 ? neap_enter_slow(mutator, call, arg) : call(arg);
}

NEAP_INLINE void neap_stack_switch(neap_mutator *mutator, neap_stack *from, neap_stack *to) {
  neap_mutator_head *head = NEAP_CAST(neap_mutator_head *, mutator);
  size_t card = (NEAP_CAST(uintptr_t, from) - head->heap_base) >> NEAP_CARD_SHIFT;
  if (__builtin_expect(head->resumed != from ||
                           __atomic_load_n(&head->cards[card], __ATOMIC_RELAXED) <
                               head->switch_bound ||
                           to->resumed,
                       0)) {
    neap_stack_switch_slow(mutator, from, to);
    return;
  }
  from->top = *from->top_at;
  from->resumed = false;
  to->resumed = true;
  to->next_resumed = from->next_resumed;
  *to->top_at = to->top;
  head->resumed = to;
}

NEAP_INLINE bool neap_finalizer_pending(const neap_mutator *mutator) {
  return __atomic_load_n(NEAP_CAST(const neap_mutator_head *, mutator)->finalizers_queued,
                         __ATOMIC_RELAXED) != 0;
}

NEAP_INLINE neap_heap *neap_heap_create(const neap_config *config, neap_error *error) {
  return neap_heap_create_with_defaults(config, sizeof(neap_config), NEAP_DEFAULT_OPTIONS, error);
}

NEAP_INLINE const neap_type *neap_type_register(neap_heap *heap, const neap_type_info *info,
                                                neap_error *error) {
  return neap_type_register_sized(heap, info, sizeof(neap_type_info), error);
}

NEAP_INLINE void neap_stats_read(neap_heap *heap, neap_stats *stats) {
  neap_stats_read_sized(heap, stats, sizeof(neap_stats));
}

#undef NEAP_CAST

#ifdef __cplusplus
}
#endif

#endif
