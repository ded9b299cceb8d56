#include "audit/bench/driver/numbers.h"

#include "audit/bench/driver/io.h"

#include <math.h>
#include <stdlib.h>

static int by_value(const void *a, const void *b) {
  double left = *(const double *)a;
  double right = *(const double *)b;
  return (left > right) - (left < right);
}

double *numbers_sorted(const json_t *numbers) {
  size_t count = json_array_size(numbers);
  double *sorted = resize(NULL, count, sizeof *sorted);
  for (size_t i = 0; i < count; i++)
    sorted[i] = json_number_value(json_array_get(numbers, i));
  qsort(sorted, count, sizeof *sorted, by_value);
  return sorted;
}

json_t *numbers_median(const json_t *numbers) {
  size_t count = json_array_size(numbers);
  if (count == 0)
    return json_null();
  double *sorted = numbers_sorted(numbers);
  double middle = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
  free(sorted);
  return json_is_integer(json_array_get(numbers, 0)) ? json_integer(llround(middle))
                                                     : json_real(middle);
}
