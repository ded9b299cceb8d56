/* The other end of the library's probes. Set these before creating a heap. */
#ifndef TSAN_SUPPORT_PROBES_H
#define TSAN_SUPPORT_PROBES_H

#include "runtime/heap/probes.h"

#include <stdint.h>

void plant_fault(np_planted_fault fault);
/* `hook` runs at every protocol step, on the thread that takes it. */
void hook_steps(void (*hook)(np_protocol_step step));
/* Hooks the steps to random yields and naps. */
void delay_steps(uint64_t seed);

#endif
