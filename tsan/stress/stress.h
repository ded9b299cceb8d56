/* The stress driver: seeded random programs, checked against a model kept outside the heap.
 *
 * Each worker has a private graph and a private model of it, and the workers meet only at the
 * board. The driver takes no lock, and its shared counters are relaxed, so nearly all the ordering
 * that TSan sees is the library's own. */
#ifndef TSAN_STRESS_STRESS_H
#define TSAN_STRESS_STRESS_H

#include "tsan/support/expect.h"
#include "tsan/support/random.h"

#include <neap/neap.h>

typedef struct {
  uint64_t seed;
  double seconds;
  uint64_t collections;      /* the least that a run must see */
  size_t mutators, sleepers; /* the second are among the first */
  size_t board_slots;        /* each holds a chain of old objects */
  size_t side_heaps;         /* that are kept between visits */
  bool precise, boxed, no_barriers, subscribe, nested, limit, forks, soak, shared_stacks;
  const char *snapshot_path; /* or NULL */
} stress_settings;

typedef enum {
  /* Laid out by the table in kinds.c. */
  CELL,
  NODE,
  VECTOR,
  RECORDS,
  WIDE,
  WIDE_ELEMENTS,
  BYTES,
  UNZEROED,
  ALIGNED,
  PAGE_ALIGNED,
  TABLE,      /* strong and weak slots in turn */
  LATE_TABLE, /* strong and late weak ones */
  OWNER,      /* has a destructor and external memory */
  TRACED,     /* with no_barriers, its slots are found by a callback */
  LAID_OUT_KINDS,
  /* These check themselves, so any thread can. To the model they have no slots. */
  PARCEL = LAID_OUT_KINDS,
  FINALIZABLE,
  REGISTERED_KINDS,
  /* The library's own. */
  WEAK = REGISTERED_KINDS,
  EPHEMERON,
  VALUE_STACK,
  COROUTINE,
  KINDS
} object_kind;

enum { MOST_MUTATORS = 64, MOST_SIDE_HEAPS = 64, LANDLORDS = 2 };
enum { SIGHTINGS = 256, REGISTERS = 16, HANDLES = 32, FIBERS = 4, PIGEONHOLES = 16 };
enum { KEY, VALUE }; /* the slots of an ephemeron */

#define BOX_TAG UINT64_C(0xfffc000000000000)
#define BOX_MASK UINT64_C(0xffff000000000000)

typedef struct {
  /* Constant once the workers have started. */
  stress_settings settings;
  neap_heap *heap;
  const neap_type *types[REGISTERED_KINDS];
  neap_handle *board, *symbols;

  _Atomic bool may_collect; /* on request: not until the heap has retired a block unasked */
  _Atomic bool stopping;
  _Atomic bool hoarding;   /* the heap may be at its limit */
  _Atomic bool queued_all; /* even reachable objects are being finalized */
  _Atomic uint64_t forks_under_way;
  _Atomic uint64_t sightings[SIGHTINGS]; /* addresses of objects, many of them dead by now */
  _Atomic uint64_t growing_end;          /* of the long array that was last about to grow */
  _Atomic uint64_t audits, parcels_on_board, limits_reached, snapshots, children, long_copies;
  _Atomic uint64_t stashes, long_sleeps, handed_through;
  _Atomic uint64_t owners_made, owners_destroyed;
  _Atomic uint64_t finalizers_added, finalizers_run, finalizers_cancelled, weak_cleared;
  _Atomic uint64_t trades, rehashes, extensions, steps_ended;
  _Atomic uint64_t side_heaps_destroyed, squeezes, stalls;
  _Atomic uint64_t events_heard, cycles_heard, nested_edens;
} stress_run;

extern stress_run run;

typedef struct shadow shadow;
typedef struct fiber fiber;

/* What a slot or a root should hold. A word with no target is zero or junk. */
typedef struct {
  uint64_t word;
  shadow *target;
} value;

/* The model of one object. */
struct shadow {
  object_kind kind;
  bool dead;      /* the library has said so, by clearing a reference or releasing a stack */
  bool cancelled; /* a finalizable object that has no finalizer now */
  uint64_t audit; /* the last that reached it */
  uint64_t stamp;
  uint64_t id; /* in snapshots, once it has been seen to have one */
  void *object;
  size_t words, slot_count;
  fiber *fiber;
  uint64_t **top;       /* where a value stack's is bound, or NULL */
  shadow *next;         /* among all of the worker's */
  shadow *next_to_scan; /* these two are the audit's */
  shadow *next_weak;
  value *slots; /* `first_slots`, until the object outgrows them */
  value first_slots[];
};

/* The only references on a worker's C stack that count, but for those of stashes.c. */
typedef struct {
  uint64_t registers[REGISTERS];
  void *scratch, *second_scratch;
} root_frame;

typedef struct {
  uint64_t random;
  neap_mutator *mutator;
  root_frame *frame;
  bool is_away; /* the frame is on no stack that the library scans */
  value registers[REGISTERS];
  /* Between shifts the registers wait in the handles from HANDLES on. */
  neap_handle *handles[HANDLES + REGISTERS];
  value in_handles[HANDLES + REGISTERS];
  shadow *shadows;
  uint64_t audits;
  _Atomic uint64_t root_visits; /* by pauses */
  _Atomic uint64_t operations;  /* outermost ones, finished */
  neap_stack *resumed;
  uint64_t *top; /* several of its value stacks are bound to this */
  fiber *fibers[FIBERS];
  size_t defer_depth, nesting;
  size_t garbage_phase;
  bool sleeps;
} worker;

static inline uint64_t word_of(const void *object) {
  return (uintptr_t)object;
}

static inline void *pointer_of(uint64_t word) {
  return (void *)(uintptr_t)word;
}

static inline uint64_t below(worker *self, uint64_t bound) {
  return random_below(&self->random, bound);
}

static inline bool chance(worker *self, uint64_t odds) {
  return one_in(&self->random, odds);
}

/* ---- kinds.c ---- */

void register_kinds(void);
void register_kind(object_kind kind, neap_type_info info);
const char *kind_name(object_kind kind);
/* Safepoint. Fails the run rather than return NULL. */
void *allocate(worker *self, object_kind kind, size_t elements);
/* Safepoint. A laid-out object with empty slots, which nothing refers to yet. */
shadow *make_object(worker *self, object_kind kind, size_t tail_words);
uint64_t *laid_out_slot(const shadow *model, size_t slot);
void check_laid_out(const shadow *model);
/* 0 if it is no array. */
size_t element_words(object_kind kind);
size_t elements_of(const shadow *model);
/* For an array that has just been resized: checks what it kept and gained, and patterns that. */
void reshape(shadow *model, size_t elements);

/* ---- shadow.c ---- */

shadow *new_shadow(worker *self, object_kind kind, void *object, size_t slot_count);
/* New slots are empty. */
void set_slot_count(shadow *model, size_t slot_count);
void free_shadow(shadow *model);
/* The model of the object in a random register, or NULL. */
shadow *pick_object(worker *self);
void set_register(worker *self, size_t index, value content);
/* Puts a reference in a random register, in a random one of the forms that a word can take. */
void hold(worker *self, shadow *model);
void set_handle(worker *self, size_t index, value content);
value read_handle(const worker *self, size_t index);
bool is_table(const shadow *model);
bool is_weak_slot(const shadow *model, size_t slot);
/* The content, or nothing if the model could not tell what that slot would do with it. */
value fit_for_slot(const shadow *model, size_t slot, value content);
/* Reads the heap, and fails unless the model allows what is there. */
value read_slot(worker *self, shadow *model, size_t slot);
/* Safepoint. The object and the content must be reachable. Some slots cannot be written. */
void write_slot(worker *self, shadow *model, size_t slot, value content);
/* Checks everything but the slots. */
void check_object(worker *self, const shadow *model);
/* Safepoint. Stores a new owner, whose destructor makes its loss plain to see. */
void store_new_owner(worker *self, shadow *model, size_t slot);
/* Checks the object, its slots, and the owners in them. */
void check_with_owners(worker *self, shadow *model);

/* ---- audit.c ---- */

typedef enum {
  AUDIT_ROUTINE,
  AUDIT_SCRUB, /* also zeroes junk words, which may be keeping anything alive */
  AUDIT_EXACT  /* whatever is unreachable must have been cleared */
} audit_mode;

typedef struct {
  size_t weight;        /* objects and slots checked */
  size_t counts[KINDS]; /* strongly reachable objects, less those that are cancelled */
} audit_result;

/* Safepoint. Checks all that the worker can reach, and forgets the rest. */
audit_result audit(worker *self, audit_mode mode);

/* ---- board.c ---- */

typedef struct parcel parcel;

void register_parcels(void);
/* Safepoint. Uses the scratch root unless the length is 1. */
parcel *new_chain(worker *self, size_t length);
/* Returns its length. */
size_t check_chain(const parcel *chain);
void fill_board(worker *self);
void check_board(void);
void race_on_board(worker *self);

/* ---- weakness.c ---- */

void make_weak(worker *self);
void make_ephemerons(worker *self);

/* ---- rehashing.c ---- */

void rehash(worker *self);
/* Uses both scratch roots. */
void rehash_while_marking(worker *self);
/* Resizes or copies a table when the collector is partway through it. Uses both scratch roots. */
void copy_while_clearing(worker *self);

/* ---- finalizers.c ---- */

void register_finalizables(void);
void make_symbol_table(worker *self);
/* These two use the scratch root. */
void make_finalizable(worker *self);
void intern_during_revival(worker *self);
void cancel_finalizer(worker *self);
void check_finalizable(worker *self, const void *object);
void drain_finalizers(worker *self);

/* ---- arrays.c ---- */

void resize_any(worker *self);
/* Safepoint. Returns the model of the result, which only the caller knows of if it is new. */
shadow *resize(worker *self, shadow *model, size_t elements);
/* Uses the scratch root. */
void resize_while_marking(worker *self);

/* ---- value_stacks.c ---- */

void make_value_stack(worker *self);
/* Safepoint. Suspends the one that was resumed before. `model` may be NULL. */
void resume_value_stack(worker *self, const shadow *model);
/* Safepoint. */
void write_stack_word(worker *self, const shadow *model, size_t slot, uint64_t word);
/* Moves the top of one, binds it elsewhere, or grows the stack. Uses the scratch root. */
void alter_value_stack(worker *self);
void check_value_stack(const worker *self, const shadow *model);

/* ---- coroutines.c ---- */

void make_coroutine(worker *self);
/* Switches to one and back, and sometimes finishes it. */
void visit_coroutine(worker *self);
/* Safepoint. Switches to the coroutine, which overwrites one of its locals. */
void write_local(worker *self, shadow *model, size_t slot, uint64_t word);
uint64_t *coroutine_local(const shadow *model, size_t slot);
void check_coroutine(const shadow *model);
void forget_coroutine(shadow *model);
/* Once the heap is destroyed. */
void free_fibers(worker *self);

/* ---- stashes.c ---- */

/* Safepoint. Runs `meanwhile` on a heavy stack that alone holds some new objects, and then moves
 * them about and checks them. Uses the scratch root. */
void with_stash(worker *self, void (*meanwhile)(worker *self));
/* Likewise, but never in C frames. */
void with_value_stash(worker *self, void (*meanwhile)(worker *self));

/* ---- travels.c. No outer operation may be holding references in C frames ---- */

/* Lends the worker's mutator to a new thread, which runs a few operations. */
void lend_mutator(worker *self);
/* Leaves it for whoever comes next, and goes on with one that was left earlier. */
void trade_mutators(worker *self);
/* For a thread that is not attached. */
void detach_left_mutators(void);

/* ---- controls.c ---- */

void take_step(worker *self);
void run_without_automatic(worker *self);
/* Any thread. */
void reconfigure(uint64_t *random);

/* ---- landlords.c. No caller is running in the main heap ---- */

void *landlord(void *seed);
void visit_side_heaps(uint64_t *random);
void close_side_heaps(void);

/* ---- sleepers.c ---- */

/* Safepoint. Some other worker must be awake, to cause collections. */
void hibernate(worker *self);

/* ---- shelves.c ---- */

/* Now and then the kernel does it, in a call of read. */
void write_plainly(worker *self, uint64_t *slot, uint64_t word);
void fill_shelf(worker *self);

/* ---- pigeonholes.c ---- */

/* Lends zeroed words on the caller's stack to the other workers. False if another has done so. */
bool open_pigeonholes(const worker *self, uint64_t words[PIGEONHOLES]);
void close_pigeonholes(worker *self);
void use_pigeonhole(worker *self);

/* ---- long_calls.c ---- */

void make_big(worker *self);
/* Uses the scratch root. */
void copy_long(worker *self);

/* ---- operations.c ---- */

void make_garbage(worker *self, size_t bytes);
/* Safepoint. Returns just after a snapshot, as a rule, so that what follows races with marking. */
void start_cycle(worker *self);
/* Safepoint. As a rule, the cycle under way has then ended and its destructors have run. */
void outlast_cycle(worker *self);
/* Has that worker perform a few operations inside another. */
void *run_nested(void *arg);
void random_operation(worker *self);
/* Between them the workers perform every operation once, in a *tour*. This does the next one, if it
 * is time for that. Not inside another operation. */
bool continue_tour(worker *self);
bool has_tour_ended(void);

/* ---- worker.c ---- */

/* Attaches the calling thread and fills `frame`, which must be on its stack. */
void begin_shift(worker *self, root_frame *frame);
void end_shift(worker *self, bool detach);
/* Drops one root in `odds`. */
void drop_roots(worker *self, uint64_t odds);
void *work(void *self);

/* ---- monitors.c ---- */

void *monitor(void *seed);
void hear_cycles(const neap_event *event, void *data);

/* ---- copies.c ---- */

/* Fails if the object's id in snapshots has changed. */
void check_id(worker *self, shadow *model);
void take_snapshot(worker *self);
void fork_and_check(worker *self);

/* ---- limit.c ---- */

void *hoarder(void *workers);

/* ---- ending.c ---- */

/* With the workers stopped: checks that all the dead are gone, destroys the heap, and checks that
 * the accounts balance. */
void end_run(worker *workers);

/* ---- soak.c ---- */

/* `progress` is the share of the run that has passed. */
void sample_memory(double progress);
void judge_memory(void);

#endif
