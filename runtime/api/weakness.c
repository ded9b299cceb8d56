/* Weak references and ephemerons. */
#include "audit/verifier/verifier.h"
#include "collector/weak.h"
#include "runtime/api/builtin.h"
#include "runtime/heap/objects.h"
#include "runtime/os/sanitizer.h"

static void *weak_new_body(const np_call *call) {
  neap_weak *weak =
      np_allocate_builtin(np_begin_call(call, "neap_weak_new"), NP_WEAK_TYPE, 0, call->words[0], 0);
  if (weak)
    weak->target = call->words[0];
  return weak;
}

neap_weak *neap_weak_new(neap_mutator *mutator, void *target) {
  return np_capture(mutator, (uintptr_t)target, 0, 0, 0, weak_new_body);
}

void *neap_weak_load(neap_mutator *mutator, const void *slot) {
  void *target = (void *)(uintptr_t)np_weak_read(mutator, slot);
  np_tsan_acquire((void *)(uintptr_t)slot);
  return target;
}

void neap_weak_move(neap_mutator *mutator, void *to, void *from) {
  np_require_running(mutator, "neap_weak_move");
  uint64_t word = np_weak_take(mutator, to, from);
  np_tsan_acquire(from);
  np_tsan_release(to);
  np_verifier_begin_write(mutator->heap);
  np_weak_put(mutator, to, word);
  np_verifier_end_write(mutator->heap, to);
}

void *neap_weak_get(neap_mutator *mutator, neap_weak *weak) {
  return (void *)(uintptr_t)np_weak_read(mutator, &weak->target);
}

bool neap_weak_cleared(const void *slot) {
  return np_slot_read(slot) == 0;
}

static void *ephemeron_new_body(const np_call *call) {
  neap_ephemeron *ephemeron =
      np_allocate_builtin(np_begin_call(call, "neap_ephemeron_new"), NP_EPHEMERON_TYPE, 0,
                          call->words[0], call->words[1]);
  if (ephemeron) {
    ephemeron->key = call->words[0];
    ephemeron->value = call->words[1];
  }
  return ephemeron;
}

neap_ephemeron *neap_ephemeron_new(neap_mutator *mutator, void *key, void *value) {
  return np_capture(mutator, (uintptr_t)key, (uintptr_t)value, 0, 0, ephemeron_new_body);
}

void *neap_ephemeron_key(neap_mutator *mutator, neap_ephemeron *ephemeron) {
  return (void *)(uintptr_t)np_ephemeron_read(mutator, ephemeron, &ephemeron->key);
}

void *neap_ephemeron_value(neap_mutator *mutator, neap_ephemeron *ephemeron) {
  void *value = (void *)(uintptr_t)np_ephemeron_read(mutator, ephemeron, &ephemeron->value);
  np_tsan_acquire(&ephemeron->value);
  return value;
}

/* Reading the key keeps it through the cycles under way, so none of them clears the new value. */
bool neap_ephemeron_set(neap_mutator *mutator, neap_ephemeron *ephemeron, void *value) {
  np_require_running(mutator, "neap_ephemeron_set");
  if (!neap_ephemeron_key(mutator, ephemeron))
    return false;
  np_tsan_release(&ephemeron->value);
  neap_store(mutator, &ephemeron->value, value);
  return true;
}

bool neap_ephemeron_cleared(const neap_ephemeron *ephemeron) {
  return np_slot_read(&ephemeron->key) == 0;
}
