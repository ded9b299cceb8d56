/* Functions whose code shows whether a command-line option still holds after Neap's header. */
#include <stdio.h>
#include <string.h>

struct neap_mutator;

int inlines(struct neap_mutator *me, int number);
int wraps(int number);
int aliases(int *whole, float *real);
double divides(double number);
int has_frame(void);
int fortified(const char *text, size_t size);

static int earlier(int number) {
  return number * 3;
}

#include <neap/neap.h>

static int later(int number) {
  return number + 7;
}

int inlines(neap_mutator *me, int number) {
  neap_safepoint(me);
  return earlier(later(number));
}

int wraps(int number) {
  return number + 1 > number;
}

int aliases(int *whole, float *real) {
  *whole = 1;
  *real = 2;
  return *whole;
}

double divides(double number) {
  return number / 3;
}

int has_frame(void) {
  return getchar() + 1;
}

int fortified(const char *text, size_t size) {
  char copy[8];
  memcpy(copy, text, size);
  return puts(copy);
}
