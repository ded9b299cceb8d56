/* Order statistics of JSON arrays of numbers. */
#ifndef NEAP_BENCH_NUMBERS_H
#define NEAP_BENCH_NUMBERS_H

#include <jansson.h>

/* From malloc. */
double *numbers_sorted(const json_t *numbers);
/* A whole number if the first one is. Null if there are none. */
json_t *numbers_median(const json_t *numbers);

#endif
