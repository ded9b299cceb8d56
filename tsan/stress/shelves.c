/* With plain stores, most pages are written again and again, which makes up for any one write that
 * is missed. A *shelf* is an array that gets one new object in each page, and is then left alone.
 */
#include "tsan/stress/stress.h"

#include <fcntl.h>
#include <unistd.h>

enum { SHELF_PAGES = 48, WORDS_PER_PAGE = 512, LONGEST_NAP_US = 40 };

void write_plainly(worker *self, uint64_t *slot, uint64_t word) {
  int ends[2];
  if (!chance(self, 32) || pipe2(ends, O_CLOEXEC) != 0) {
    *slot = word;
    return;
  }
  EXPECT(write(ends[1], &word, sizeof word) == sizeof word &&
             read(ends[0], slot, sizeof word) == sizeof word,
         "a slot at %p could not be written through a pipe", (void *)slot);
  close(ends[0]);
  close(ends[1]);
}

void fill_shelf(worker *self) {
  if (!run.settings.no_barriers || run.settings.limit || !PEEK(run.may_collect))
    return;
  void **shelf = allocate(self, VECTOR, (size_t)SHELF_PAGES * WORDS_PER_PAGE);
  neap_handle *handle = neap_handle_new(self->mutator, shelf);
  EXPECT(handle, "cannot make a handle");
  start_cycle(self);
  for (size_t page = 0; page < SHELF_PAGES; page++) {
    write_plainly(self, (uint64_t *)&shelf[1 + page * WORDS_PER_PAGE], word_of(new_chain(self, 1)));
    nap(below(self, LONGEST_NAP_US));
  }
  neap_collect(self->mutator, NEAP_FULL);
  for (size_t page = 0; page < SHELF_PAGES; page++)
    EXPECT_EQUAL(check_chain(shelf[1 + page * WORDS_PER_PAGE]), 1);
  neap_handle_free(self->mutator, handle);
}
