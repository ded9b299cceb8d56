#include "runtime/boehm/roots.h"

#include "runtime/boehm/deaths.h"
#include "runtime/boehm/pushing.h"
#include "runtime/boehm/signals.h"
#include "runtime/os/report.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  uintptr_t start, end;
} range;

typedef struct {
  range bytes;
  bool is_static;
} added_range;

nb_table nb_uncollectable, nb_results;

/* Under the lock. */
static added_range *added;
static size_t added_count, added_capacity;

void nb_add_roots(const char *start, const char *end, bool is_static) {
  for (size_t i = 0; i < added_count; i++)
    if (added[i].bytes.start <= (uintptr_t)start && (uintptr_t)end <= added[i].bytes.end)
      return;
  if (added_count == added_capacity) {
    added_capacity = 2 * added_capacity + 16;
    added_range *grown = reallocarray(added, added_capacity, sizeof *added);
    NP_REQUIRE(grown, "GC_add_roots: no memory for another range");
    added = grown;
  }
  added[added_count++] = (added_range){{(uintptr_t)start, (uintptr_t)end}, is_static};
}

void nb_remove_roots(uintptr_t start, uintptr_t end) {
  for (size_t i = added_count; i-- > 0;)
    if (start <= added[i].bytes.start && added[i].bytes.end <= end)
      added[i] = added[--added_count];
}

static void visit_range(neap_visitor *visitor, range bytes, bool is_static) {
  uintptr_t start = np_round_up(bytes.start, 8);
  if (start < bytes.end)
    (is_static ? neap_visit_static : neap_visit)(visitor, (const void *)start,
                                                 (bytes.end - start) / 8);
}

void nb_push_range(const char *start, const char *end, const char *caller) {
  neap_visitor *visitor = nb_pushing_visitor(caller);
  if (visitor)
    visit_range(visitor, (range){(uintptr_t)start, (uintptr_t)end}, false);
}

static range range_of(const struct dl_phdr_info *module, const ElfW(Phdr) * segment) {
  uintptr_t start = module->dlpi_addr + segment->p_vaddr;
  return (range){start, start + segment->p_memsz};
}

static int has_range(struct dl_phdr_info *module, size_t size, void *context) {
  (void)size;
  const range *wanted = context;
  for (size_t i = 0; i < module->dlpi_phnum; i++) {
    range data = range_of(module, &module->dlpi_phdr[i]);
    if (module->dlpi_phdr[i].p_type == PT_LOAD && data.start <= wanted->start &&
        wanted->end <= data.end)
      return true;
  }
  return false;
}

bool nb_is_static(const char *start, const char *end) {
  return dl_iterate_phdr(has_range, &(range){(uintptr_t)start, (uintptr_t)end});
}

/* The program itself comes first, and GC_no_dls stops it there. */
static int visit_module(struct dl_phdr_info *module, size_t size, void *visitor) {
  (void)size;
  const ElfW(Phdr) *end = module->dlpi_phdr + module->dlpi_phnum;
  range constant = {0};
  for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < end; segment++)
    if (segment->p_type == PT_GNU_RELRO)
      constant = range_of(module, segment);
  for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < end; segment++) {
    range data = range_of(module, segment);
    if (constant.start <= data.start && data.start < constant.end)
      data.start = constant.end;
    if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
      visit_range(visitor, data, true);
  }
  return GC_no_dls;
}

static void visit_stack(const nb_thread *thread, neap_visitor *visitor) {
  np_native_stack own = thread->mutator->stack;
  if (atomic_load(&thread->halting) == NB_HALTED)
    own.pointer = thread->halted_at;
  const char *bottom = *thread->stack_bottom;
  NP_REQUIRE(own.pointer <= bottom && (bottom != own.high || np_native_stack_is_whole(&own)),
             "thread %d is on a stack that the collector does not know: call GC_set_stackbottom "
             "before switching stacks",
             thread->mutator->thread_id);
  visit_range(visitor, (range){(uintptr_t)own.pointer, (uintptr_t)bottom}, false);
}

static void forget_freed(nb_freed *freed) {
  if (!freed->has_any)
    return;
  if (freed->lists)
    memset(freed->lists, 0, freed->list_count * sizeof *freed->lists);
  *freed = (nb_freed){.lists = freed->lists, .list_count = freed->list_count};
}

static void visit_threads(neap_visitor *visitor) NP_LOCKING_UNCHECKED {
  for (np_roster_list list = 0; list < NP_ROSTER_LISTS; list++)
    NP_EACH_IN(&nb_heap()->world.roster, list, mutator) {
      nb_thread *thread = np_is_detached(mutator) ? NULL : atomic_load(&mutator->guest);
      if (thread) {
        visit_stack(thread, visitor);
        forget_freed(&thread->freed);
      }
    }
}

void nb_visit_roots(neap_visitor *visitor, void *unused) {
  (void)unused;
  nb_begin_pushing(); /* the start callback may change the roots */
  dl_iterate_phdr(visit_module, visitor);
  for (size_t i = 0; i < added_count; i++)
    visit_range(visitor, added[i].bytes, added[i].is_static);
  nb_table_visit(&nb_uncollectable, visitor);
  nb_table_visit(&nb_results, visitor);
  nb_deaths_visit(visitor);
  nb_push(visitor);
  visit_threads(visitor); /* last, since that callback may have moved their bottoms */
}
