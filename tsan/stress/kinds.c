/* Objects of every layout. Each word that is not a slot holds a pattern made from a stamp. */
#include "tsan/stress/stress.h"

#include <inttypes.h>
#include <stdlib.h>

/* In words. The slots are first_slot, first_slot + stride and so on; a stride of 0 means none. */
typedef struct {
  const char *name;
  size_t fixed, element, first_slot, stride;
  size_t alignment; /* in bytes, or 0 for the default */
} kind_layout;

static const kind_layout layouts[KINDS] = {
    [CELL] = {"cell", 2, 0, 1, 1, 0},
    [NODE] = {"node", 8, 0, 1, 2, 0},
    [VECTOR] = {"vector", 1, 1, 1, 1, 0},
    [RECORDS] = {"records", 1, 3, 2, 3, 0},
    [WIDE] = {"wide", 150, 0, 4, 7, 0},
    [WIDE_ELEMENTS] = {"wide elements", 1, 70, 33, 35, 0},
    [BYTES] = {"bytes", 1, 1, 0, 0, 0},
    [UNZEROED] = {"unzeroed", 1, 1, 0, 0, 0},
    [ALIGNED] = {"aligned vector", 1, 1, 1, 1, 128},
    [PAGE_ALIGNED] = {"page-aligned node", 8, 0, 1, 2, 4096},
    [TABLE] = {"table", 1, 2, 1, 1, 0},
    [LATE_TABLE] = {"late table", 1, 2, 1, 1, 0},
    [OWNER] = {"owner", 3, 1, 3, 1, 0},
    [TRACED] = {"traced", 4, 0, 1, 1, 0},
    [PARCEL] = {.name = "parcel"},
    [FINALIZABLE] = {.name = "finalizable"},
    [WEAK] = {.name = "weak reference"},
    [EPHEMERON] = {.name = "ephemeron"},
    [VALUE_STACK] = {.name = "value stack"},
    [COROUTINE] = {.name = "coroutine"},
};

enum { OWNED_WORD = 1, MAP_WORDS = 3, DENSE_WORDS = 256, SPARSE_STEP = 61 };

const char *kind_name(object_kind kind) {
  return layouts[kind].name;
}

static bool is_slot(const kind_layout *layout, size_t word) {
  return layout->stride && word >= layout->first_slot &&
         (word - layout->first_slot) % layout->stride == 0;
}

static bool holds_pattern(object_kind kind, size_t word) {
  return !is_slot(&layouts[kind], word) && !(kind == OWNER && word == OWNED_WORD);
}

static uint64_t pattern(uint64_t stamp, size_t word) {
  return stamp * (2 * word + 1);
}

/* Long objects are sampled: their start, several words of each page, and their last word. */
static size_t next_sample(size_t word, size_t words) {
  if (word < DENSE_WORDS || word + 1 == words)
    return word + 1;
  return word + SPARSE_STEP < words ? word + SPARSE_STEP : words - 1;
}

static size_t external_bytes_of(uint64_t stamp) {
  return stamp % 8192;
}

/* Wiping the stamp shows a second call here, and an early one at the owner's next check. */
static void destroy_owner(void *object, void *data) {
  (void)data;
  uint64_t *words = object;
  uint64_t stamp = words[0];
  EXPECT(stamp != 0 && words[2] == pattern(stamp, 2),
         "the destructor of %p ran twice, or on a damaged object", object);
  uint64_t *owned = pointer_of(words[OWNED_WORD]);
  EXPECT_EQUAL(*owned, stamp);
  free(owned);
  words[0] = 0;
  neap_external_remove(run.heap, external_bytes_of(stamp));
  BUMP(run.owners_destroyed, 1);
}

static void trace_slots(void *object, neap_visitor *visitor, void *data) {
  (void)data;
  neap_visit(visitor, (uint64_t *)object + 1, layouts[TRACED].fixed - 1);
}

void register_kind(object_kind kind, neap_type_info info) {
  neap_error error;
  info.name = kind_name(kind);
  run.types[kind] = neap_type_register(run.heap, &info, &error);
  EXPECT(run.types[kind], "%s", error.message);
}

static void describe(const kind_layout *layout, size_t first, size_t count, uint64_t *map) {
  for (size_t i = 0; i < count; i++)
    map[i / 64] |= (uint64_t)is_slot(layout, first + i) << i % 64;
}

static void register_laid_out(object_kind kind) {
  const kind_layout *layout = &layouts[kind];
  uint64_t fixed[MAP_WORDS] = {0};
  uint64_t element[MAP_WORDS] = {0};
  describe(layout, 0, layout->fixed, fixed);
  describe(layout, layout->fixed, layout->element, element);
  neap_type_info info = {.size = layout->fixed * 8,
                         .element_size = layout->element * 8,
                         .destroy = kind == OWNER ? destroy_owner : NULL,
                         .no_zeroing = kind == UNZEROED,
                         .alignment = layout->alignment};
  if (kind == WIDE) {
    info.refs_map = fixed;
  } else if (kind == WIDE_ELEMENTS) {
    info.element_refs_map = element;
  } else if (kind == TABLE) {
    info.element_refs = 1;
    info.element_weak_refs = 2;
  } else if (kind == LATE_TABLE) {
    info.element_refs = 1;
    info.element_late_weak_refs = 2;
  } else if (kind == TRACED && run.settings.no_barriers) {
    info.trace = trace_slots;
  } else {
    info.refs = fixed[0];
    info.element_refs = element[0];
  }
  register_kind(kind, info);
}

void register_kinds(void) {
  for (object_kind kind = 0; kind < LAID_OUT_KINDS; kind++)
    register_laid_out(kind);
  register_parcels();
  register_finalizables();
}

static void check_alignment(object_kind kind, const void *object) {
  EXPECT(word_of(object) % (layouts[kind].alignment ? layouts[kind].alignment : 16) == 0,
         "the %s at %p is misaligned", kind_name(kind), object);
}

void *allocate(worker *self, object_kind kind, size_t elements) {
  uint64_t *object = layouts[kind].element
                         ? neap_alloc_array(self->mutator, run.types[kind], elements)
                         : neap_alloc(self->mutator, run.types[kind]);
  EXPECT(object, "cannot allocate a %s of %zu elements", kind_name(kind), elements);
  check_alignment(kind, object);
  EXPECT(kind == UNZEROED || object[0] == 0, "the new %s at %p is in use, or was not zeroed",
         kind_name(kind), (void *)object);
  return object;
}

static size_t slots_in(const kind_layout *layout, size_t words) {
  bool has_slots = layout->stride && words > layout->first_slot;
  return has_slots ? (words - layout->first_slot - 1) / layout->stride + 1 : 0;
}

shadow *make_object(worker *self, object_kind kind, size_t tail_words) {
  const kind_layout *layout = &layouts[kind];
  uint64_t stamp = random_bits(&self->random) | 1;
  if (kind == OWNER) {
    neap_external_add(self->mutator, external_bytes_of(stamp));
    BUMP(run.owners_made, 1);
  }
  size_t elements = layout->element ? tail_words / layout->element : 0;
  uint64_t *object = allocate(self, kind, elements);
  size_t words = layout->fixed + elements * layout->element;
  for (size_t word = 0; word < words; word = next_sample(word, words)) {
    EXPECT(kind == UNZEROED || object[word] == 0, "word %zu of the new %s at %p is not zero", word,
           layout->name, (void *)object);
    if (holds_pattern(kind, word))
      object[word] = pattern(stamp, word);
  }
  if (kind == OWNER) {
    uint64_t *owned = zeroed_memory(sizeof *owned);
    *owned = stamp;
    object[OWNED_WORD] = word_of(owned);
  }
  shadow *model = new_shadow(self, kind, object, slots_in(layout, words));
  model->stamp = stamp;
  model->words = words;
  return model;
}

uint64_t *laid_out_slot(const shadow *model, size_t slot) {
  const kind_layout *layout = &layouts[model->kind];
  return (uint64_t *)model->object + layout->first_slot + slot * layout->stride;
}

static void check_patterns(const shadow *model, size_t end) {
  const uint64_t *object = model->object;
  for (size_t word = 0; word < end; word = next_sample(word, model->words))
    EXPECT(!holds_pattern(model->kind, word) || object[word] == pattern(model->stamp, word),
           "lost object: word %zu of the %s at %p is %#" PRIx64 ", not %#" PRIx64, word,
           kind_name(model->kind), model->object, object[word], pattern(model->stamp, word));
}

void check_laid_out(const shadow *model) {
  check_patterns(model, model->words);
}

size_t element_words(object_kind kind) {
  return layouts[kind].element;
}

size_t elements_of(const shadow *model) {
  return (model->words - layouts[model->kind].fixed) / layouts[model->kind].element;
}

/* The collector may still be at a weak slot that has just been emptied. */
static bool is_zero(const shadow *model, size_t word) {
  const uint64_t *at = (const uint64_t *)model->object + word;
  return is_table(model) ? neap_weak_cleared(at) : *at == 0;
}

void reshape(shadow *model, size_t elements) {
  const kind_layout *layout = &layouts[model->kind];
  uint64_t *object = model->object;
  size_t words = layout->fixed + elements * layout->element;
  size_t kept = words < model->words ? words : model->words;
  check_alignment(model->kind, object);
  check_patterns(model, kept);
  for (size_t word = kept; model->kind != UNZEROED && word < words;
       word = kept + next_sample(word - kept, words - kept))
    EXPECT(is_zero(model, word), "word %zu of the %s at %p, which is new, is not zero", word,
           layout->name, model->object);
  for (size_t word = 0; word < words; word = next_sample(word, words))
    if (holds_pattern(model->kind, word))
      object[word] = pattern(model->stamp, word);
  model->words = words;
  set_slot_count(model, slots_in(layout, words));
}
