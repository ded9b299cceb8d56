/* Asking about objects, and describing them. */
#include "runtime/boehm/entry.h"
#include "runtime/boehm/kinds.h"

static void copy_cell(const neap_cell *cell, void *copy) {
  *(neap_cell *)copy = *cell;
}

/* Zeros if the address is in no cell. */
static neap_cell cell_at(const void *address) {
  neap_cell cell = {0};
  if (nb_heap())
    neap_inspect(nb_heap(), address, copy_cell, &cell);
  return (uintptr_t)address - (uintptr_t)cell.start < cell.size ? cell : (neap_cell){0};
}

void *GC_base(void *address) {
  return (void *)(uintptr_t)cell_at(address).start;
}

size_t GC_size(const void *object) {
  return cell_at(object).size;
}

int GC_is_heap_ptr(const void *address) {
  return nb_heap() && neap_inspect(nb_heap(), address, NULL, NULL);
}

/* Boehm's checks nothing either, once it is built for threads. */
void *GC_is_visible(void *address) {
  return address;
}

/* The kernel sees every write. */
void GC_end_stubborn_change(const void *object) {
  (void)object;
}

/* Every interior pointer counts. */
void GC_register_displacement(size_t bytes) {
  (void)bytes;
}

nb_word GC_make_descriptor(const nb_word *bitmap, size_t words) {
  nb_call call = nb_enter();
  nb_lock();
  nb_word descriptor = nb_describe(bitmap, words);
  nb_unlock();
  nb_leave(call);
  return descriptor;
}

/* It is only ever passed to GC_new_kind, or found empty. */
void **GC_new_free_list(void) {
  enum { SIZES = 256 };
  static void *empty[SIZES];
  return empty;
}

unsigned GC_new_kind(void **free_list, nb_word descriptor, int adds_size, int clears) {
  (void)free_list;
  (void)clears; /* all are */
  nb_call call = nb_enter();
  nb_lock();
  unsigned kind = nb_add_kind(descriptor, adds_size);
  nb_unlock();
  nb_leave(call);
  return kind;
}

unsigned GC_new_proc(nb_mark_procedure *procedure) {
  nb_call call = nb_enter();
  nb_lock();
  unsigned number = nb_add_procedure(procedure);
  nb_unlock();
  nb_leave(call);
  return number;
}

neap_visitor *GC_mark_and_push(void *object, neap_visitor *visitor, neap_visitor *limit,
                               void **source) {
  (void)limit;
  (void)source;
  np_visit_word(visitor, (uintptr_t)object);
  return visitor;
}
