/* Halts threads with a signal: see runtime/heap/halting.h. */
#ifndef NP_BOEHM_SIGNALS_H
#define NP_BOEHM_SIGNALS_H

#include "runtime/boehm/state.h"

/* Programs ask which signals to leave unblocked. The second is never sent. */
#define NB_HALT_SIGNAL SIGPWR
#define NB_RESTART_SIGNAL SIGXCPU

enum { NB_UNASKED, NB_ASKED, NB_HALTED };

void nb_signals_start(neap_heap *heap);
/* For the thread itself, which runs on through a fork until it comes to the layer. */
void nb_await_release(nb_thread *self);

#endif
