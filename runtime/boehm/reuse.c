#include "runtime/boehm/reuse.h"

#include "runtime/boehm/kinds.h"
#include "runtime/os/memory.h"

#include <stdlib.h>
#include <string.h>

/* Beyond this, memory that may never be wanted again matters more than faulting it back in. */
#define LARGEST_KEPT_RESIDENT (4 * NP_MIB)

static size_t run_for(const neap_type *type, size_t bytes) {
  return type->head.class_base + np_size_class_of(type->sizes, bytes);
}

static bool has_list(nb_freed *freed, size_t run) {
  if (run < freed->list_count)
    return true;
  size_t count = 2 * run;
  void **lists = reallocarray(freed->lists, count, sizeof *lists);
  if (!lists)
    return false;
  memset(lists + freed->list_count, 0, (count - freed->list_count) * sizeof *lists);
  freed->lists = lists;
  freed->list_count = count;
  return true;
}

static void keep_large(nb_freed *freed, void *object, size_t bytes) {
  if (bytes > LARGEST_KEPT_RESIDENT && !np_release_and_zero(object, bytes))
    return;
  size_t place = 0;
  while (place < NB_FREED_LARGE && freed->large[place])
    place++;
  if (place == NB_FREED_LARGE) {
    place = freed->next_large++ % NB_FREED_LARGE;
    (void)np_release_pages(freed->large[place], nb_block_of(freed->large[place])->cell_size);
  }
  freed->large[place] = object;
}

void nb_keep_freed(nb_freed *freed, void *object) {
  const np_block *block = nb_block_of(object);
  const neap_type *type = np_block_type(block);
  size_t bytes = block->cell_size;
  freed->has_any = true;
  if (np_block_is_large(block)) {
    keep_large(freed, object, bytes);
    return;
  }
  size_t run = run_for(type, bytes);
  if (!has_list(freed, run))
    return;
  if (!type->no_zeroing)
    memset(object, 0, bytes);
  *(void **)object = freed->lists[run];
  freed->lists[run] = object;
}

static void *reuse_large(nb_freed *freed, const neap_type *type, size_t bytes) {
  for (void **place = freed->large; place < freed->large + NB_FREED_LARGE; place++) {
    void *object = *place;
    const np_block *block = object ? nb_block_of(object) : NULL;
    size_t size = block && np_block_type(block) == type ? block->cell_size : 0;
    if (size < bytes || size / 2 > bytes)
      continue;
    *place = NULL;
    return type->no_zeroing || size > LARGEST_KEPT_RESIDENT ? object : memset(object, 0, size);
  }
  return NULL;
}

void *nb_reuse(nb_freed *freed, const neap_type *type, size_t bytes) {
  if (!freed->has_any)
    return NULL;
  void *cell = bytes <= NP_MAX_CLASS_CELL && type->run_count > 0
                   ? nb_reuse_from(freed, run_for(type, bytes))
                   : NULL;
  return cell || bytes <= NP_MAX_SMALL_CELL ? cell : reuse_large(freed, type, bytes);
}
