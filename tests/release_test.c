/* Release happens off the pause and off the mutator, and only once readers have left. */
/* wraps: madvise */
#include "runtime/os/sanitizer.h"
#include "tests/support/waiting.h"

#include <string.h>
#include <sys/mman.h>

static gate kernel;
static _Atomic uintptr_t watched;
static _Atomic size_t watched_releases;

int __real_madvise(void *start, size_t bytes, int advice);
int __wrap_madvise(void *start, size_t bytes, int advice);
int __wrap_madvise(void *start, size_t bytes, int advice) {
  if (advice == MADV_DONTNEED) {
    gate_pass(&kernel);
    watched_releases += watched - (uintptr_t)start < bytes;
  }
  return __real_madvise(start, bytes, advice);
}

static void the_mutator_runs_on_while_release_is_held_up(void **state) {
  fixture *f = *state;
  grow(f, 0, 1000);
  grow(f, 1, 64 * MIB / sizeof(node));
  collect(f, NEAP_FULL);
  kernel.shut = true;
  f->roots[1] = NULL;
  collect(f, NEAP_FULL);
  AWAIT(f->mutator, kernel.held > 0);
  uint64_t released = stats_of(f).released_bytes;

  churn_through(f, 10);
  for (size_t i = 0; i < 100; i++)
    assert_true(all_bytes_are(new_bytes(f, 100 * KIB), 100 * KIB, 0));
  collect_both(f);
  uint64_t released_meanwhile = stats_of(f).released_bytes - released;
  kernel.shut = false;
  assert_int_equal(released_meanwhile, 0);
  assert_true(list_is_intact(f->roots[0], 1000));
  AWAIT_STAT(f, released_bytes, released + 1, UINT64_MAX);
}

typedef struct {
  fixture *f;
  const void *address;
  gate door;
  bool intact;
} reader;

static void look_slowly(const neap_cell *cell, void *data) {
  reader *self = data;
  gate_pass(&self->door);
  /* The cell has died by now, and ASan rightly reports whoever reads one that has. */
  self->intact = strcmp(cell->type_name, "bytes") == 0 &&
                 (np_asan_present() || all_bytes_are(cell->start, 1000, 0x5a));
}

static void *read_slowly(void *data) {
  reader *self = data;
  return neap_inspect(self->f->heap, self->address, look_slowly, self) ? self : NULL;
}

static void check_held_reader(fixture *f, size_t bytes) {
  reader slow = {f, f->roots[0] = memset(new_bytes(f, bytes), 0x5a, bytes), .door.shut = true};
  watched_releases = 0;
  watched = (uintptr_t)slow.address;
  collect(f, NEAP_FULL);
  pthread_t thread = thread_start(read_slowly, &slow);
  AWAIT(f->mutator, slow.door.held > 0);

  uint64_t retired = stats_of(f).retired_blocks;
  f->roots[0] = NULL;
  collect(f, NEAP_FULL);
  AWAIT_STAT(f, retired_blocks, retired + 1, UINT64_MAX);
  neap_memory_pressure(f->heap);
  churn_through(f, 5);
  collect_both(f);
  size_t early_releases = watched_releases;
  slow.door.shut = false;
  assert_non_null(thread_join(f->mutator, thread));
  assert_true(slow.intact);
  assert_int_equal(early_releases, 0);

  collect(f, NEAP_REDUCE);
  assert_at_least(watched_releases, 1);
  assert_int_equal(cell_size_at(f, slow.address), 0);
}

static void a_held_reader_keeps_its_block_while_collections_finish(void **state) {
  check_held_reader(*state, 1000);
}

static void a_held_reader_keeps_a_large_object(void **state) {
  check_held_reader(*state, MIB);
}

static void reuse_does_not_wait_for_release(void **state) {
  fixture *f = *state;
  kernel.held = 0;
  kernel.shut = true;
  new_bytes(f, 32 * MIB);
  collect(f, NEAP_FULL);
  AWAIT(f->mutator, kernel.held > 0);
  churn(f, 512 * MIB);
  uint64_t committed = stats_of(f).committed_bytes;
  kernel.shut = false;
  assert_at_most(committed, 64 * MIB);
}

static void copy_cell(const neap_cell *cell, void *copy) {
  *(neap_cell *)copy = *cell;
}

static void inspection_finds_the_cell_around_an_address(void **state) {
  fixture *f = *state;
  static const size_t sizes[] = {1, 48, 3000, 300 * KIB};
  for (size_t i = 0; i < LENGTH(sizes); i++) {
    new_bytes(f, sizes[i]);
    const char *object = f->roots[0] = new_bytes(f, sizes[i]);
    neap_cell cell;
    assert_true(neap_inspect(f->heap, object + sizes[i] - 1, copy_cell, &cell));
    assert_ptr_equal(cell.start, object);
    assert_at_least(cell.size, sizes[i]);
    assert_string_equal(cell.type_name, "bytes");
  }
}

static void inspection_refuses_other_addresses(void **state) {
  fixture *f = *state;
  const void *others[] = {NULL, f, &f, (void *)UINTPTR_MAX, (char *)new_node(f, 0) + 16 * MIB};
  for (size_t i = 0; i < LENGTH(others); i++) {
    neap_cell cell = {0};
    assert_false(neap_inspect(f->heap, others[i], copy_cell, &cell));
    assert_null(cell.start);
  }
}

typedef struct {
  fixture *f;
  _Atomic(const char *) address;
  const char *asked;
  _Atomic size_t samples, mismatches;
} profiler;

static void check_sample(const neap_cell *cell, void *data) {
  profiler *self = data;
  bool is_node = strcmp(cell->type_name, "node") == 0;
  /* The slack at the end of a block goes with its last cell. */
  size_t past = (size_t)(self->asked - (const char *)cell->start);
  self->mismatches += past >= 2 * cell->size || is_node != (cell->size == sizeof(node));
  self->samples++;
}

static void *sample(void *data) {
  profiler *self = data;
  for (size_t i = 0; (self->asked = self->address); i++) {
    self->asked += i * 4099 % MIB;
    neap_inspect(self->f->heap, self->asked, check_sample, self);
  }
  return NULL;
}

static void a_profiler_never_sees_half_of_two_types(void **state) {
  fixture *f = *state;
  profiler sampler = {f, (const char *)new_node(f, 0), NULL, 0, 0};
  pthread_t thread = thread_start(sample, &sampler);
  UNTIL(stats_of(f).retired_blocks >= 2000 && sampler.samples >= 1000) {
    churn(f, 256 * KIB);
    for (size_t bytes = 100; bytes < 200 * KIB; bytes *= 2)
      sampler.address = new_bytes(f, bytes);
  }
  sampler.address = NULL;
  thread_join(f->mutator, thread);
  assert_int_equal(sampler.mismatches, 0);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      WITH(the_mutator_runs_on_while_release_is_held_up, "reducer=off"),
      WITH(reuse_does_not_wait_for_release, "reducer=off"),
      WITH(a_held_reader_keeps_its_block_while_collections_finish, "retain-blocks=0,reducer=off"),
      WITH(a_held_reader_keeps_a_large_object, "reducer=off"),
      WITH(inspection_finds_the_cell_around_an_address, ""),
      WITH(inspection_refuses_other_addresses, ""),
      BOTH_WAYS(a_profiler_never_sees_half_of_two_types, "retain-blocks=0"),
  };
  return RUN_SUITE(tests, argc, argv);
}
