/* What the generated loops and the driver share. It does not include Neap's header, so that some
 * generated code can stand for a file that knows nothing of Neap. */
#ifndef TESTS_OPTIMISER_SHAPES_H
#define TESTS_OPTIMISER_SHAPES_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct neap_mutator;

typedef struct {
  const char *name;
  /* `n` counts the elements, and is a multiple of 4. `low` is a first index far from 0. */
  long (*run)(struct neap_mutator *me, long n, long low);
  size_t header_size, element_size;
  long fixed_count; /* the only `n` that the loop takes, or 0 */
} shape;

extern const shape shapes[];
extern const size_t shape_count;

typedef struct {
  void *first, *second;
} pair;

extern const struct neap_type *pair_type;

/* These make the objects whose death is a loss. A loop has up to two: `which` is 0 or 1. */
void *watched_array(struct neap_mutator *me, int which, size_t bytes);
void *watched_fixed(struct neap_mutator *me, int which, size_t bytes);
/* A pair whose `first` is a new watched array. */
pair *watched_in_pair(struct neap_mutator *me, int which, size_t bytes);

/* Stands for any call that allocates. A loop uses each of its objects again after every step. */
void step(struct neap_mutator *me);
extern int always; /* 1, but the loops' compiler cannot see that */

#ifdef __cplusplus
}
#endif

#endif
