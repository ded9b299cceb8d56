/* verify=on names a missed barrier, and raises no false alarm. */
#include "runtime/os/sanitizer.h"
#include "tests/support/child.h"
#include "tests/support/held_cycle.h"
#include "tests/support/process.h"

#include <stdio.h>
#include <string.h>

/* An old object, made before the fork so that the parent knows its address. */
static void *make_old(fixture *f, void *object) {
  f->roots[0] = object;
  collect(f, NEAP_FULL);
  return object;
}

static void assert_blames(const char *text, const char *type, const void *parent, size_t offset) {
  char part[40];
  assert_contains(text, type);
  snprintf(part, sizeof part, "%p", parent);
  assert_contains(text, part);
  snprintf(part, sizeof part, "offset %zu", offset);
  assert_contains(text, part);
}

typedef struct {
  fixture *f;
  void **slot;
  neap_collection collection;
} blunder;

static void store_plainly(void *data) {
  const blunder *job = data;
  *job->slot = new_node(job->f, 1);
  collect(job->f, job->collection);
}

static void a_plain_store_into_an_old_object_is_named(void **state) {
  fixture *f = *state;
  node *parent = make_old(f, new_node(f, 0));
  const char *text = assert_child_aborts(store_plainly, &(blunder){f, &parent->other, NEAP_EDEN});
  assert_blames(text, "node", parent, offsetof(node, other));
  assert_contains(text, "rule 1");
}

static void so_is_one_deep_in_a_large_array(void **state) {
  fixture *f = *state;
  void **parent = make_old(f, new_vector(f, 50000));
  const char *text = assert_child_aborts(store_plainly, &(blunder){f, &parent[43210], NEAP_EDEN});
  assert_blames(text, "vector", parent, 43210 * sizeof *parent);
  assert_contains(text, " (element 43210, byte 0 of it)\n");
}

typedef struct {
  uint64_t hash;
  void *key, *weak_value;
} bucket;

typedef struct {
  void *owner, *unnamed;
  bucket buckets[];
} table;

static table *new_old_table(fixture *f) {
  const neap_type *type = register_type(
      f, &(neap_type_info){.name = "table",
                           .size = sizeof(table),
                           .refs = NEAP_SLOT(table, owner) | NEAP_SLOT(table, unnamed),
                           .element_size = sizeof(bucket),
                           .element_refs = NEAP_SLOT(bucket, key),
                           .element_weak_refs = NEAP_SLOT(bucket, weak_value),
                           .fields = &(neap_field){"owner", offsetof(table, owner)},
                           .field_count = 1});
  return make_old(f, neap_alloc_array(f->mutator, type, 100));
}

/* Programs match the sentence, so the description may only follow it. */
static void assert_described(fixture *f, const table *parent, void **slot, const char *ending) {
  const char *text = assert_child_aborts(store_plainly, &(blunder){f, slot, NEAP_EDEN});
  char sentence[160];
  snprintf(sentence, sizeof sentence,
           "a store skipped the barrier (rule 1): the slot at offset %td of \"table\" %p went from "
           "0 to 0x",
           (const char *)slot - (const char *)parent, (const void *)parent);
  assert_contains(text, sentence);
  const char *rest = strstr(text, sentence) + strlen(sentence);
  assert_memory_equal(rest + strspn(rest, "0123456789abcdef"), ending, strlen(ending));
}

static void elements_are_counted_from_the_end_of_the_fixed_part(void **state) {
  fixture *f = *state;
  table *parent = new_old_table(f);
  assert_described(f, parent, &parent->buckets[0].key, " (element 0, byte 8 of it)\n");
  assert_described(f, parent, &parent->buckets[99].key, " (element 99, byte 8 of it)\n");
  assert_described(f, parent, &parent->buckets[7].weak_value, " (element 7, byte 16 of it)\n");
}

static void a_field_is_named_if_the_type_names_it(void **state) {
  fixture *f = *state;
  table *parent = new_old_table(f);
  assert_described(f, parent, &parent->owner, " (field \"owner\")\n");
  assert_described(f, parent, &parent->unnamed, "\n");
}

static void move_plainly_during_marking(void *data) {
  fixture *f = data;
  node *from = f->roots[0];
  held_cycle cycle;
  cycle_hold(&cycle, f, NEAP_FULL);
  node *to = f->roots[1] = new_node(f, 2);
  to->next = from->other;
  from->other = NULL;
  cycle_finish(&cycle);
}

static void a_plain_overwrite_during_marking_is_caught(void **state) {
  fixture *f = *state;
  node *parent = make_old(f, new_node(f, 0));
  store_mortal(f, &parent->other, 1);
  assert_contains(assert_child_aborts(move_plainly_during_marking, f), "\"mortal\"");
}

static void initialising_a_new_object_plainly_is_allowed(void **state) {
  fixture *f = *state;
  for (size_t round = 1; round <= 50; round++) {
    grow(f, 0, 100);
    churn(f, 100 * sizeof(node));
    collect(f, round % 5 ? NEAP_EDEN : NEAP_FULL);
    assert_true(list_is_intact(f->roots[0], round * 100));
  }
}

/* Such a word points into the next cell, which is free now and is allocated later. */
static void a_pointer_past_the_end_is_no_alarm(void **state) {
  fixture *f = *state;
  node *parent = make_old(f, new_node(f, 0));
  for (size_t round = 0; round < 20; round++) {
    node *last = f->roots[1] = new_node(f, 1);
    neap_store(f->mutator, &parent->other, last + 1);
    collect(f, round % 2 ? NEAP_EDEN : NEAP_FULL);
    assert_int_equal(list_grow(f->mutator, f->node_type, &f->roots[2], 1), 1);
    churn(f, 10 * sizeof(node));
    collect_both(f);
  }
  assert_true(list_is_intact(f->roots[2], 20));
}

static void integers_that_become_addresses_are_no_alarm(void **state) {
  fixture *f = *state;
  enum { SLOTS = 5000 };
  uint64_t *numbers = make_old(f, new_vector(f, SLOTS));
  for (size_t i = 0; i < SLOTS; i++)
    neap_store_word(f->mutator, &numbers[i], i % 2 ? i : (uintptr_t)numbers + i * 1001);
  for (size_t round = 0; round < 6; round++) {
    collect(f, round % 3 ? NEAP_EDEN : NEAP_FULL);
    grow(f, 1, 1000);
    churn(f, 2 * MIB);
  }
  assert_true(list_is_intact(f->roots[1], 6000));
}

static void store_plainly_then_fail_to_exchange(void *data) {
  fixture *f = data;
  node *parent = f->roots[0];
  parent->other = new_node(f, 1);
  void *expected = NULL;
  assert_false(neap_compare_exchange(f->mutator, &parent->other, &expected, NULL));
  collect(f, NEAP_FULL);
}

static void a_failed_exchange_hides_no_plain_store(void **state) {
  fixture *f = *state;
  node *parent = make_old(f, new_node(f, 0));
  assert_blames(assert_child_aborts(store_plainly_then_fail_to_exchange, f), "node", parent,
                offsetof(node, other));
}

/* ---- Suspended value stacks ---- */

enum { STACK_WORDS = 8 };

static void push(neap_stack *stack, uint64_t word) {
  *stack->top++ = word;
}

/* Leaves an integer, a reference and an integer, and above `top` an integer and a reference. */
static void fill(fixture *f, neap_stack *stack) {
  for (size_t i = 0; i < 5; i++)
    push(stack, i % 3 == 1 ? (uintptr_t)f->roots[1] : i);
  stack->top -= 2;
}

static neap_stack *new_stack(fixture *f) {
  f->roots[1] = new_node(f, 1);
  return f->roots[0] = neap_stack_new(f->mutator, STACK_WORDS);
}

static neap_stack *just_suspended(fixture *f) {
  neap_stack *stack = new_stack(f);
  neap_stack_resume(f->mutator, stack);
  fill(f, stack);
  neap_stack_suspend(f->mutator, stack);
  return stack;
}

static neap_stack *long_suspended(fixture *f) {
  neap_stack *stack = just_suspended(f);
  collect_both(f);
  return stack;
}

static neap_stack *never_resumed(fixture *f) {
  neap_stack *stack = new_stack(f);
  fill(f, stack);
  collect(f, NEAP_EDEN);
  return stack;
}

static bool fill_and_detach(worker *self) {
  neap_stack_resume(self->mutator, self->data);
  fill(self->f, self->data);
  return true;
}

static neap_stack *suspended_by_detach(fixture *f) {
  neap_stack *stack = make_old(f, new_stack(f));
  worker other;
  workers_start(f, &other, 1, fill_and_detach, stack);
  workers_join(&other, 1);
  return stack;
}

static neap_stack *(*const suspended_stacks[])(fixture *) = {just_suspended, long_suspended,
                                                             never_resumed, suspended_by_detach};

static void write_a_reference(fixture *f, neap_stack *stack) {
  stack->base[2] = (uintptr_t)new_node(f, 2);
}

static void overwrite_a_reference(fixture *f, neap_stack *stack) {
  (void)f;
  stack->base[1] = 7;
}

static void raise_top(fixture *f, neap_stack *stack) {
  (void)f;
  stack->top += 2;
}

static void lower_top(fixture *f, neap_stack *stack) {
  (void)f;
  stack->top -= 2;
}

static const struct {
  void (*make)(fixture *, neap_stack *);
  const char *deed, *place;
} stack_mistakes[] = {{write_a_reference, "went from 0x2 to 0x", "index 2"},
                      {overwrite_a_reference, " to 0x7", "index 1"},
                      {raise_top, "top was raised", "index 4"},
                      {lower_top, "top was lowered", "index 1"}};

typedef struct {
  fixture *f;
  void (*make)(fixture *, neap_stack *);
  bool resumes;
} stack_blunder;

static void misuse_stack(void *data) {
  const stack_blunder *job = data;
  neap_stack *stack = job->f->roots[0];
  job->make(job->f, stack);
  if (job->resumes)
    neap_stack_resume(job->f->mutator, stack);
  else
    collect(job->f, NEAP_EDEN);
}

static void assert_each_mistake_is_named(fixture *f, bool resumes) {
  for (size_t i = 0; i < LENGTH(suspended_stacks); i++) {
    char name[40];
    snprintf(name, sizeof name, "value stack %p", (void *)suspended_stacks[i](f));
    for (size_t j = 0; j < LENGTH(stack_mistakes); j++) {
      const char *text =
          assert_child_aborts(misuse_stack, &(stack_blunder){f, stack_mistakes[j].make, resumes});
      assert_contains(text, name);
      assert_contains(text, stack_mistakes[j].deed);
      assert_contains(text, stack_mistakes[j].place);
    }
  }
}

static void a_write_to_a_suspended_stack_is_named_at_a_snapshot(void **state) {
  assert_each_mistake_is_named(*state, false);
}

static void a_write_to_a_suspended_stack_is_named_at_resume(void **state) {
  assert_each_mistake_is_named(*state, true);
}

static void resume_and_suspend(fixture *f, neap_stack *stack) {
  neap_stack_resume(f->mutator, stack);
  neap_stack_suspend(f->mutator, stack);
}

/* Makes the change to each kind of suspended stack, before a snapshot and before a resume. */
static void assert_no_alarm(fixture *f, void (*change)(fixture *, neap_stack *)) {
  for (size_t i = 0; i < 2 * LENGTH(suspended_stacks); i++) {
    neap_stack *stack = suspended_stacks[i / 2](f);
    change(f, stack);
    if (i % 2)
      resume_and_suspend(f, stack);
    collect_both(f);
    assert_int_equal(f->deaths, 0);
    f->roots[2 + i] = stack;
  }
}

static void store_through_the_barrier(fixture *f, neap_stack *stack) {
  store_mortal(f, &stack->base[0], 0);
  node *copied[] = {NULL, new_mortal(f, 1)};
  neap_copy(f->mutator, &stack->base[1], copied, sizeof copied);
}

static void stores_and_copies_into_a_suspended_stack_are_no_alarm(void **state) {
  assert_no_alarm(*state, store_through_the_barrier);
}

static void change_what_is_no_reference(fixture *f, neap_stack *stack) {
  stack->base[0] = (uintptr_t)f;
  stack->top++;
  stack->base[5] = (uintptr_t)f->roots[1]; /* above top */
}

static void integers_in_a_suspended_stack_are_no_alarm(void **state) {
  assert_no_alarm(*state, change_what_is_no_reference);
}

static void a_heap_without_barriers_may_write_a_suspended_stack(void **state) {
  for (size_t i = 0; i < LENGTH(stack_mistakes); i++)
    assert_no_alarm(*state, stack_mistakes[i].make);
}

/* With return-blocks on, the releaser may have borrowed the block to trim it. */
static void a_new_stack_may_be_filled_plainly_even_in_a_used_cell(void **state) {
  fixture *f = *state;
  f->roots[2] = neap_stack_new(f->mutator, STACK_WORDS); /* keeps the block in its directory */
  for (size_t resumes = 0; resumes < 2; resumes++) {
    const neap_stack *earlier = long_suspended(f);
    f->roots[0] = NULL;
    collect(f, NEAP_FULL);
    node *content = f->roots[3] = new_mortal(f, resumes);
    neap_stack *stack = f->roots[4 + resumes] = neap_stack_new(f->mutator, STACK_WORDS);
    assert_ptr_equal(stack, earlier);
    push(stack, (uintptr_t)content);
    f->roots[3] = NULL;
    if (resumes)
      resume_and_suspend(f, stack);
    collect_both(f);
    assert_alive(f, resumes);
  }
}

static void *wait_at(void *door) {
  gate_pass(door);
  return NULL;
}

static bool fill_and_wait(worker *self) {
  neap_stack *stack = self->f->roots[0];
  neap_stack_resume(self->mutator, stack);
  fill(self->f, stack);
  neap_blocking(self->mutator, wait_at, self->data);
  return true;
}

static void collect_and_resume(void *data) {
  fixture *f = data;
  collect_both(f);
  resume_and_suspend(f, f->roots[0]);
}

static void a_stack_that_a_fork_suspends_is_checked_from_then_on(void **state) {
  fixture *f = *state;
  if (is_emulated())
    skip(); /* qemu-user cannot fork beside threads */
  make_old(f, new_stack(f));
  gate door = {.shut = true};
  worker other;
  workers_start(f, &other, 1, fill_and_wait, &door);
  AWAIT(f->mutator, door.held > 0);
  assert_child_succeeds(collect_and_resume, f);
  assert_contains(assert_child_aborts(misuse_stack, &(stack_blunder){f, write_a_reference, false}),
                  "index 2");
  door.shut = false;
  workers_join(&other, 1);
}

static void touch_the_dead(void *data) {
  fixture *f = data;
  grow(f, 0, 1);
  const node *dead = new_node(f, 1);
  collect(f, NEAP_FULL);
  assert_false(node_is(dead, 1));
  assert_false(all_bytes_are(dead, sizeof *dead, 0));
}

static void dead_cells_are_scribbled_over_or_poisoned(void **state) {
  if (np_asan_present())
    assert_contains(assert_child_fails(touch_the_dead, *state), "use-after-poison");
  else
    touch_the_dead(*state);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      BOTH_WAYS(a_plain_store_into_an_old_object_is_named, "verify=on"),
      BOTH_WAYS(so_is_one_deep_in_a_large_array, "verify=on"),
      BOTH_WAYS(elements_are_counted_from_the_end_of_the_fixed_part, "verify=on"),
      BOTH_WAYS(a_field_is_named_if_the_type_names_it, "verify=on"),
      WITH(a_plain_overwrite_during_marking_is_caught, "verify=on"),
      BOTH_WAYS(initialising_a_new_object_plainly_is_allowed, "verify=on"),
      BOTH_WAYS(a_pointer_past_the_end_is_no_alarm, "verify=on"),
      BOTH_WAYS(integers_that_become_addresses_are_no_alarm, "verify=on"),
      BOTH_WAYS(a_failed_exchange_hides_no_plain_store, "verify=on"),
      BOTH_WAYS(a_write_to_a_suspended_stack_is_named_at_a_snapshot, "verify=on"),
      BOTH_WAYS(a_write_to_a_suspended_stack_is_named_at_resume, "verify=on"),
      BOTH_WAYS(stores_and_copies_into_a_suspended_stack_are_no_alarm, "verify=on"),
      BOTH_WAYS(integers_in_a_suspended_stack_are_no_alarm, "verify=on"),
      CONFIGURED(a_heap_without_barriers_may_write_a_suspended_stack, "no_barriers",
                 .options = "verify=on", .precise_stacks = true, .no_barriers = true),
      BOTH_WAYS(a_new_stack_may_be_filled_plainly_even_in_a_used_cell,
                "verify=on,return-blocks=off"),
      BOTH_WAYS(a_stack_that_a_fork_suspends_is_checked_from_then_on, "verify=on"),
      BOTH_WAYS(dead_cells_are_scribbled_over_or_poisoned, "verify=on"),
  };
  return RUN_SUITE(tests, argc, argv);
}
