/* Numbers and names as people read them. */
#ifndef NEAP_BENCH_UNITS_H
#define NEAP_BENCH_UNITS_H

#include <jansson.h>

typedef struct {
  char text[96];
} cell;

cell show_time(double ns);
cell show_bytes(double bytes);
/* A member of `object` in the unit that `metric` ends in, or a dash if it is not a number. */
cell show(const json_t *object, const char *key, const char *metric);
/* Text from outside, shortened, and without the characters that would steer a terminal. */
cell show_name(const char *name);

#endif
