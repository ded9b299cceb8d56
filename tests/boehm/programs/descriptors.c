/* Boehm keeps no file open, so a program may close every descriptor, as a daemon does. */
#include "tests/boehm/support/client.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST = STDERR_FILENO + 1, END = 128, SLOTS = 2000 };

static atomic_bool is_over;

static void *juggle_in_heap(void *unused) {
  juggle(GC_MALLOC(SLOTS * sizeof(item *)), SLOTS, 1);
  is_over = true;
  return unused;
}

static void their_numbers_may_be_reused(void) {
  churn(1);
  closefrom(FIRST);
  int file = memfd_create("empty", 0);
  CHECK(file >= 0);
  for (int number = FIRST; number < END; number++)
    CHECK(dup2(file, number) == number);
  juggle_in_heap(NULL);
  struct stat original;
  CHECK(fstat(file, &original) == 0 && original.st_size == 0);
  for (int number = FIRST; number < END; number++) {
    struct stat copy;
    CHECK(fstat(number, &copy) == 0 && copy.st_ino == original.st_ino);
  }
}

/* The uneven garbage puts some closing in each phase of a cycle. */
static void they_may_be_closed_during_marking(void) {
  is_over = false;
  pthread_t thread = start_thread(juggle_in_heap, NULL);
  for (size_t step = 1; !is_over; step++) {
    for (size_t i = 0; i < step % 32; i++)
      make_garbage();
    closefrom(FIRST);
  }
  join_thread(thread);
}

static void the_lowest_numbers_stay_the_programs(void) {
  for (GC_word end = GC_get_gc_no() + 10; GC_get_gc_no() < end;) {
    closefrom(FIRST);
    for (int number = FIRST; number < FIRST + 5; number++) {
      CHECK(dup(STDERR_FILENO) == number);
      CHECK(GC_MALLOC_ATOMIC(1000));
    }
  }
}

int main(void) {
  GC_INIT();
  keep_ballast();
  RUN(their_numbers_may_be_reused);
  RUN(they_may_be_closed_during_marking);
  RUN(the_lowest_numbers_stay_the_programs);
}
