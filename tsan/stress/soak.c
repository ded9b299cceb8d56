/* Whether resident memory stays flat. The first quarter of the run is warm-up. */
#include "tsan/stress/stress.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { QUARTERS = 4 };
#define ALLOWED_RATIO 1.1
#define ALLOWED_MIB 2.0

static struct { double total_mib, peak_mib, samples; } quarters[QUARTERS];

static double resident_mib(void) {
  char text[128];
  FILE *file = fopen("/proc/self/statm", "r");
  EXPECT(file && fgets(text, sizeof text, file), "cannot read /proc/self/statm");
  fclose(file);
  char *second_field;
  strtod(text, &second_field);
  return strtod(second_field, NULL) * (double)sysconf(_SC_PAGESIZE) / (1 << 20);
}

void sample_memory(double progress) {
  size_t quarter = progress < 1 ? (size_t)(progress * (double)QUARTERS) : QUARTERS - 1;
  double mib = resident_mib();
  quarters[quarter].total_mib += mib;
  quarters[quarter].samples++;
  if (mib > quarters[quarter].peak_mib)
    quarters[quarter].peak_mib = mib;
}

static double mean_mib(size_t quarter) {
  return quarters[quarter].total_mib / quarters[quarter].samples;
}

void judge_memory(void) {
  for (size_t i = 0; i < QUARTERS; i++)
    printf("RSS in quarter %zu: mean %.1f MiB, peak %.1f MiB\n", i + 1, mean_mib(i),
           quarters[i].peak_mib);
  EXPECT(mean_mib(QUARTERS - 1) <= mean_mib(1) * ALLOWED_RATIO + ALLOWED_MIB,
         "mean RSS grew from %.1f MiB in the second quarter to %.1f MiB in the last", mean_mib(1),
         mean_mib(QUARTERS - 1));
}
