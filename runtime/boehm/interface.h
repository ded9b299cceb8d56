/* What libgc.so.1 exports. Programs are compiled with the Boehm collector's own headers, which say
 * what each means; docs/from-boehm.md says where this differs. */
#ifndef NP_BOEHM_INTERFACE_H
#define NP_BOEHM_INTERFACE_H

#include <neap/neap.h>
#include <pthread.h>
#include <signal.h>

typedef unsigned long nb_word;
typedef void nb_callback(void);
typedef void *nb_function(void *argument);
typedef void *nb_out_of_memory(size_t bytes);
typedef void nb_warning(char *format, nb_word argument);
typedef void nb_finalizer(void *object, void *data);
/* Boehm's mark stack is opaque to a mark procedure, so the visitor stands in its place. */
typedef neap_visitor *nb_mark_procedure(void *object, neap_visitor *visitor, neap_visitor *limit,
                                        nb_word environment);
typedef struct {
  void *bottom;
} nb_stack_base;

typedef struct {
  nb_word heap, free, unmapped, since_collection, before_collection, uncollectable, collections,
      other_markers, reclaimed_since, reclaimed_before, freed_since, obtained;
} nb_profile;

enum { NB_SUCCESS, NB_DUPLICATE, NB_NO_MEMORY, NB_NOT_FOUND = 4 };

#pragma GCC visibility push(default)

/* ---- Variables ---- */
extern int GC_all_interior_pointers, GC_java_finalization, GC_no_dls, GC_finalize_on_demand;
extern nb_word GC_gc_no;
extern char *GC_stackbottom;
extern void *GC_least_plausible_heap_addr, *GC_greatest_plausible_heap_addr;
extern nb_callback *GC_push_other_roots;

/* ---- allocation.c ---- */
void *GC_malloc(size_t bytes);
void *GC_malloc_atomic(size_t bytes);
void *GC_malloc_ignore_off_page(size_t bytes);
void *GC_malloc_atomic_ignore_off_page(size_t bytes);
void *GC_malloc_uncollectable(size_t bytes);
void *GC_malloc_atomic_uncollectable(size_t bytes);
void *GC_generic_malloc(size_t bytes, int kind);
void *GC_malloc_kind(size_t bytes, int kind);
void *GC_malloc_explicitly_typed(size_t bytes, nb_word descriptor);
void GC_generic_malloc_many(size_t bytes, int kind, void **list);
void *GC_malloc_many(size_t bytes);
char *GC_strdup(const char *text);
char *GC_strndup(const char *text, size_t most);
void *GC_realloc(void *object, size_t bytes);
void GC_free(void *object);
void *GC_debug_malloc(size_t bytes, const char *file, int line);
void *GC_debug_malloc_atomic(size_t bytes, const char *file, int line);
void *GC_debug_malloc_uncollectable(size_t bytes, const char *file, int line);
void *GC_debug_realloc(void *object, size_t bytes, const char *file, int line);
void GC_debug_free(void *object);

/* ---- objects.c ---- */
void *GC_base(void *address);
size_t GC_size(const void *object);
int GC_is_heap_ptr(const void *address);
void *GC_is_visible(void *address);
void GC_end_stubborn_change(const void *object);
void GC_register_displacement(size_t bytes);
nb_word GC_make_descriptor(const nb_word *bitmap, size_t words);
void **GC_new_free_list(void);
unsigned GC_new_kind(void **free_list, nb_word descriptor, int adds_size, int clears);
unsigned GC_new_proc(nb_mark_procedure *procedure);
neap_visitor *GC_mark_and_push(void *object, neap_visitor *visitor, neap_visitor *limit,
                               void **source);

/* ---- rooting.c ---- */
void GC_add_roots(void *start, void *end);
void GC_remove_roots(void *start, void *end);
void GC_clear_roots(void);
void GC_push_all(void *start, void *end);
void GC_push_all_eager(void *start, void *end);
void GC_push_conditional(void *start, void *end, int all);
void GC_set_mark_bit(const void *object);

/* ---- weakness.c ---- */
int GC_general_register_disappearing_link(void **link, const void *object);
int GC_register_disappearing_link(void **link);
int GC_move_disappearing_link(void **link, void **new_link);
int GC_unregister_disappearing_link(void **link);
void GC_register_finalizer(void *object, nb_finalizer *finalizer, void *data, nb_finalizer **old,
                           void **old_data);
void GC_register_finalizer_ignore_self(void *object, nb_finalizer *finalizer, void *data,
                                       nb_finalizer **old, void **old_data);
void GC_register_finalizer_no_order(void *object, nb_finalizer *finalizer, void *data,
                                    nb_finalizer **old, void **old_data);
void GC_debug_register_finalizer_ignore_self(void *object, nb_finalizer *finalizer, void *data,
                                             nb_finalizer **old, void **old_data);
int GC_should_invoke_finalizers(void);
int GC_invoke_finalizers(void);
void *GC_call_with_alloc_lock(nb_function *function, void *argument);

/* ---- threads.c ---- */
void GC_allow_register_threads(void);
int GC_register_my_thread(const nb_stack_base *base);
int GC_unregister_my_thread(void);
int GC_thread_is_registered(void);
int GC_get_stack_base(nb_stack_base *base);
void *GC_get_my_stackbottom(nb_stack_base *base);
void GC_set_stackbottom(void *thread, const nb_stack_base *base);
void *GC_call_with_stack_base(void *(*function)(nb_stack_base *, void *), void *argument);
void *GC_do_blocking(nb_function *function, void *argument);
void *GC_call_with_gc_active(nb_function *function, void *argument);
int GC_get_suspend_signal(void);
int GC_get_thr_restart_signal(void);
int GC_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, nb_function *run,
                      void *argument);
int GC_pthread_join(pthread_t thread, void **result);
int GC_pthread_detach(pthread_t thread);
int GC_pthread_cancel(pthread_t thread);
_Noreturn void GC_pthread_exit(void *result);
int GC_pthread_sigmask(int how, const sigset_t *signals, sigset_t *old);
void *GC_dlopen(const char *path, int mode);

/* ---- control.c ---- */
void GC_init(void);
int GC_is_init_called(void);
void GC_gcollect(void);
void GC_gcollect_and_unmap(void);
int GC_collect_a_little(void);
void GC_disable(void);
void GC_enable(void);
int GC_is_disabled(void);
int GC_expand_hp(size_t bytes);
void GC_set_max_heap_size(nb_word bytes);
void GC_set_free_space_divisor(nb_word divisor);
nb_word GC_get_free_space_divisor(void);

/* ---- statistics.c ---- */
nb_word GC_get_gc_no(void);
size_t GC_get_heap_size(void);
size_t GC_get_free_bytes(void);
size_t GC_get_unmapped_bytes(void);
size_t GC_get_bytes_since_gc(void);
size_t GC_get_total_bytes(void);
void GC_get_heap_usage_safe(nb_word *heap, nb_word *unused, nb_word *unmapped,
                            nb_word *since_collection, nb_word *total);
size_t GC_get_prof_stats(nb_profile *profile, size_t size);
void GC_dump(void);

/* ---- settings.c ---- */
unsigned GC_get_version(void);
int GC_get_parallel(void);
int GC_get_full_freq(void);
nb_word GC_get_max_retries(void);
void GC_enable_incremental(void);
void GC_set_handle_fork(int mode);
void GC_set_all_interior_pointers(int on);
int GC_get_all_interior_pointers(void);
void GC_set_finalize_on_demand(int on);
int GC_get_finalize_on_demand(void);
void GC_set_java_finalization(int on);
int GC_get_java_finalization(void);
void GC_set_no_dls(int on);
int GC_get_no_dls(void);
void GC_set_dont_expand(int on);
int GC_get_dont_expand(void);
void GC_set_time_limit(unsigned long milliseconds);
unsigned long GC_get_time_limit(void);
void GC_set_push_other_roots(nb_callback *push);
nb_callback *GC_get_push_other_roots(void);
void GC_set_start_callback(nb_callback *callback);
nb_callback *GC_get_start_callback(void);
void GC_set_finalizer_notifier(nb_callback *notify);
nb_callback *GC_get_finalizer_notifier(void);
void GC_set_oom_fn(nb_out_of_memory *handler);
nb_out_of_memory *GC_get_oom_fn(void);
_Noreturn void GC_abort_on_oom(void);
void GC_set_warn_proc(nb_warning *warn);
nb_warning *GC_get_warn_proc(void);
void GC_ignore_warn_proc(char *format, nb_word argument);

#pragma GCC visibility pop

#endif
