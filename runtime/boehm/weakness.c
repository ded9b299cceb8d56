/* The program's side of disappearing links and finalizers. */
#include "collector/payment.h"
#include "runtime/boehm/chores.h"
#include "runtime/boehm/deaths.h"
#include "runtime/boehm/entry.h"
#include "runtime/os/report.h"

/* As a rule only a collection gets its memory back. */
static void charge_for_entry(nb_thread *self) {
  np_charge(self->mutator, sizeof(nb_entry));
}

static nb_entry *find_link(void **link) NP_HOLDS(nb.lock) {
  nb_entry *entry = nb_table_find(&nb_links, (uintptr_t)link);
  return entry && entry->kind == NB_LINKED ? entry : NULL;
}

static int put_link(void **link, uintptr_t hidden_target) NP_HOLDS(nb.lock) {
  nb_entry *entry = nb_table_put(&nb_links, (uintptr_t)link);
  if (!entry)
    return NB_NO_MEMORY;
  int result = entry->kind == NB_LINKED ? NB_DUPLICATE : NB_SUCCESS;
  entry->kind = NB_LINKED;
  entry->value = hidden_target;
  return result;
}

static void require_link(void **link, const char *caller) {
  NP_REQUIRE(link && (uintptr_t)link % sizeof *link == 0,
             "%s was given %p, which is no aligned address", caller, (void *)link);
}

int GC_general_register_disappearing_link(void **link, const void *object) {
  require_link(link, "GC_general_register_disappearing_link");
  nb_call call = nb_enter();
  nb_lock();
  int result = put_link(link, nb_hide((uintptr_t)object));
  nb_unlock();
  charge_for_entry(call.self);
  nb_leave(call);
  neap_keep_alive(object);
  return result;
}

int GC_register_disappearing_link(void **link) {
  void *object = GC_base(link);
  NP_REQUIRE(object, "GC_register_disappearing_link was given %p, which is in no object",
             (void *)link);
  return GC_general_register_disappearing_link(link, object);
}

static int move_link(void **link, void **new_link) NP_HOLDS(nb.lock) {
  const nb_entry *entry = find_link(link);
  if (!entry || link == new_link)
    return entry ? NB_SUCCESS : NB_NOT_FOUND;
  if (find_link(new_link))
    return NB_DUPLICATE;
  uintptr_t hidden_target = entry->value;
  nb_table_remove(&nb_links, find_link(link)); /* which leaves room for the other */
  return put_link(new_link, hidden_target);
}

int GC_move_disappearing_link(void **link, void **new_link) {
  require_link(new_link, "GC_move_disappearing_link");
  nb_call call = nb_enter();
  nb_lock();
  int result = move_link(link, new_link);
  nb_unlock();
  nb_leave(call);
  return result;
}

int GC_unregister_disappearing_link(void **link) {
  nb_call call = nb_enter();
  nb_lock();
  nb_entry *entry = find_link(link);
  if (entry)
    nb_table_remove(&nb_links, entry);
  nb_unlock();
  nb_leave(call);
  return entry != NULL;
}

/* Returns the entry as it was. */
static nb_entry set_finalizer(void *object, nb_finalizer *finalizer, void *data, nb_order order) {
  nb_call call = nb_enter();
  nb_await_revival();
  nb_lock();
  nb_entry *entry = finalizer ? nb_table_put(&nb_finalizers, (uintptr_t)object)
                              : nb_table_find(&nb_finalizers, (uintptr_t)object);
  NP_REQUIRE(entry || !finalizer, "GC_register_finalizer: no memory for another");
  nb_entry old = entry ? *entry : (nb_entry){0};
  if (finalizer)
    *entry = (nb_entry){old.hidden_key, data, (uintptr_t)finalizer, old.next, order};
  else if (entry)
    nb_table_remove(&nb_finalizers, entry);
  nb_unlock();
  charge_for_entry(call.self);
  nb_leave(call);
  return old;
}

static void register_finalizer(void *object, nb_finalizer *finalizer, void *data,
                               nb_finalizer **old, void **old_data, nb_order order) {
  const neap_heap *heap = nb_heap();
  bool is_collected = heap && np_offset_of(&heap->space, object) < heap->space.size;
  nb_entry before = is_collected ? set_finalizer(object, finalizer, data, order) : (nb_entry){0};
  neap_keep_alive(object);
  if (old)
    *old = (nb_finalizer *)before.value;
  if (old_data)
    *old_data = before.kept;
}

void GC_register_finalizer(void *object, nb_finalizer *finalizer, void *data, nb_finalizer **old,
                           void **old_data) {
  register_finalizer(object, finalizer, data, old, old_data, NB_ORDERED);
}

void GC_register_finalizer_ignore_self(void *object, nb_finalizer *finalizer, void *data,
                                       nb_finalizer **old, void **old_data) {
  register_finalizer(object, finalizer, data, old, old_data, NB_ORDERED_BUT_FOR_ITSELF);
}

void GC_register_finalizer_no_order(void *object, nb_finalizer *finalizer, void *data,
                                    nb_finalizer **old, void **old_data) {
  register_finalizer(object, finalizer, data, old, old_data, NB_UNORDERED);
}

void GC_debug_register_finalizer_ignore_self(void *object, nb_finalizer *finalizer, void *data,
                                             nb_finalizer **old, void **old_data)
    __attribute__((alias("GC_register_finalizer_ignore_self")));

int GC_should_invoke_finalizers(void) {
  return nb_has_ready_finalizers();
}

int GC_invoke_finalizers(void) {
  return nb_run_finalizers();
}

void *GC_call_with_alloc_lock(nb_function *function, void *argument) {
  nb_call call = nb_enter();
  nb_await_revival();
  nb_lock();
  void *result = function(argument);
  nb_unlock();
  nb_leave(call);
  return result;
}
