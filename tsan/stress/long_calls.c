/* Big objects, and the library's calls on them that a pause can interrupt. */
#include "runtime/os/clock.h"
#include "tsan/stress/stress.h"

#include <string.h>

enum { SMALLEST_SPAN_WORDS = 1024, LONG_CALL_WORDS = 32768, BIG_SIZE_DOUBLINGS = 7 };
enum { MOST_SHIFT = 12288, NEW_OWNERS = 24, RESCUED_OWNERS = 4 };
enum { MOST_COPIERS = 2, REST_PER_COPY = 12 };

/* Among many threads each copy holds up a cycle for seconds, so one has to do. */
#define TIME_FOR_COPIES (500 * NP_MILLISECOND)

typedef enum { UPWARDS, DOWNWARDS, DISJOINT, COPY_SHAPES } copy_shape;

/* Checks every word, and leaves them all dirty for the next object. */
static void make_dirty_garbage(worker *self, size_t words) {
  uint64_t *object = allocate(self, BYTES, words);
  EXPECT(memcmp(object, object + 1, words * 8) == 0, "the new object of %zu words at %p is dirty",
         words + 1, (void *)object);
  memset(object, 0xa5, (words + 1) * 8);
}

/* From 8 KiB to 1 MiB. Those below 256 KiB share spans, so there are a few of one size. */
void make_big(worker *self) {
  size_t words = (size_t)SMALLEST_SPAN_WORDS << below(self, BIG_SIZE_DOUBLINGS);
  words += below(self, words);
  make_dirty_garbage(self, words);
  if (words >= LONG_CALL_WORDS)
    return;
  hold(self, make_object(self, BYTES, words));
  make_dirty_garbage(self, words);
}

/* Plain stores. Slots that get no reference get their number, so that any slip shows. */
static void fill_from_registers(worker *self, shadow *vector) {
  for (size_t slot = 0; slot < vector->slot_count; slot++) {
    value content = self->registers[below(self, REGISTERS)];
    bool shared = content.target && content.target->kind != OWNER;
    vector->slots[slot] = shared ? content : (value){slot, NULL};
    *laid_out_slot(vector, slot) = vector->slots[slot].word;
  }
}

static bool holds_owner(const shadow *vector, size_t slot) {
  return vector->slots[slot].target && vector->slots[slot].target->kind == OWNER;
}

/* Only the vector refers to them. */
static void add_owners(worker *self, shadow *vector, size_t first, size_t count) {
  for (size_t i = 0; i < NEW_OWNERS; i++)
    store_new_owner(self, vector, first + below(self, count));
}

/* Moves some that are about to be overwritten to registers, which the marker has already read. */
static void rescue_owners(worker *self, const shadow *vector, size_t first, size_t count) {
  for (size_t i = 0; i < RESCUED_OWNERS; i++) {
    size_t slot = first + below(self, count);
    while (slot < first + count - 1 && !holds_owner(vector, slot))
      slot++;
    if (holds_owner(vector, slot))
      hold(self, vector->slots[slot].target);
  }
}

static void copy_within(worker *self, shadow *vector, size_t count, copy_shape shape) {
  size_t shift = shape == DISJOINT ? count : 1 + below(self, chance(self, 2) ? MOST_SHIFT : 64);
  size_t low = below(self, vector->slot_count - count - shift + 1);
  bool upwards = shape == DISJOINT ? chance(self, 2) : shape == UPWARDS;
  size_t source = upwards ? low : low + shift;
  size_t target = upwards ? low + shift : low;
  add_owners(self, vector, target, count);
  start_cycle(self);
  add_owners(self, vector, source, count); /* young ones, which the copy takes to clean cards */
  rescue_owners(self, vector, target, count);
  neap_copy(self->mutator, laid_out_slot(vector, target), laid_out_slot(vector, source), count * 8);
  memmove(&vector->slots[target], &vector->slots[source], count * sizeof(value));
  check_with_owners(self, vector);
}

/* The vector stays out of the worker's graph, where it would outweigh all else in an audit. */
static void copy_in_new_vector(worker *self, uint64_t deadline_ns) {
  size_t count = LONG_CALL_WORDS + below(self, 4096);
  shadow *vector = make_object(self, VECTOR, 2 * count + below(self, 64));
  fill_from_registers(self, vector);
  self->frame->scratch = vector->object;
  uint64_t first = below(self, COPY_SHAPES);
  for (uint64_t i = 0; i == 0 || (i < COPY_SHAPES && np_now() < deadline_ns); i++)
    copy_within(self, vector, count, (copy_shape)((first + i) % COPY_SHAPES));
  self->frame->scratch = NULL;
}

/* TSan slows this far more than any other operation, so it is rationed by time. */
void copy_long(worker *self) {
  static _Atomic uint64_t rest_until_ns;
  static _Atomic int copiers;
  uint64_t start_ns = np_now();
  if (start_ns < PEEK(rest_until_ns))
    return;
  if (BUMP(copiers, 1) < MOST_COPIERS) {
    copy_in_new_vector(self, start_ns + TIME_FOR_COPIES);
    uint64_t end_ns = np_now();
    POKE(rest_until_ns, end_ns + (end_ns - start_ns) * REST_PER_COPY);
    BUMP(run.long_copies, 1);
  }
  BUMP(copiers, -1);
}
