/* Weak references and ephemerons. */
#include "collector/weak.h"
#include "runtime/api/builtin.h"
#include "runtime/heap/objects.h"
#include "runtime/os/sanitizer.h"

neap_weak *neap_weak_new(neap_mutator *mutator, void *target) {
  neap_weak *weak = np_allocate_builtin(mutator, NP_WEAK_TYPE, 0, target, NULL);
  if (weak)
    weak->target = (uintptr_t)target;
  return weak;
}

void *neap_weak_load(neap_mutator *mutator, const void *slot) {
  void *target = (void *)(uintptr_t)np_weak_read(mutator, slot);
  np_tsan_acquire((void *)(uintptr_t)slot);
  return target;
}

void *neap_weak_get(neap_mutator *mutator, neap_weak *weak) {
  return (void *)(uintptr_t)np_weak_read(mutator, &weak->target);
}

bool neap_weak_cleared(const void *slot) {
  return np_slot_read(slot) == 0;
}

neap_ephemeron *neap_ephemeron_new(neap_mutator *mutator, void *key, void *value) {
  neap_ephemeron *ephemeron = np_allocate_builtin(mutator, NP_EPHEMERON_TYPE, 0, key, value);
  if (ephemeron) {
    ephemeron->key = (uintptr_t)key;
    ephemeron->value = (uintptr_t)value;
  }
  return ephemeron;
}

void *neap_ephemeron_key(neap_mutator *mutator, neap_ephemeron *ephemeron) {
  return (void *)(uintptr_t)np_ephemeron_read(mutator, ephemeron, &ephemeron->key);
}

void *neap_ephemeron_value(neap_mutator *mutator, neap_ephemeron *ephemeron) {
  return (void *)(uintptr_t)np_ephemeron_read(mutator, ephemeron, &ephemeron->value);
}

bool neap_ephemeron_cleared(const neap_ephemeron *ephemeron) {
  return np_slot_read(&ephemeron->key) == 0;
}
