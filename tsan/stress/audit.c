/* A mark and sweep of the model, which compares each object that it reaches with the heap. */
#include "tsan/stress/stress.h"

typedef struct {
  worker *worker;
  audit_mode mode;
  bool strong; /* what is being reached is rooted, so safepoints are allowed */
  shadow *to_scan, *with_weak_slots;
  audit_result result;
} audit_state;

static bool reached(const audit_state *state, const shadow *model) {
  return model->audit == state->worker->audits;
}

static void reach(audit_state *state, shadow *model) {
  if (!model || reached(state, model))
    return;
  model->audit = state->worker->audits;
  model->next_to_scan = state->to_scan;
  state->to_scan = model;
}

static void scan(audit_state *state, shadow *model) {
  worker *self = state->worker;
  check_object(self, model);
  if (run.settings.snapshot_path)
    check_id(self, model);
  state->result.weight += 1 + model->slot_count;
  state->result.counts[model->kind] += state->strong && !model->cancelled;
  bool has_weak_slots = false;
  for (size_t slot = 0; slot < model->slot_count; slot++) {
    if (is_weak_slot(model, slot)) {
      has_weak_slots = true;
      continue;
    }
    value content = read_slot(self, model, slot);
    reach(state, content.target);
    if (state->mode == AUDIT_SCRUB && state->strong && content.word && !content.target)
      write_slot(self, model, slot, (value){0});
  }
  if (has_weak_slots) {
    model->next_weak = state->with_weak_slots;
    state->with_weak_slots = model;
  }
}

static void drain(audit_state *state) {
  while (state->to_scan) {
    shadow *model = state->to_scan;
    state->to_scan = model->next_to_scan;
    scan(state, model);
    if (state->strong)
      neap_safepoint(state->worker->mutator);
  }
}

static void reach_ephemeron_values(audit_state *state) {
  for (const shadow *model = state->with_weak_slots; model; model = model->next_weak)
    if (model->kind == EPHEMERON && model->slots[KEY].target &&
        reached(state, model->slots[KEY].target))
      reach(state, model->slots[VALUE].target);
}

static void read_weak_slots(audit_state *state, shadow *model) {
  for (size_t slot = 0; slot < model->slot_count; slot++) {
    shadow *expected = model->slots[slot].target;
    if (!is_weak_slot(model, slot))
      continue;
    shadow *found = read_slot(state->worker, model, slot).target;
    if (expected && reached(state, expected))
      EXPECT(!expected->dead, "slot %zu of the %s at %p was cleared, but its %s is reachable", slot,
             kind_name(model->kind), model->object, kind_name(expected->kind));
    else if (found && found->kind != PARCEL) /* the board or another worker may hold a parcel */
      EXPECT(state->mode != AUDIT_EXACT, "slot %zu of the %s at %p still holds a dead %s", slot,
             kind_name(model->kind), model->object, kind_name(found->kind));
    reach(state, found);
  }
}

static void forget_unreached(const audit_state *state) {
  for (shadow **link = &state->worker->shadows; *link;) {
    shadow *model = *link;
    if (reached(state, model)) {
      EXPECT(!model->dead, "a reference to the reachable %s at %p was cleared",
             kind_name(model->kind), model->object);
      link = &model->next;
      continue;
    }
    *link = model->next;
    if (model->fiber)
      forget_coroutine(model);
    free_shadow(model);
  }
}

audit_result audit(worker *self, audit_mode mode) {
  audit_state state = {.worker = self, .mode = mode, .strong = true};
  self->audits++;
  for (size_t i = 0; i < REGISTERS; i++)
    reach(&state, self->registers[i].target);
  for (size_t i = 0; i < HANDLES; i++)
    reach(&state, read_handle(self, i).target);
  while (state.to_scan) {
    drain(&state);
    reach_ephemeron_values(&state);
  }

  /* Whatever a weak read returns must be whole, down to all that it reaches. */
  state.strong = false;
  while (state.with_weak_slots) {
    shadow *model = state.with_weak_slots;
    state.with_weak_slots = model->next_weak;
    read_weak_slots(&state, model);
    drain(&state);
  }
  forget_unreached(&state);
  BUMP(run.audits, 1);
  return state.result;
}
