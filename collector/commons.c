#include "collector/commons.h"

#include "collector/collector.h"
#include "runtime/os/memory.h"

#define HALF_LIFE (256 * NP_MIB)
#define BETWEEN_REVIEWS NP_MIB
#define LEAST_STRIDE (128 * NP_KIB)
/* A heap that holds under its share of this has nothing worth a cycle. */
#define LEAST_HOARD (8 * NP_MIB)
/* Beside more live data than this, a whole floor is no great waste. */
#define LARGEST_SQUEEZED (64 * NP_MIB)
enum { WHOLE_SHARES = 2, LEAST_SHARE = NP_WHOLE_SHARE / 32 };

static struct {
  np_mutex lock; /* guards the rest, and the stakes */
  uint64_t recent_bytes, halvings;
  uint64_t since_halving, since_review; /* bytes */
  LIST_HEAD(, np_stake) granted;        /* at most a hundred or so, since their shares add up */
} commons = {.lock = {PTHREAD_MUTEX_INITIALIZER}};

void np_commons_lock(void) NP_LOCKING_UNCHECKED {
  np_lock(&commons.lock);
}

void np_commons_unlock(void) NP_LOCKING_UNCHECKED {
  np_unlock(&commons.lock);
}

void np_stake_init(np_stake *stake, neap_heap *heap) {
  *stake = (np_stake){.share = NP_WHOLE_SHARE, .stride = UINT64_MAX, .heap = heap};
}

static void catch_up(np_stake *stake) {
  stake->recent_bytes >>= np_min(commons.halvings - stake->halvings, 63);
  stake->halvings = commons.halvings;
}

static uint64_t set_share(np_stake *stake) {
  catch_up(stake);
  /* A heap that has only just begun is taken to have allocated a little. */
  uint64_t share = (stake->recent_bytes + LEAST_STRIDE) * WHOLE_SHARES * NP_WHOLE_SHARE /
                   (commons.recent_bytes + LEAST_STRIDE);
  share = np_min(np_max(share, LEAST_SHARE), NP_WHOLE_SHARE);
  NP_SET(stake->share, share);
  return share;
}

static void grant(np_stake *stake, uint64_t share) {
  if (stake->granted)
    LIST_REMOVE(stake, among_granted);
  stake->granted = share > LEAST_SHARE ? share : 0;
  if (stake->granted)
    LIST_INSERT_HEAD(&commons.granted, stake, among_granted);
}

static void count(np_stake *stake) {
  uint64_t charged = NP_GET(stake->heap->counters.charged_bytes);
  uint64_t bytes = np_min(np_excess(charged, stake->reported_bytes), HALF_LIFE);
  stake->reported_bytes = charged;
  catch_up(stake);
  stake->recent_bytes += bytes;
  commons.recent_bytes += bytes;
  commons.since_review += bytes;
  commons.since_halving += bytes;
  if (commons.since_halving < HALF_LIFE)
    return;
  commons.since_halving = 0;
  commons.recent_bytes /= 2;
  commons.halvings++;
}

/* One that has allocated less than half its size since the last time holds no more than its own
 * budget. So squeezing costs a heap no more than collecting without edens would. */
static bool is_worth_squeezing(const np_stake *stake) {
  uint64_t live = NP_GET(stake->heap->counters.live_bytes);
  return live <= LARGEST_SQUEEZED && stake->reported_bytes - stake->squeezed_at_bytes >= live / 2;
}

/* One that already fits its share stays under review. Whatever any other allocates from now on, it
 * reports first. */
static void squeeze(np_stake *stake, uint64_t share) {
  np_collector *collector = stake->heap->collector;
  bool fits = NP_GET(stake->heap->counters.committed_bytes) <= LEAST_HOARD / NP_WHOLE_SHARE * share;
  grant(stake, fits ? share : 0);
  NP_SET(collector->look_at, 0);
  if (fits || !is_worth_squeezing(stake))
    return;
  stake->squeezed_at_bytes = stake->reported_bytes;
  NP_SET(stake->squeezed, true);
  (void)np_worker_call(&collector->worker);
}

static void review(void) {
  for (np_stake *next = LIST_FIRST(&commons.granted), *stake; (stake = next);) {
    next = LIST_NEXT(stake, among_granted);
    count(stake); /* a busy heap may report seldom */
    uint64_t share = set_share(stake);
    if (3 * share <= 2 * stake->granted || share == LEAST_SHARE)
      squeeze(stake, share);
  }
  commons.since_review = 0;
}

void np_commons_report(np_stake *stake) {
  if (!stake->heap->options.concurrent)
    return;
  np_lock(&commons.lock);
  count(stake);
  if (commons.since_review >= BETWEEN_REVIEWS)
    review();
  grant(stake, np_max(stake->granted, set_share(stake)));
  /* Many new heaps might each be the only one, for all that their first reports say. */
  NP_SET(stake->stride, np_max(stake->recent_bytes, LEAST_STRIDE));
  np_unlock(&commons.lock);
}

void np_commons_withdraw(np_stake *stake) {
  np_lock(&commons.lock);
  catch_up(stake);
  commons.recent_bytes = np_excess(commons.recent_bytes, stake->recent_bytes);
  stake->recent_bytes = 0;
  grant(stake, 0);
  np_unlock(&commons.lock);
}
