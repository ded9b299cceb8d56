/* Boehm's environment variables and settings, as options of a heap. */
#ifndef NP_BOEHM_ENVIRONMENT_H
#define NP_BOEHM_ENVIRONMENT_H

#include "runtime/boehm/state.h"

extern _Atomic nb_word nb_free_space_divisor;

/* Boehm lets a heap grow by twice what it has traced, divided by the divisor. In percent. */
unsigned nb_heap_growth(void);
/* NEAP_OPTIONS overrides those variables. Ends the process if either is wrong. */
neap_heap *nb_create_heap(void);

#endif
