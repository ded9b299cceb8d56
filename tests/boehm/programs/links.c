/* Disappearing links: words that a collection clears when it finds their targets dead. */
#include "tests/boehm/support/client.h"

#include <stdlib.h>
#include <string.h>

static item *targets[WATCHED];

static int link_to(void **link, const void *target) {
  return GC_general_register_disappearing_link(link, target);
}

static void drop_targets(void) {
  explicit_bzero(targets, sizeof targets);
}

static void a_link_is_cleared_once(void) {
  watch *group = fill(targets, WATCHED);
  CHECK(link_to(&group->links[0], targets[0]) == GC_DUPLICATE);
  CHECK(all_live(group));
  drop_targets();
  CHECK(most_die(group));
  for (size_t i = 0; i < WATCHED; i++) {
    CHECK(GC_unregister_disappearing_link(&group->links[i]) == (group->links[i] != NULL));
    group->links[i] = group;
  }
  CHECK(all_live(group));
}

static void registering_again_changes_the_target(void) {
  static item lasting;
  watch *group = fill(targets, WATCHED);
  lasting.next = new_item(0);
  for (size_t i = 0; i < WATCHED; i++)
    CHECK(link_to(&group->links[i], lasting.next) == GC_DUPLICATE);
  drop_targets();
  CHECK(all_live(group));
  GC_reachable_here(&lasting);
}

static void an_unregistered_link_is_left_alone(void) {
  watch *group = fill(targets, WATCHED);
  for (size_t i = 0; i < WATCHED; i++) {
    CHECK(GC_unregister_disappearing_link(&group->links[i]) == 1);
    CHECK(GC_unregister_disappearing_link(&group->links[i]) == 0);
  }
  drop_targets();
  CHECK(all_live(group));
}

static void a_moved_link_is_cleared_in_its_new_place(void) {
  watch *from = fill(targets, WATCHED);
  watch *to = new_watch();
  *to = *from;
  CHECK(GC_move_disappearing_link(&to->links[0], &to->links[1]) == GC_NOT_FOUND);
  CHECK(GC_move_disappearing_link(&from->links[0], &from->links[1]) == GC_DUPLICATE);
  CHECK(GC_move_disappearing_link(&from->links[0], &from->links[0]) == GC_SUCCESS);
  for (size_t i = 0; i < WATCHED; i++)
    CHECK(GC_move_disappearing_link(&from->links[i], &to->links[i]) == GC_SUCCESS);
  drop_targets();
  CHECK(most_die(to));
  CHECK(all_live(from));
}

/* Otherwise the target's death would clear a word of whatever has that memory by then. */
static void a_link_dies_with_the_object_that_it_is_in(void) {
  enum { BYTES = 48, SUCCESSORS = 20000 };
  const watch *group = fill(targets, WATCHED);
  watch *holders = new_watch();
  for (size_t i = 0; i < WATCHED; i++)
    CHECK(link_to((void **)watched(holders, GC_MALLOC_ATOMIC(BYTES)) + 1, targets[i]) == 0);
  CHECK(most_die(holders));
  char **successors = GC_MALLOC(SUCCESSORS * sizeof *successors);
  for (size_t i = 0; i < SUCCESSORS; i++)
    successors[i] = memset(GC_MALLOC_ATOMIC(BYTES), 'x', BYTES);
  drop_targets();
  CHECK(most_die(group));
  for (size_t i = 0; i < SUCCESSORS; i++)
    CHECK(is_filled(successors[i], 'x', BYTES));
}

/* With one thread Boehm collects only inside its calls, so whatever a link holds between them is
 * alive, and may be stored. Here each target goes on and off being held, and changes its link. */
static void one_thread_may_read_links_with_no_lock(void) {
  enum { LINKS = 3001 };
  static item *held[LINKS];
  item **links = calloc(2 * LINKS, sizeof(item *));
  CHECK(links);
  keep_ballast();
  size_t step = 0;
  size_t made = 0;
  for (GC_word end = GC_get_gc_no() + 6; GC_get_gc_no() < end; make_garbage())
    for (size_t last = step + 64; step < last; step++) {
      size_t i = step % LINKS;
      size_t lap = step / LINKS;
      item **link = &links[i + lap % 2 * LINKS];
      item **next = &links[i + (lap + 1) % 2 * LINKS];
      item *target = *link;
      CHECK(!held[i] || target == held[i]);
      if (target) {
        CHECK(is_item(target, i) && is_item(target->next, i + 1));
        CHECK(GC_move_disappearing_link((void **)link, (void **)next) == GC_SUCCESS);
      } else {
        target = new_item(i);
        target->next = new_item(i + 1);
        CHECK(link_to((void **)next, target) == GC_SUCCESS);
        made++;
      }
      *next = target;
      held[i] = (lap + i) % 3 ? NULL : target;
    }
  CHECK(made > LINKS);
}

int main(void) {
  GC_INIT();
  RUN(a_link_is_cleared_once);
  RUN(registering_again_changes_the_target);
  RUN(an_unregistered_link_is_left_alone);
  RUN(a_moved_link_is_cleared_in_its_new_place);
  RUN(a_link_dies_with_the_object_that_it_is_in);
  RUN(one_thread_may_read_links_with_no_lock);
}
