#include "collector/changes.h"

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
  *changes = (np_changes){.charged_bytes = NP_GET(stopped->heap->counters.charged_bytes)};
}

void np_changes_add_root(np_changes *changes, np_root_kind kind, size_t offset) {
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

typedef struct {
  neap_visitor visitor;
  const np_changes *baseline;
  uint64_t precise_fingerprint, stack_fingerprint;
  bool seen[NP_STACK_WORD_SLOTS];
  size_t seen_count;
  np_change_set found;
} survey;

static void compare_root(neap_visitor *visitor, size_t offset) {
  survey *now = (survey *)visitor;
  if (visitor->root_kind != NP_ROOT_NATIVE_STACK) {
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

/* The counter leaves out the blocks that mutators are still filling. */
static bool has_allocated(const neap_heap *heap, const np_changes *baseline) {
  for (const neap_mutator *mutator = heap->world.mutators; mutator; mutator = mutator->next)
    if (mutator->young.blocks > 0)
      return true;
  return NP_GET(heap->counters.charged_bytes) != baseline->charged_bytes;
}

static void survey_stopped(const np_stopped_world *stopped, void *context) {
  survey *now = context;
  neap_heap *heap = stopped->heap;
  const np_changes *baseline = now->baseline;
  np_roots_visit(stopped, &now->visitor);
  now->found = NP_GET(baseline->noted);
  if (has_allocated(heap, baseline))
    now->found |= np_change(NP_CHANGE_ALLOCATION);
  if (!heap->options.generational) /* no store takes the slow path, so any may have been made */
    now->found |= np_change(NP_CHANGE_STORE);
  if (now->seen_count < baseline->stack_word_count ||
      now->stack_fingerprint != baseline->stack_fingerprint)
    now->found |= np_change(NP_CHANGE_NATIVE_STACK);
  if (now->precise_fingerprint != baseline->precise_fingerprint)
    now->found |= np_change(NP_CHANGE_PRECISE_ROOT);
  if (!now->found) /* then nothing can die until a mutator runs again */
    heap->world.stirred = false;
}

np_change_set np_changes_survey(neap_heap *heap, const np_changes *changes) {
  survey now = {.visitor = {.decoder = &heap->space.decoder, .found = compare_root},
                .baseline = changes};
  np_world_pause(heap, &(np_pause){"survey", survey_stopped, NULL, &now, false});
  return now.found;
}
