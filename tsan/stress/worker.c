/* A worker runs in shifts, each on a new thread, so that threads keep attaching and detaching and
 * its handles and coroutines move from one to the next. */
#include "tsan/stress/stress.h"

enum { HEAVIEST_GRAPH = 20000, SHORTEST_SPELL = 300, SPELLS_PER_SHIFT = 8 };

static void visit_frame(neap_visitor *visitor, void *data) {
  worker *self = data;
  EXPECT(self->defer_depth == 0, "the world stopped inside a deferral");
  BUMP(self->root_visits, 1);
  if (run.settings.precise || self->is_away)
    neap_visit(visitor, self->frame, sizeof *self->frame / 8);
}

void begin_shift(worker *self, root_frame *frame) {
  *frame = (root_frame){0};
  self->frame = frame;
  self->mutator = neap_attach(run.heap);
  EXPECT(self->mutator && neap_roots_add(self->mutator, visit_frame, self), "cannot attach");
  for (size_t i = 0; i < REGISTERS; i++) {
    set_register(self, i, read_handle(self, HANDLES + i));
    set_handle(self, HANDLES + i, (value){0});
  }
}

void end_shift(worker *self, bool detach) {
  resume_value_stack(self, NULL);
  for (size_t i = 0; i < REGISTERS; i++)
    set_handle(self, HANDLES + i, self->registers[i]);
  neap_roots_remove(self->mutator, visit_frame, self);
  if (detach)
    neap_detach(self->mutator);
  self->mutator = NULL;
  self->frame = NULL;
}

void drop_roots(worker *self, uint64_t odds) {
  for (size_t i = 0; i < REGISTERS; i++)
    if (chance(self, odds))
      set_register(self, i, (value){0});
  for (size_t i = 0; i < HANDLES; i++)
    if (chance(self, odds))
      set_handle(self, i, (value){0});
}

static void *work_one_shift(void *arg) {
  worker *self = arg;
  root_frame frame;
  begin_shift(self, &frame);
  do {
    size_t weight = audit(self, AUDIT_ROUTINE).weight;
    if (weight > HEAVIEST_GRAPH)
      drop_roots(self, 2);
    /* In proportion to the audit, so that checking takes a steady share of the time. */
    for (size_t left = SHORTEST_SPELL + weight / 8; left > 0 && !PEEK(run.stopping); left--) {
      if (!continue_tour(self))
        random_operation(self);
      BUMP(self->operations, 1);
    }
    if (self->sleeps)
      hibernate(self);
  } while (!PEEK(run.stopping) && !chance(self, SPELLS_PER_SHIFT));
  end_shift(self, !chance(self, 4)); /* the library detaches a thread that exits without it */
  return NULL;
}

void *work(void *self) {
  while (!PEEK(run.stopping))
    pthread_join(start_thread(work_one_shift, self), NULL);
  return NULL;
}
