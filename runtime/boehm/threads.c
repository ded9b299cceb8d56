/* Threads and their stacks. */
#include "runtime/boehm/entry.h"
#include "runtime/boehm/roots.h"
#include "runtime/os/report.h"

#include <dlfcn.h>
#include <semaphore.h>

void GC_allow_register_threads(void) {
  nb_leave(nb_enter());
}

int GC_register_my_thread(const nb_stack_base *base) {
  if (nb_self)
    return NB_DUPLICATE;
  nb_call call = nb_enter();
  /* On its own stack the true bottom is safer: the thread may return above this one. */
  np_native_stack own = call.self->mutator->stack;
  own.pointer = base->bottom;
  if (!np_native_stack_is_whole(&own))
    *call.self->stack_bottom = base->bottom;
  nb_leave(call);
  return NB_SUCCESS;
}

int GC_unregister_my_thread(void) {
  if (nb_self)
    nb_unregister(nb_enter().self);
  return NB_SUCCESS;
}

int GC_thread_is_registered(void) {
  return nb_self != NULL;
}

int GC_get_stack_base(nb_stack_base *base) {
  np_native_stack stack;
  NP_REQUIRE(np_native_stack_find(&stack) == 0, "GC_get_stack_base cannot find the stack");
  base->bottom = (void *)(uintptr_t)stack.high;
  return NB_SUCCESS;
}

void *GC_get_my_stackbottom(nb_stack_base *base) {
  nb_call call = nb_enter();
  base->bottom = *call.self->stack_bottom;
  nb_leave(call);
  return call.self;
}

void GC_set_stackbottom(void *thread, const nb_stack_base *base) {
  const nb_thread *record = thread ? thread : nb_self;
  *(record ? record->stack_bottom : &GC_stackbottom) = base->bottom;
}

void *GC_call_with_stack_base(void *(*function)(nb_stack_base *, void *), void *argument) {
  nb_stack_base base = {__builtin_frame_address(0)};
  return function(&base, argument);
}

typedef struct {
  nb_function *function;
  void *argument;
} callback;

static void *call_outside(void *context) {
  const callback *wanted = context;
  nb_thread *self = nb_self;
  unsigned depth = NP_GET(self->depth);
  nb_set_depth(self, 0);
  void *result = wanted->function(wanted->argument);
  nb_set_depth(self, depth);
  return result;
}

void *GC_do_blocking(nb_function *function, void *argument) {
  nb_call call = nb_enter();
  void *result = neap_blocking(call.self->mutator, call_outside, &(callback){function, argument});
  nb_poll_and_leave(call);
  return result;
}

void *GC_call_with_gc_active(nb_function *function, void *argument) {
  nb_call call = nb_enter();
  nb_poll_and_step_out(call.self);
  void *result = function(argument);
  nb_step_in(call.self);
  nb_leave(call);
  return result;
}

int GC_get_suspend_signal(void) {
  return NB_HALT_SIGNAL;
}

int GC_get_thr_restart_signal(void) {
  return NB_RESTART_SIGNAL;
}

int GC_pthread_sigmask(int how, const sigset_t *signals, sigset_t *old) {
  if (!signals || how == SIG_UNBLOCK)
    return pthread_sigmask(how, signals, old);
  sigset_t allowed = *signals;
  sigdelset(&allowed, NB_HALT_SIGNAL);
  return pthread_sigmask(how, &allowed, old);
}

/* Each pause looks for the libraries that there are. */
void *GC_dlopen(const char *path, int mode) {
  return dlopen(path, mode);
}

/* ---- Threads that the layer starts, whose results it keeps until they are joined ---- */

static void keep_result(void *result, bool is_new) {
  static uintptr_t serial; /* under the lock */
  nb_call call = nb_enter();
  nb_lock();
  nb_entry *entry = is_new ? nb_table_put(&nb_results, pthread_self())
                           : nb_table_find(&nb_results, pthread_self());
  NP_REQUIRE(entry || !is_new, "GC_pthread_create: no memory for another thread");
  if (entry) {
    entry->kept = result;
    entry->value = is_new ? ++serial : entry->value;
  }
  nb_unlock();
  nb_leave(call);
}

/* Returns the serial number of the thread with that id, or 0. Forgets it if that is `ended`. */
static uintptr_t look_up(pthread_t thread, uintptr_t ended) {
  nb_call call = nb_enter();
  nb_lock();
  nb_entry *entry = nb_table_find(&nb_results, thread);
  uintptr_t serial = entry ? entry->value : 0;
  if (entry && serial == ended)
    nb_table_remove(&nb_results, entry);
  nb_unlock();
  nb_leave(call);
  return serial;
}

/* On the creator's stack, which keeps the argument until the new thread's does. */
typedef struct {
  callback start;
  bool is_joinable;
  sem_t registered;
} launch;

static void *run_thread(void *context) {
  launch *order = context;
  nb_leave(nb_enter());
  if (order->is_joinable)
    keep_result(NULL, true);
  callback start = order->start;
  sem_post(&order->registered);
  void *result = start.function(start.argument);
  keep_result(result, false);
  return result;
}

int GC_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, nb_function *run,
                      void *argument) {
  nb_leave(nb_enter());
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes)
    pthread_attr_getdetachstate(attributes, &state);
  launch order = {.start = {run, argument}, .is_joinable = state == PTHREAD_CREATE_JOINABLE};
  sem_init(&order.registered, 0, 0);
  int result = pthread_create(thread, attributes, run_thread, &order);
  int cancellation = np_cancellation_off();
  while (result == 0 && sem_wait(&order.registered) != 0)
    continue;
  np_cancellation_restore(cancellation);
  sem_destroy(&order.registered);
  return result;
}

int GC_pthread_join(pthread_t thread, void **result) {
  uintptr_t serial = look_up(thread, 0);
  int error = pthread_join(thread, result);
  if (error == 0)
    look_up(thread, serial);
  return error;
}

int GC_pthread_detach(pthread_t thread) {
  uintptr_t serial = look_up(thread, 0);
  int error = pthread_detach(thread);
  if (error == 0)
    look_up(thread, serial);
  return error;
}

int GC_pthread_cancel(pthread_t thread) {
  return pthread_cancel(thread);
}

void GC_pthread_exit(void *result) {
  if (nb_self)
    keep_result(result, false);
  pthread_exit(result);
}
