/* A thread that fills the heap to its limit again and again, while the workers go on.
 *
 * The hoarder may be refused, but a worker may not: its callback sheds the hoard, and the heap must
 * then find the room. That holds only outside a deferral, so the workers start none meanwhile. */
#include "tsan/stress/stress.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_PIECES = 8192, SMALLEST_PIECE_WORDS = 1024, PIECE_WORDS_RANGE = 16384 };
enum { EARLY_PIECE_SCALE = 8 };

static _Atomic(neap_handle *) hoard[MOST_PIECES];
static _Atomic bool was_shed;
static _Thread_local bool is_hoarder;

static void drop_hoard(neap_mutator *mutator) {
  for (size_t i = 0; i < MOST_PIECES; i++) {
    /* Pairs with the release in `fill`, without which the handle would not be made yet. */
    neap_handle *piece =
        PEEK(hoard[i]) ? atomic_exchange_explicit(&hoard[i], NULL, memory_order_acquire) : NULL;
    if (!piece)
      continue;
    const uint64_t *words = neap_handle_get(piece);
    EXPECT(words[0] == scramble(word_of(words)), "lost object: the hoarded piece at %p is damaged",
           (const void *)words);
    neap_handle_free(mutator, piece);
  }
}

static void shed(neap_mutator *mutator, size_t bytes, void *data) {
  (void)bytes;
  (void)data;
  BUMP(run.limits_reached, 1);
  if (is_hoarder)
    return;
  POKE(was_shed, true);
  drop_hoard(mutator);
}

static void fill(neap_mutator *mutator, uint64_t *random) {
  neap_stats stats;
  neap_stats_read(run.heap, &stats);
  uint64_t bytes = 0;
  for (size_t i = 0; !PEEK(was_shed) && !PEEK(run.stopping); i++) {
    EXPECT(i < MOST_PIECES, "--limit needs a smaller heap-limit in NEAP_OPTIONS");
    size_t words = SMALLEST_PIECE_WORDS + random_below(random, PIECE_WORDS_RANGE);
    if (bytes < stats.limit_bytes / 2) /* among many threads, the way there is slow and dull */
      words *= EARLY_PIECE_SCALE;
    uint64_t *piece = neap_alloc_array(mutator, run.types[BYTES], words);
    if (!piece) {
      EXPECT(bytes > stats.limit_bytes / 4, "refused with only %" PRIu64 " bytes hoarded", bytes);
      return;
    }
    bytes += words * 8;
    EXPECT(bytes <= stats.limit_bytes || PEEK(was_shed), "the hoard outgrew the heap's limit");
    piece[0] = scramble(word_of(piece));
    neap_handle *handle = neap_handle_new(mutator, piece);
    EXPECT(handle, "cannot make a handle");
    atomic_store_explicit(&hoard[i], handle, memory_order_release);
  }
}

/* Returns once every worker has finished the operation that it was in, or the run is stopping. */
static void let_workers_pass(const worker *workers) {
  uint64_t seen[MOST_MUTATORS];
  const size_t count = run.settings.mutators;
  /* All are read first, so that the waits overlap instead of adding up. */
  for (size_t i = 0; i < count; i++)
    seen[i] = PEEK(workers[i].operations);
  for (size_t i = 0; i < count; i++)
    while (PEEK(workers[i].operations) < seen[i] + 2 && !PEEK(run.stopping))
      nap(500);
}

static uint64_t limit_in_force(void) {
  neap_stats stats;
  neap_stats_read(run.heap, &stats);
  return stats.limit_bytes;
}

static void move_limit(uint64_t mebibytes) {
  char options[64];
  neap_error error;
  snprintf(options, sizeof options, "heap-limit=%" PRIu64 "M", mebibytes);
  EXPECT(neap_configure(run.heap, options, &error), "%s", error.message);
  EXPECT_EQUAL(limit_in_force(), mebibytes << 20);
}

void *hoarder(void *workers) {
  const uint64_t least_mebibytes = limit_in_force() >> 20;
  uint64_t random = scramble(run.settings.seed);
  is_hoarder = true;
  neap_on_limit(run.heap, shed, NULL);
  while (!PEEK(run.stopping)) {
    POKE(run.hoarding, true);
    let_workers_pass(workers);
    POKE(was_shed, false);
    neap_mutator *mutator = neap_attach(run.heap);
    EXPECT(mutator, "cannot attach");
    fill(mutator, &random);
    drop_hoard(mutator);
    neap_collect(mutator, NEAP_FULL);
    neap_detach(mutator);
    move_limit(least_mebibytes + random_below(&random, least_mebibytes / 4));
    POKE(run.hoarding, false);
    nap(random_below(&random, 100000));
  }
  return NULL;
}
