/* Which finalizers run, in what order, and on whose call. */
#include "tests/boehm/support/client.h"

enum { MOST = WATCHED * 3 / 4 };

typedef void registrar(void *object, GC_finalization_proc finalizer, void *data,
                       GC_finalization_proc *old, void **old_data);

/* Each test has its own, since a stale word can put a finalizer off until a later one. */
typedef struct {
  unsigned runs[2 * WATCHED]; /* by id */
  unsigned total;
} tally;

static void count(void *object, void *data) {
  const item *self = object;
  tally *seen = data;
  CHECK(is_item(self, self->id) && self->id < COUNT(seen->runs));
  CHECK(!self->next || is_item(self->next, self->next->id));
  CHECK(seen->runs[self->id]++ == 0);
  seen->total++;
}

static void finalize(void) {
  collect();
  GC_invoke_finalizers();
}

typedef enum { CHAIN, RING, LOOPS } shape;

/* Makes garbage of pairs, whose ids are 2i and 2i + 1. */
__attribute__((noinline)) static void drop_pairs(registrar *attach, shape form, tally *seen) {
  for (size_t i = 0; i < WATCHED; i++) {
    item *first = new_item(2 * i);
    item *second = new_item(2 * i + 1);
    first->next = form == LOOPS ? first : second;
    if (form != CHAIN)
      second->next = form == LOOPS ? second : first;
    attach(first, count, seen, NULL, NULL);
    attach(second, count, seen, NULL, NULL);
  }
}

static void check_order(registrar *attach, tally *seen) {
  GC_disable();
  drop_pairs(attach, CHAIN, seen);
  GC_enable();
  for (int i = 0; i < 2; i++) {
    finalize();
    for (size_t id = 0; id < COUNT(seen->runs); id += 2)
      CHECK(seen->runs[id] >= seen->runs[id + 1]);
  }
  CHECK(seen->total > 2 * MOST);
}

static void an_ordered_finalizer_waits_for_those_that_lead_to_it(void) {
  static tally seen[2];
  check_order(GC_register_finalizer, &seen[0]);
  check_order(GC_register_finalizer_ignore_self, &seen[1]);
}

static unsigned count_runs(registrar *attach, shape form) {
  static tally tallies[8];
  static size_t used;
  tally *seen = &tallies[used++];
  drop_pairs(attach, form, seen);
  finalize();
  return seen->total;
}

static void an_ordered_cycle_is_never_finalized(void) {
  CHECK(count_runs(GC_register_finalizer, RING) == 0);
  CHECK(count_runs(GC_register_finalizer, LOOPS) == 0);
  CHECK(count_runs(GC_register_finalizer_ignore_self, RING) == 0);
}

static void a_pointer_to_itself_may_be_ignored(void) {
  CHECK(count_runs(GC_register_finalizer_ignore_self, LOOPS) > 2 * MOST);
}

static void unordered_finalizers_run_together(void) {
  CHECK(count_runs(GC_register_finalizer_no_order, CHAIN) > 2 * MOST);
  CHECK(count_runs(GC_register_finalizer_no_order, RING) > 2 * MOST);
}

static void a_finalizer_may_be_replaced_or_removed(void) {
  static tally first;
  static tally second;
  for (size_t i = 0; i < 2 * WATCHED; i++) {
    item *object = new_item(i);
    GC_finalization_proc old;
    void *old_data;
    GC_register_finalizer(object, count, &first, &old, &old_data);
    CHECK(!old && !old_data);
    GC_register_finalizer(object, i % 2 ? count : NULL, &second, &old, &old_data);
    CHECK(old == count && old_data == &first);
  }
  finalize();
  CHECK(first.total == 0 && second.total > MOST && second.total <= WATCHED);
}

static item *revived[WATCHED];

static void revive(void *object, void *data) {
  item *self = object;
  CHECK(is_item(data, self->id));
  self->next = data;
  revived[self->id] = self;
}

static void data_is_kept_and_the_object_may_be_revived(void) {
  watch *data = new_watch();
  watch *objects = new_watch();
  for (size_t i = 0; i < WATCHED; i++)
    GC_register_finalizer(watched(objects, new_item(i)), revive, watched(data, new_item(i)), NULL,
                          NULL);
  CHECK(most_die(objects)); /* links are cleared before finalizers run */
  CHECK(all_live(data));
  GC_invoke_finalizers();
  churn(1);
  size_t total = 0;
  for (size_t i = 0; i < WATCHED; i++) {
    CHECK(!revived[i] || (is_item(revived[i], i) && is_item(revived[i]->next, i)));
    total += revived[i] != NULL;
  }
  CHECK(total > MOST);
}

static unsigned notices;

static void notify(void) {
  notices++;
}

static void on_demand_they_wait_to_be_invoked(void) {
  static tally seen;
  GC_set_finalize_on_demand(true);
  GC_set_finalizer_notifier(notify);
  drop_pairs(GC_register_finalizer_no_order, CHAIN, &seen);
  collect();
  CHECK(notices > 0 && GC_should_invoke_finalizers());
  churn(1);
  CHECK(seen.total == 0);
  int invoked = GC_invoke_finalizers();
  CHECK(seen.total > 2 * MOST && invoked >= (int)seen.total);
  GC_set_finalize_on_demand(false);
}

static size_t unasked_runs;

static void check_and_allocate(void *object, void *data) {
  const item *self = object;
  CHECK(is_item(self, self->id) && is_item(self->next, self->id + 1));
  CHECK(is_item(data, self->id + 2));
  new_item(0);
  unasked_runs++;
}

static void allocation_runs_them_unasked(void) {
  static registrar *const orders[] = {GC_register_finalizer, GC_register_finalizer_ignore_self,
                                      GC_register_finalizer_no_order};
  keep_ballast();
  size_t id = 0;
  for (GC_word end = GC_get_gc_no() + 3; GC_get_gc_no() < end || unasked_runs <= id / 2;) {
    for (size_t last = id + 8; id < last; id++) {
      item *object = new_item(id);
      object->next = new_item(id + 1);
      orders[id % COUNT(orders)](object, check_and_allocate, new_item(id + 2), NULL, NULL);
    }
    make_garbage();
  }
  CHECK(unasked_runs <= id);
}

int main(void) {
  GC_INIT();
  GC_set_warn_proc(GC_ignore_warn_proc); /* Boehm reports each cycle, with an address */
  RUN(an_ordered_finalizer_waits_for_those_that_lead_to_it);
  RUN(a_pointer_to_itself_may_be_ignored);
  RUN(unordered_finalizers_run_together);
  RUN(a_finalizer_may_be_replaced_or_removed);
  RUN(data_is_kept_and_the_object_may_be_revived);
  RUN(on_demand_they_wait_to_be_invoked);
  RUN(allocation_runs_them_unasked);
  RUN(an_ordered_cycle_is_never_finalized);
}
