/* Types. A type is constant once registered.
 *
 * A *run* is a row of free cells that one thread allocates from. Every thread has an array of runs,
 * in which a type owns some places: one for each size class that its objects can fall into. */
#ifndef NP_HEAP_TYPE_H
#define NP_HEAP_TYPE_H

#include "runtime/heap/layout.h"
#include "runtime/heap/size_classes.h"

typedef enum { NP_ORDINARY, NP_EPHEMERON, NP_STACK } np_type_kind;

/* When a weak slot is cleared: before finalizers revive objects, or after. */
typedef enum { NP_EARLY_WEAK, NP_LATE_WEAK, NP_WEAKNESSES } np_weakness;

/* The library's own types, registered on first use. */
typedef enum {
  NP_WEAK_TYPE,
  NP_EPHEMERON_TYPE,
  NP_COROUTINE_TYPE,
  NP_VALUE_STACK_TYPE,
  NP_BUILTIN_TYPES
} np_builtin_type;

struct neap_type {
  neap_type_head head;
  neap_heap *heap;
  neap_type *next; /* registered before this one */
  size_t number;   /* counts from 0 in order of registration */
  char *name;
  np_type_kind kind;
  np_layout strong, weak;
  np_layout cleared[NP_WEAKNESSES]; /* the two parts of `weak` */
  size_t alignment;                 /* bytes */
  np_size_classes *sizes;           /* the heap's, unless that is more than a granule */
  void (*destroy)(void *object, void *data);
  void (*trace)(void *object, neap_visitor *visitor, void *data);
  void *data;
  neap_field *fields;
  size_t field_count;
  bool no_zeroing;
  /* One directory for each of the type's runs, then one for large objects. Each is made on first
   * use and published with release order, for the acquire in np_directory_of. */
  size_t run_count;
  _Atomic(np_directory *) directories[];
};

typedef struct {
  np_size_classes sizes; /* constant */

  np_mutex lock; /* for writing the rest, which is read without it by acquire loads */
  _Atomic(neap_type *) newest;
  _Atomic(const neap_type *) builtin[NP_BUILTIN_TYPES];
  _Atomic bool any_weak, any_late_weak, any_destructors;
  size_t run_count;
} np_types;

void np_types_init(np_types *types);
void np_types_free(np_types *types);

/* Whether the heap can take the type. */
bool np_type_check(const neap_heap *heap, const neap_type_info *info, neap_error *error);
/* `info` has passed np_type_check. */
const neap_type *np_type_add(neap_heap *heap, const neap_type_info *info, np_type_kind kind,
                             neap_error *error);

/* Whether the marker has anything to do in the type's objects. */
static inline bool np_type_is_traced(const neap_type *type) {
  return np_layout_has_slots(&type->strong) || type->kind != NP_ORDINARY || type->trace;
}

/* Whether a program can tell, from the type's objects, that something has died. */
static inline bool np_type_shows_deaths(const neap_type *type) {
  return type->destroy || type->kind == NP_EPHEMERON || np_layout_has_slots(&type->weak);
}

#endif
