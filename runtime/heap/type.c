#include "runtime/heap/type.h"

#include "runtime/heap/heap.h"
#include "runtime/os/memory.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_TYPE_SIZE ((size_t)1 << 46)
#define MAX_MAPPED_SIZE (16 * NP_MIB)
#define MAX_RUNS ((size_t)1 << 25)

void np_types_init(np_types *types) {
  np_mutex_init(&types->lock);
  types->run_count = 1; /* run 0 stays empty: it sends large objects to the slow path */
  np_size_classes_init(&types->sizes, NP_GRANULE);
}

static void free_type(neap_type *type) {
  for (size_t i = 0; i <= type->run_count; i++)
    free(NP_GET(type->directories[i]));
  for (size_t i = 0; i < type->field_count; i++)
    free((void *)(uintptr_t)type->fields[i].name);
  free(type->fields);
  np_layout_free(&type->strong);
  np_layout_free(&type->weak);
  for (np_weakness weakness = 0; weakness < NP_WEAKNESSES; weakness++)
    np_layout_free(&type->cleared[weakness]);
  if (type->alignment > NP_GRANULE)
    free(type->sizes);
  free(type->name);
  free(type);
}

void np_types_free(np_types *types) {
  for (neap_type *type = NP_GET(types->newest), *next; type; type = next) {
    next = type->next;
    free_type(type);
  }
}

typedef struct {
  np_layout_part fixed, element;
} type_parts;

static np_layout_part part_of(size_t size, const uint64_t *mask, const uint64_t *map) {
  return map ? (np_layout_part){size, map, size / 8} : (np_layout_part){size, mask, 64};
}

static type_parts parts_of(const neap_type_info *info) {
  return (type_parts){part_of(info->size, &info->refs, info->refs_map),
                      part_of(info->element_size, &info->element_refs, info->element_refs_map)};
}

static uint64_t weak_in_fixed(const neap_type_info *info) {
  return info->weak_refs | info->late_weak_refs;
}

static uint64_t weak_in_element(const neap_type_info *info) {
  return info->element_weak_refs | info->element_late_weak_refs;
}

static bool mask_fits(size_t size, uint64_t mask) {
  np_layout_part part = part_of(size, &mask, NULL);
  return np_part_fits(&part);
}

static bool overlap(const np_layout_part *strong, uint64_t weak) {
  return strong->bit_count > 0 && (strong->bits[0] & weak) != 0;
}

static bool has_tail_slots(const neap_type_info *info) {
  return info->element_refs || info->element_refs_map || weak_in_element(info);
}

static const char *flaw_in_layout(const neap_type_info *info) {
  if (info->size > MAX_TYPE_SIZE || info->element_size > MAX_TYPE_SIZE)
    return "size or element_size is over 64 TiB";
  if ((info->refs && info->refs_map) || (info->element_refs && info->element_refs_map))
    return "give either refs or a map of them, not both";
  if (info->refs_map && info->size > MAX_MAPPED_SIZE)
    return "size is over 16 MiB, the most for refs_map";
  type_parts parts = parts_of(info);
  bool tail_slots = has_tail_slots(info);
  if (tail_slots && info->element_size > MAX_MAPPED_SIZE)
    return "element_size is over 16 MiB, the most for elements with slots";
  if (!np_part_fits(&parts.fixed) || !mask_fits(info->size, info->weak_refs))
    return "refs or weak_refs names a word that does not fit in size";
  if (!np_part_fits(&parts.element) || !mask_fits(info->element_size, info->element_weak_refs))
    return "element_refs or element_weak_refs names a word that does not fit in element_size";
  if (!mask_fits(info->size, info->late_weak_refs))
    return "late_weak_refs names a word that does not fit in size";
  if (!mask_fits(info->element_size, info->element_late_weak_refs))
    return "element_late_weak_refs names a word that does not fit in element_size";
  if (tail_slots && (info->size % 8 != 0 || info->element_size % 8 != 0))
    return "elements with slots need size and element_size to be multiples of 8";
  if (overlap(&parts.fixed, weak_in_fixed(info)) || overlap(&parts.element, weak_in_element(info)))
    return "a slot is both strong and weak";
  if (info->weak_refs & info->late_weak_refs ||
      info->element_weak_refs & info->element_late_weak_refs)
    return "a slot is both weak and late weak";
  if (info->alignment > NP_MAX_ALIGNMENT || (info->alignment & (info->alignment - 1)) != 0)
    return "alignment must be a power of two, and at most 4096";
  return NULL;
}

static const char *flaw_in(const neap_heap *heap, const neap_type_info *info) {
  const char *flaw = flaw_in_layout(info);
  if (flaw)
    return flaw;
  type_parts parts = parts_of(info);
  if (info->trace && !heap->no_barriers)
    return "a trace callback needs a heap created with no_barriers";
  if (info->no_zeroing && (has_tail_slots(info) || np_part_has_slots(&parts.fixed) ||
                           weak_in_fixed(info) || info->trace || info->destroy))
    return "no_zeroing is only for types without slots or callbacks";
  for (size_t i = 0; i < info->field_count; i++)
    if (!info->fields || !info->fields[i].name || info->fields[i].offset >= info->size)
      return "each of fields needs a name and an offset within size";
  return NULL;
}

static const char *name_of(const neap_type_info *info) {
  return info->name ? info->name : "unnamed";
}

bool np_type_check(const neap_heap *heap, const neap_type_info *info, neap_error *error) {
  const char *flaw = flaw_in(heap, info);
  return !flaw || np_fail(error, EINVAL, "type \"%.80s\": %s", name_of(info), flaw);
}

static bool build_weak_layout(np_layout *layout, const neap_type_info *info, uint64_t in_fixed,
                              uint64_t in_element) {
  type_parts parts = {part_of(info->size, &in_fixed, NULL),
                      part_of(info->element_size, &in_element, NULL)};
  return np_layout_build(layout, &parts.fixed, &parts.element);
}

static bool copy_description(neap_type *type, const neap_type_info *info) {
  type->destroy = info->destroy;
  type->trace = info->trace;
  type->data = info->data;
  type->no_zeroing = info->no_zeroing;
  type->name = strdup(name_of(info));
  if (info->field_count > 0)
    type->fields = calloc(info->field_count, sizeof *type->fields);
  for (size_t i = 0; type->fields && i < info->field_count; i++) {
    type->fields[i] = (neap_field){strdup(info->fields[i].name), info->fields[i].offset};
    if (!type->fields[i].name)
      break;
    type->field_count++;
  }
  type_parts parts = parts_of(info);
  return type->name && type->field_count == info->field_count &&
         np_layout_build(&type->strong, &parts.fixed, &parts.element) &&
         build_weak_layout(&type->weak, info, weak_in_fixed(info), weak_in_element(info)) &&
         build_weak_layout(&type->cleared[NP_EARLY_WEAK], info, info->weak_refs,
                           info->element_weak_refs) &&
         build_weak_layout(&type->cleared[NP_LATE_WEAK], info, info->late_weak_refs,
                           info->element_late_weak_refs);
}

static size_t count_bound_of(const neap_type_head *head) {
  if (head->size > NP_MAX_SMALL_CELL)
    return 0;
  return head->element_size ? (NP_MAX_SMALL_CELL - head->size) / head->element_size + 1 : SIZE_MAX;
}

static size_t runs_needed(const np_size_classes *sizes, const neap_type_info *info) {
  if (info->size > NP_MAX_CLASS_CELL)
    return 0;
  return info->element_size ? sizes->count - np_size_class_of(sizes, info->size) : 1;
}

/* Gives the type its runs, and publishes it. */
static bool enrol(np_types *types, neap_type *type) {
  np_lock(&types->lock);
  bool fits = types->run_count + type->run_count <= MAX_RUNS;
  if (fits) {
    neap_type_head *head = &type->head;
    if (type->run_count > 0) {
      head->run = types->run_count;
      head->class_base = head->run - np_size_class_of(type->sizes, head->size);
      head->count_bound = count_bound_of(head);
      types->run_count += type->run_count;
    }
    if (np_layout_has_slots(&type->weak))
      NP_SET(types->any_weak, true);
    if (np_layout_has_slots(&type->cleared[NP_LATE_WEAK]))
      NP_SET(types->any_late_weak, true);
    if (type->destroy)
      NP_SET(types->any_destructors, true);
    type->next = NP_GET(types->newest);
    type->number = type->next ? type->next->number + 1 : 0;
    atomic_store_explicit(&types->newest, type, memory_order_release);
  }
  np_unlock(&types->lock);
  return fits;
}

/* NULL if memory is short. */
static np_size_classes *sizes_for(np_types *types, size_t alignment) {
  if (alignment == NP_GRANULE)
    return &types->sizes;
  np_size_classes *sizes = calloc(1, sizeof *sizes);
  if (sizes)
    np_size_classes_init(sizes, alignment);
  return sizes;
}

const neap_type *np_type_add(neap_heap *heap, const neap_type_info *info, np_type_kind kind,
                             neap_error *error) {
  np_types *types = &heap->types;
  size_t alignment = np_max(info->alignment, NP_GRANULE);
  np_size_classes *sizes = sizes_for(types, alignment);
  size_t run_count = sizes ? runs_needed(sizes, info) : 0;
  neap_type *type =
      sizes ? calloc(1, sizeof *type + (run_count + 1) * sizeof *type->directories) : NULL;
  if (type) {
    type->head = (neap_type_head){
        .size = info->size, .element_size = info->element_size, .size_classes = sizes->by_granules};
    type->heap = heap;
    type->kind = kind;
    type->alignment = alignment;
    type->sizes = sizes;
    type->run_count = run_count;
    if (copy_description(type, info) && enrol(types, type))
      return type;
    free_type(type);
  } else if (sizes != &types->sizes) {
    free(sizes);
  }
  np_fail(error, ENOMEM, "type \"%.80s\": no memory to register it", name_of(info));
  return NULL;
}
