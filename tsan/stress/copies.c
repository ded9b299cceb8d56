/* Copies of the running heap: snapshots, the census, and forked children. */
#include "tsan/stress/stress.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_OPERATIONS = 500 };

void check_id(worker *self, shadow *model) {
  uint64_t id = neap_snapshot_id(self->mutator, model->object);
  EXPECT(id == model->id || !model->id, "the id of the %s at %p went from %" PRIu64 " to %" PRIu64,
         kind_name(model->kind), model->object, model->id, id);
  model->id = id;
}

static void count_vectors(const neap_census_entry *entry, void *count) {
  if (entry->type == run.types[VECTOR])
    *(uint64_t *)count += entry->count;
}

void take_snapshot(worker *self) {
  if (!run.settings.snapshot_path || !PEEK(run.may_collect))
    return;
  neap_error error;
  uint64_t vectors = 0;
  EXPECT(neap_census(self->mutator, count_vectors, &vectors, &error) &&
             neap_snapshot_write(self->mutator, run.settings.snapshot_path, &error),
         "%s", error.message);
  EXPECT(vectors > 0, "the census missed the board");
  for (size_t i = 0; i < REGISTERS; i++) {
    shadow *model = self->registers[i].target;
    if (!model)
      continue;
    check_id(self, model);
    EXPECT(model->id, "the snapshot missed the %s at %p", kind_name(model->kind), model->object);
  }
  EXPECT(!neap_snapshot_id(self->mutator, allocate(self, NODE, 0)), "a new object has an id");
  BUMP(run.snapshots, 1);
}

static void *visit_inherited_heaps(void *arg) {
  worker *self = arg;
  visit_side_heaps(&self->random);
  return NULL;
}

static _Noreturn void go_on_alone(worker *self) {
  run.settings.forks = false;
  audit(self, AUDIT_ROUTINE);
  trade_mutators(self);
  neap_blocking(self->mutator, visit_inherited_heaps, self);
  for (size_t i = 0; i < CHILD_OPERATIONS; i++)
    random_operation(self);
  neap_collect(self->mutator, NEAP_REDUCE);
  audit(self, AUDIT_ROUTINE);
  _exit(0);
}

static void *await_child(void *child) {
  int status = 0;
  EXPECT(waitpid(*(pid_t *)child, &status, 0) > 0 && status == 0,
         "a forked child ended with status %#x", (unsigned)status);
  return NULL;
}

/* Only at the outermost level, because an audit frees the models that outer operations hold. */
void fork_and_check(worker *self) {
  if (!run.settings.forks)
    return;
  BUMP(run.forks_under_way, 1);
  pid_t child = fork();
  EXPECT(child >= 0, "cannot fork");
  if (child == 0)
    go_on_alone(self);
  BUMP(run.forks_under_way, (uint64_t)-1);
  neap_blocking(self->mutator, await_child, &child);
  BUMP(run.children, 1);
}
