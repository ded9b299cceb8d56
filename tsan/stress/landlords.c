/* Threads that keep making side heaps, passing them to each other, and destroying them. The heaps
 * share the library's threads and its spare memory with the main one. */
#include "tsan/stress/side_heap.h"
#include "tsan/stress/stress.h"

/* More than there are threads for destructors, so the last gets one only from the timer. */
enum { STALLED_HEAPS = 3, DOZE_US = 500 };
enum { ROUNDS_PER_STALL = 32 };

static _Atomic(side_heap *) lots[MOST_SIDE_HEAPS];

/* Puts one in a lot and returns what was there. It orders only the users of those two heaps. */
static side_heap *swap_lot(size_t lot, side_heap *side) {
  return atomic_exchange_explicit(&lots[lot], side, memory_order_acq_rel);
}

static void put_back(size_t lot, side_heap *side) {
  side_heap *displaced = swap_lot(lot, side);
  if (displaced)
    close_side_heap(displaced);
}

static void visit_lot(uint64_t *random) {
  size_t lot = random_below(random, run.settings.side_heaps);
  side_heap *side = swap_lot(lot, NULL);
  if (!side) {
    bool is_concurrent = !one_in(random, 4);
    side = open_side_heap(random_bits(random), is_concurrent);
  }
  visit_side_heap(side);
  if (one_in(random, 8))
    close_side_heap(side);
  else
    put_back(lot, side);
}

typedef struct {
  pthread_t keeper;
  _Atomic size_t arrived, waiting;
  _Atomic bool is_open;
} gate;

/* A fork waits for the destructors that are running, and holds up every heap meanwhile. The keeper
 * runs them itself if NEAP_OPTIONS has concurrent=off. */
static void wait_at_gate(void *data) {
  gate *barrier = data;
  bool is_keeper = pthread_equal(barrier->keeper, pthread_self());
  BUMP(barrier->waiting, 1);
  BUMP(barrier->arrived, 1);
  while (!is_keeper && !PEEK(barrier->is_open) && PEEK(run.forks_under_way) == 0)
    nap(DOZE_US);
  BUMP(barrier->waiting, (size_t)-1);
}

static uint64_t main_cycles(void) {
  neap_stats stats;
  neap_stats_read(run.heap, &stats);
  return stats.eden_collections + stats.full_collections;
}

static void await_main_heap(void) {
  uint64_t cycles = main_cycles();
  uint64_t destroyed = PEEK(run.owners_destroyed);
  while (!PEEK(run.stopping) &&
         (main_cycles() == cycles || PEEK(run.owners_destroyed) == destroyed))
    nap(DOZE_US);
}

/* The destructors wait until the main heap has collected and run some of its own. */
static void stall_heaps(uint64_t *random) {
  gate barrier = {.keeper = pthread_self()};
  side_heap *sides[STALLED_HEAPS];
  for (size_t i = 0; i < STALLED_HEAPS; i++) {
    sides[i] = open_side_heap(random_bits(random), true);
    stall_side_heap(sides[i], wait_at_gate, &barrier);
  }
  while (PEEK(barrier.arrived) < STALLED_HEAPS)
    nap(DOZE_US);
  await_main_heap();
  if (PEEK(barrier.waiting) == STALLED_HEAPS && !PEEK(run.stopping))
    BUMP(run.stalls, 1);
  POKE(barrier.is_open, true);
  for (size_t i = 0; i < STALLED_HEAPS; i++)
    close_side_heap(sides[i]);
}

void *landlord(void *seed) {
  uint64_t random = scramble(word_of(seed));
  for (size_t round = 0; !PEEK(run.stopping); round++) {
    if (round % ROUNDS_PER_STALL == 0)
      stall_heaps(&random);
    else
      visit_lot(&random);
    nap(random_below(&random, 2 * (uint64_t)DOZE_US));
  }
  return NULL;
}

void visit_side_heaps(uint64_t *random) {
  for (size_t lot = 0; lot < run.settings.side_heaps; lot++) {
    side_heap *side = swap_lot(lot, NULL);
    if (!side)
      continue;
    visit_side_heap(side);
    if (one_in(random, 2))
      close_side_heap(side);
    else
      put_back(lot, side);
  }
}

void close_side_heaps(void) {
  for (size_t lot = 0; lot < run.settings.side_heaps; lot++)
    put_back(lot, NULL);
}
