#include "collector/changes.h"

#include <string.h>

enum { MOST_STACK_WORDS = NP_STACK_WORD_SLOTS / 2 };

/* A fingerprint is the sum of these, so the order of the roots does not matter. */
static uint64_t scramble(size_t offset) {
  uint64_t bits = offset;
  for (size_t round = 0; round < 3; round++) {
    bits *= UINT64_C(0x9e3779b97f4a7c15);
    bits ^= bits >> 32;
  }
  return bits;
}

/* The slot that holds the offset, or else the empty one where it belongs. */
static size_t slot_of(const np_changes *changes, size_t offset) {
  size_t slot = scramble(offset) % NP_STACK_WORD_SLOTS;
  while (changes->stack_words[slot] && changes->stack_words[slot] != offset)
    slot = (slot + 1) % NP_STACK_WORD_SLOTS;
  return slot;
}

void np_changes_reset(const np_stopped_world *stopped, np_changes *changes) {
  (void)stopped;
  NP_SET(changes->noted, 0);
  changes->precise_fingerprint = changes->stack_fingerprint = 0;
  changes->stack_word_count = 0;
  memset(changes->stack_words, 0, sizeof changes->stack_words);
}

static void add_root(np_changes *changes, np_root_kind kind, size_t offset) {
  if (kind != NP_ROOT_NATIVE_STACK) {
    changes->precise_fingerprint += scramble(offset);
    return;
  }
  size_t *word = &changes->stack_words[slot_of(changes, offset)];
  if (*word == offset) /* also for offset 0, where there is never an object */
    return;
  if (changes->stack_word_count == MOST_STACK_WORDS) {
    changes->stack_fingerprint += scramble(offset);
    return;
  }
  *word = offset;
  changes->stack_word_count++;
}

void np_changes_add_roots(np_changes *changes, np_root_kind kind, const size_t *offsets,
                          size_t count) {
  np_lock(&changes->lock);
  for (size_t i = 0; i < count; i++)
    add_root(changes, kind, offsets[i]);
  np_unlock(&changes->lock);
}

/* Under the baseline's lock. */
typedef struct {
  np_changes *baseline;
  uint64_t precise_fingerprint, stack_fingerprint;
  bool seen[NP_STACK_WORD_SLOTS];
  size_t seen_count;
  np_change_set found;
} survey;

typedef struct {
  neap_visitor visitor;
  survey *now;
} surveyor;

static void compare_root(survey *now, np_root_kind kind, size_t offset) {
  if (kind != NP_ROOT_NATIVE_STACK) {
    now->precise_fingerprint += scramble(offset);
    return;
  }
  size_t slot = slot_of(now->baseline, offset);
  if (now->baseline->stack_words[slot]) {
    now->seen_count += !now->seen[slot];
    now->seen[slot] = true;
  } else if (now->baseline->stack_word_count == MOST_STACK_WORDS) {
    now->stack_fingerprint += scramble(offset);
  }
}

static void compare_roots(neap_visitor *visitor, const size_t *offsets, size_t count) {
  survey *now = ((surveyor *)visitor)->now;
  np_lock(&now->baseline->lock);
  for (size_t i = 0; i < count; i++)
    compare_root(now, visitor->root_kind, offsets[i]);
  np_unlock(&now->baseline->lock);
}

static void survey_mutator(void *context, neap_mutator *mutator) {
  surveyor roots = {np_batch_visitor(&mutator->heap->space.decoder, compare_roots), context};
  np_roots_visit_mutator(mutator, &roots.visitor);
}

static void begin_survey(const np_stopped_world *stopped, void *context) {
  survey *now = context;
  neap_heap *heap = stopped->heap;
  surveyor roots = {np_batch_visitor(&heap->space.decoder, compare_roots), now};
  np_roots_visit_callbacks(stopped, &roots.visitor);
  np_roster_declare_roll_call(stopped, (np_duty){survey_mutator, now});
  now->found = NP_GET(now->baseline->noted);
  heap->world.stirred = false; /* if nothing is found, nothing can die until a mutator runs again */
}

np_change_set np_changes_survey(neap_heap *heap, np_changes *changes) {
  survey now = {.baseline = changes};
  np_world_pause(heap, &(np_pause){"survey", begin_survey, NULL, &now, false});
  while (np_roster_serve_next(heap, NP_OWING_ROLL_CALL))
    continue;
  /* The roll call has counted every run. */
  if (NP_GET(heap->counters.charged_bytes) != changes->charged_bytes)
    now.found |= np_change(NP_CHANGE_ALLOCATION);
  if (!heap->options.generational) /* no store takes the slow path, so any may have been made */
    now.found |= np_change(NP_CHANGE_STORE);
  if (now.seen_count < changes->stack_word_count ||
      now.stack_fingerprint != changes->stack_fingerprint)
    now.found |= np_change(NP_CHANGE_NATIVE_STACK);
  if (now.precise_fingerprint != changes->precise_fingerprint)
    now.found |= np_change(NP_CHANGE_PRECISE_ROOT);
  np_lock_world(&heap->world);
  heap->world.stirred |= now.found != 0;
  np_unlock_world(&heap->world);
  return now.found;
}
