/* References that go from one worker to another through the stack of a third, which is blocked.
 * Only shared-stacks=on allows that: otherwise an eden skips the host, which has not run. */
#include "tsan/stress/stress.h"

#include <sched.h>

/* Whoever makes a hole BUSY owns its other fields, and reaches no safepoint until it lets go. */
typedef enum { CLOSED, EMPTY, FULL, BUSY } hole_state;

typedef struct {
  _Atomic hole_state state;
  uint64_t *word; /* on the host's stack */
  uint64_t stamp;
  uint64_t ripe_at; /* the host's root_visits, once the object has been through a whole cycle */
  const worker *host;
} pigeonhole;

static pigeonhole holes[PIGEONHOLES];
static _Atomic bool hosted;

/* The acquire pairs with the release in `let_go`, and passes on the hole and its object. */
static bool seize(pigeonhole *hole, hole_state from) {
  return atomic_compare_exchange_strong_explicit(&hole->state, &from, BUSY, memory_order_acquire,
                                                 memory_order_relaxed);
}

static void let_go(pigeonhole *hole, hole_state to) {
  atomic_store_explicit(&hole->state, to, memory_order_release);
}

static void take_out(worker *self, const pigeonhole *hole) {
  shadow *owner = new_shadow(self, OWNER, pointer_of(*hole->word), 0);
  owner->stamp = hole->stamp;
  owner->words = 1;
  check_object(self, owner);
  hold(self, owner);
  *hole->word = 0;
}

static void put_in(worker *self, pigeonhole *hole) {
  const shadow *owner = make_object(self, OWNER, 0);
  if (!seize(hole, EMPTY))
    return;
  *hole->word = word_of(owner->object);
  hole->stamp = owner->stamp;
  hole->ripe_at = PEEK(hole->host->root_visits) + 2;
  let_go(hole, FULL);
}

void use_pigeonhole(worker *self) {
  if (!run.settings.shared_stacks)
    return;
  pigeonhole *hole = &holes[below(self, PIGEONHOLES)];
  if (!seize(hole, FULL)) {
    put_in(self, hole);
    return;
  }
  bool ripe = PEEK(hole->host->root_visits) >= hole->ripe_at;
  if (ripe)
    take_out(self, hole);
  BUMP(run.handed_through, ripe);
  let_go(hole, ripe ? EMPTY : FULL);
}

bool open_pigeonholes(const worker *self, uint64_t words[PIGEONHOLES]) {
  /* Pairs with the release in close_pigeonholes, after which nobody touches a hole's fields. */
  if (atomic_exchange_explicit(&hosted, true, memory_order_acquire))
    return false;
  for (size_t i = 0; i < PIGEONHOLES; i++) {
    holes[i].word = &words[i];
    holes[i].host = self;
    let_go(&holes[i], EMPTY);
  }
  return true;
}

void close_pigeonholes(worker *self) {
  for (size_t i = 0; i < PIGEONHOLES; i++) {
    while (!seize(&holes[i], EMPTY) && !seize(&holes[i], FULL))
      sched_yield();
    if (*holes[i].word)
      take_out(self, &holes[i]);
    let_go(&holes[i], CLOSED);
  }
  atomic_store_explicit(&hosted, false, memory_order_release);
}
