/* Settings that need no heap. */
#include "runtime/boehm/state.h"
#include "runtime/os/report.h"

#include <stdlib.h>

/* Those of the release whose interface this is. */
enum { VERSION = 8 << 16 | 2 << 8 | 2, FULL_FREQUENCY = 19, NO_TIME_LIMIT = 999999 };

unsigned GC_get_version(void) {
  return VERSION;
}

void GC_set_all_interior_pointers(int on) {
  GC_all_interior_pointers = on != 0;
  NP_SET(nb.padding, on != 0);
}

int GC_get_all_interior_pointers(void) {
  return GC_all_interior_pointers;
}

void GC_set_finalize_on_demand(int on) {
  GC_finalize_on_demand = on;
}

int GC_get_finalize_on_demand(void) {
  return GC_finalize_on_demand;
}

void GC_set_no_dls(int on) {
  GC_no_dls = on;
}

int GC_get_no_dls(void) {
  return GC_no_dls;
}

void GC_set_push_other_roots(nb_callback *push) {
  GC_push_other_roots = push;
}

nb_callback *GC_get_push_other_roots(void) {
  return GC_push_other_roots;
}

void GC_set_start_callback(nb_callback *callback) {
  NP_SET(nb.on_start, callback);
}

nb_callback *GC_get_start_callback(void) {
  return NP_GET(nb.on_start);
}

void GC_set_finalizer_notifier(nb_callback *notify) {
  NP_SET(nb.on_finalizers, notify);
}

nb_callback *GC_get_finalizer_notifier(void) {
  return NP_GET(nb.on_finalizers);
}

void GC_set_oom_fn(nb_out_of_memory *handler) {
  NP_SET(nb.on_out_of_memory, handler);
}

nb_out_of_memory *GC_get_oom_fn(void) {
  return NP_GET(nb.on_out_of_memory);
}

void GC_set_warn_proc(nb_warning *warn) {
  NP_SET(nb.on_warning, warn);
}

nb_warning *GC_get_warn_proc(void) {
  return NP_GET(nb.on_warning);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is Boehm's */
void GC_ignore_warn_proc(char *format, nb_word argument) {
  (void)format;
  (void)argument;
}

void GC_abort_on_oom(void) {
  np_write_line((char[]){"out of memory"});
  exit(EXIT_FAILURE); /* NOLINT(concurrency-mt-unsafe): as Boehm does */
}

/* ---- These ask for what is always so, or only tune Boehm's own pacing ---- */

static _Atomic int expands_only_if_forced;
static _Atomic unsigned long time_limit = NO_TIME_LIMIT;

void GC_enable_incremental(void) {}

void GC_set_handle_fork(int mode) {
  (void)mode;
}

void GC_set_java_finalization(int on) {
  GC_java_finalization = on;
}

int GC_get_java_finalization(void) {
  return GC_java_finalization;
}

void GC_set_dont_expand(int on) {
  NP_SET(expands_only_if_forced, on);
}

int GC_get_dont_expand(void) {
  return NP_GET(expands_only_if_forced);
}

void GC_set_time_limit(unsigned long milliseconds) {
  NP_SET(time_limit, milliseconds);
}

unsigned long GC_get_time_limit(void) {
  return NP_GET(time_limit);
}

int GC_get_full_freq(void) {
  return FULL_FREQUENCY;
}

nb_word GC_get_max_retries(void) {
  return 0;
}

/* Mark procedures are called one at a time. */
int GC_get_parallel(void) {
  return 0;
}
