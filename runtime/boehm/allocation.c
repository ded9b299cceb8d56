/* Allocating and freeing. */
#include "runtime/api/runs.h"
#include "runtime/boehm/chores.h"
#include "runtime/boehm/entry.h"
#include "runtime/boehm/kinds.h"
#include "runtime/boehm/reuse.h"
#include "runtime/boehm/roots.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <string.h>

enum { LIST_BYTES = 4096 };

static void start(void) {
  if (!nb_self)
    nb_leave(nb_enter());
}

static const neap_type *type_of_kind(int kind, const char *caller) {
  start();
  NP_REQUIRE(kind >= 0 && kind < NB_MOST_KINDS && nb_kinds[kind],
             "%s was given %d, which is no kind", caller, kind);
  return nb_kinds[kind];
}

static size_t padded(size_t bytes) {
  return np_min(bytes, PTRDIFF_MAX) + NP_GET(nb.padding);
}

static void *take(nb_thread *self, const neap_type *type, size_t bytes) {
  bytes = np_max(bytes, type->head.size);
  void *object = nb_reuse(&self->freed, type, bytes);
  return object ? object
                : neap_alloc_array(self->mutator, type, np_divide_up(bytes - type->head.size, 8));
}

static bool make_uncollectable(void *object) {
  nb_lock();
  nb_entry *entry = nb_table_put(&nb_uncollectable, (uintptr_t)object);
  if (entry)
    entry->kept = object;
  nb_unlock();
  return entry != NULL;
}

static void *run_out(size_t bytes) {
  static char format[] = "GC Warning: Out of Memory! Neap has no room for %lu bytes\n";
  NP_GET(nb.on_warning)(format, bytes);
  errno = ENOMEM;
  return NP_GET(nb.on_out_of_memory)(bytes);
}

static void *allocate(const neap_type *type, size_t bytes) {
  int saved = errno;
  nb_do_chores();
  nb_call call = nb_enter();
  void *object = take(call.self, type, padded(bytes));
  if (object && nb_is_uncollectable(type) && !make_uncollectable(object))
    object = NULL;
  nb_poll_and_leave(call);
  errno = saved;
  return object ? object : run_out(bytes);
}

__attribute__((noinline)) static void *allocate_kind(size_t bytes, int kind) {
  return allocate(type_of_kind(kind, "GC_generic_malloc"), bytes);
}

__attribute__((noinline)) static void *poll_with(nb_thread *self, void *object) {
  nb_poll_and_step_out(self);
  return object;
}

/* The inline path of neap_alloc_array, inside the layer. A thread that is blocked, or halted for a
 * fork, has its poll armed. */
__attribute__((always_inline)) static inline void *allocate_quickly(size_t bytes, int kind) {
  nb_thread *self = nb_self;
  if (__builtin_expect(!self || bytes >= NP_MAX_SMALL_CELL || NP_GET(self->depth) > 0, 0))
    return allocate_kind(bytes, kind);
  const neap_type_head *type = &nb_kinds[kind]->head;
  size_t index =
      type->class_base + type->size_classes[np_divide_up(bytes + NP_GET(nb.padding), NP_GRANULE)];
  void *cell = NULL;
  nb_set_depth(self, 1);
  if (__builtin_expect(index < neap_run_bound(self->mutator), 1)) {
    neap_run *run = &self->mutator->head.runs[index];
    if (__builtin_expect(run->cursor != run->limit, 1)) {
      cell = run->cursor;
      run->cursor += run->cell_size;
    } else {
      cell = nb_reuse_from(&self->freed, index);
    }
  }
  nb_set_depth(self, 0);
  if (__builtin_expect(!cell, 0))
    return allocate_kind(bytes, kind);
  return __builtin_expect(NP_GET(self->owes_poll), 0) ? poll_with(self, cell) : cell;
}

void *GC_malloc(size_t bytes) {
  return allocate_quickly(bytes, NB_SCANNED);
}

void *GC_malloc_atomic(size_t bytes) {
  return allocate_quickly(bytes, NB_ATOMIC);
}

void *GC_malloc_ignore_off_page(size_t bytes) __attribute__((alias("GC_malloc")));
void *GC_malloc_atomic_ignore_off_page(size_t bytes) __attribute__((alias("GC_malloc_atomic")));

void *GC_malloc_uncollectable(size_t bytes) {
  return allocate_kind(bytes, NB_UNCOLLECTABLE);
}

void *GC_malloc_atomic_uncollectable(size_t bytes) {
  return allocate_kind(bytes, NB_ATOMIC_UNCOLLECTABLE);
}

void *GC_generic_malloc(size_t bytes, int kind) {
  return kind == NB_ATOMIC || kind == NB_SCANNED ? allocate_quickly(bytes, kind)
                                                 : allocate_kind(bytes, kind);
}

void *GC_malloc_kind(size_t bytes, int kind) __attribute__((alias("GC_generic_malloc")));

void *GC_malloc_explicitly_typed(size_t bytes, nb_word descriptor) {
  start();
  nb_thread *self = nb_self;
  if (!self->last_type || self->last_descriptor != descriptor) {
    nb_call call = nb_enter();
    nb_lock();
    self->last_type = nb_type_for(descriptor, "GC_malloc_explicitly_typed");
    self->last_descriptor = descriptor;
    nb_unlock();
    nb_leave(call);
  }
  return allocate(self->last_type, bytes);
}

/* Links more cells to the first, with no safepoint: the links of atomic ones keep nothing alive. */
static void extend_list(neap_mutator *mutator, const neap_type *type, void **last) {
  const np_block *block = nb_block_of(last);
  size_t cell_size = block->cell_size;
  size_t index = cell_size < LIST_BYTES
                     ? type->head.class_base + np_size_class_of(type->sizes, cell_size)
                     : SIZE_MAX;
  neap_run *run = index < mutator->run_count ? &mutator->head.runs[index] : NULL;
  for (size_t room = LIST_BYTES; run && room > 0 && !mutator->heap->options.collect_every;) {
    if (run->cursor == run->limit && !(run->block && np_run_advance(mutator, run, type)))
      break;
    char *cell = run->cursor;
    for (const char *end = cell + np_min((size_t)(run->limit - cell), room); cell < end;
         cell += cell_size) {
      *last = cell;
      last = (void *)cell;
    }
    room = np_excess(room, (size_t)(cell - run->cursor));
    run->cursor = cell;
  }
  *last = NULL;
}

void GC_generic_malloc_many(size_t bytes, int kind, void **list) {
  const neap_type *type = type_of_kind(kind, "GC_generic_malloc_many");
  NP_REQUIRE(!nb_is_uncollectable(type),
             "GC_generic_malloc_many: Neap makes no lists of uncollectable objects");
  int saved = errno;
  nb_do_chores();
  nb_call call = nb_enter();
  void *first = take(call.self, type, np_min(bytes, PTRDIFF_MAX));
  if (first)
    extend_list(call.self->mutator, type, first);
  *list = first;
  nb_poll_and_leave(call);
  errno = saved;
}

void *GC_malloc_many(size_t bytes) {
  void *list;
  start();
  GC_generic_malloc_many(padded(bytes), NB_SCANNED, &list);
  return list;
}

char *GC_strndup(const char *text, size_t most) {
  size_t length = strnlen(text, most);
  char *copy = allocate_quickly(length + 1, NB_ATOMIC);
  if (copy)
    *(char *)mempcpy(copy, text, length) = '\0';
  return copy;
}

char *GC_strdup(const char *text) {
  return text ? GC_strndup(text, PTRDIFF_MAX) : NULL;
}

static const np_block *block_of_object(const void *object, const char *caller) {
  const neap_heap *heap = nb_heap();
  const np_space *space = heap ? &heap->space : NULL;
  size_t offset = space ? np_offset_of(space, object) : 0;
  NP_REQUIRE(space && offset < np_extent(&space->decoder) &&
                 NP_GET(space->blocks[np_block_of(offset)].directory) &&
                 np_cell_offset(space, np_cell_of(space, offset)) == offset,
             "%s was given %p, which is not the start of a collected object", caller, object);
  return nb_block_of(object);
}

void GC_free(void *object) {
  if (!object)
    return;
  bool is_uncollectable = nb_is_uncollectable(np_block_type(block_of_object(object, "GC_free")));
  nb_call call = nb_enter();
  if (is_uncollectable) {
    nb_lock();
    nb_entry *entry = nb_table_find(&nb_uncollectable, (uintptr_t)object);
    NP_REQUIRE(entry, "GC_free was given %p, which has been freed already", object);
    nb_table_remove(&nb_uncollectable, entry);
    nb_unlock();
  }
  nb_keep_freed(&call.self->freed, object);
  nb_leave(call);
}

void *GC_realloc(void *object, size_t bytes) {
  if (!object)
    return allocate_quickly(bytes, NB_SCANNED);
  if (bytes == 0) {
    GC_free(object);
    return NULL;
  }
  const np_block *block = block_of_object(object, "GC_realloc");
  const neap_type *type = np_block_type(block);
  size_t size = block->cell_size;
  if (padded(bytes) <= size && np_round_up(padded(bytes), NP_GRANULE) > size / 2) {
    if (!type->no_zeroing)
      memset((char *)object + bytes, 0, size - bytes);
    return object;
  }
  void *moved = allocate(type, bytes);
  if (moved) {
    memcpy(moved, object, np_min(bytes, size));
    GC_free(object);
  }
  return moved;
}

/* ---- With GC_DEBUG. Objects get no header, and nothing is checked ---- */

static void *allocate_at(size_t bytes, int kind, const char *file, int line) {
  (void)file;
  (void)line;
  return GC_generic_malloc(bytes, kind);
}

void *GC_debug_malloc(size_t bytes, const char *file, int line) {
  return allocate_at(bytes, NB_SCANNED, file, line);
}

void *GC_debug_malloc_atomic(size_t bytes, const char *file, int line) {
  return allocate_at(bytes, NB_ATOMIC, file, line);
}

void *GC_debug_malloc_uncollectable(size_t bytes, const char *file, int line) {
  return allocate_at(bytes, NB_UNCOLLECTABLE, file, line);
}

void *GC_debug_realloc(void *object, size_t bytes, const char *file, int line) {
  return object ? GC_realloc(object, bytes) : allocate_at(bytes, NB_SCANNED, file, line);
}

void GC_debug_free(void *object) __attribute__((alias("GC_free")));
