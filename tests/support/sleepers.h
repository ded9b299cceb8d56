/* Threads that stay blocked, each with the only reference to a mortal in a deep C frame. */
#ifndef TESTS_SUPPORT_SLEEPERS_H
#define TESTS_SUPPORT_SLEEPERS_H

#include "tests/support/waiting.h"

#define SLEEPER_BYTES (16 * KIB)

typedef struct sleepers sleepers;

/* Returns once all are blocked. The mortals' ids count from 0. */
sleepers *sleepers_start(fixture *f, size_t count);
/* Where one of them keeps its mortal. It expects to find one with the same id there. */
node **sleeper_slot(const sleepers *all, size_t index);
/* Joins them, and asserts that each has found its mortal intact. */
void sleepers_wake(sleepers *all);

#endif
