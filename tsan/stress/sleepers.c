/* Workers that spend most of their time in neap_blocking, holding a stash of young objects. The
 * collector takes their roots for them, and edens then skip them. While one sleeps the stacks are
 * too heavy for a pause, so every other thread hands its roots over afterwards too. */
#include "tsan/stress/stress.h"

enum { LONG_SLEEP_EDENS = 3, LONG_SLEEP_FULLS = 2, DOZE_US = 2000, LIGHT_DOZE_US = 50 };

static void sleep_through_cycles(void) {
  neap_stats before;
  neap_stats_read(run.heap, &before);
  while (!PEEK(run.stopping)) {
    nap(DOZE_US);
    neap_stats now;
    neap_stats_read(run.heap, &now);
    if (now.eden_collections >= before.eden_collections + LONG_SLEEP_EDENS &&
        now.full_collections >= before.full_collections + LONG_SLEEP_FULLS) {
      BUMP(run.long_sleeps, 1);
      return;
    }
  }
}

/* Waking just after a snapshot races with the collector for the thread's duties. */
static void *sleep_until_snapshot(void *arg) {
  worker *self = arg;
  if (chance(self, 3))
    sleep_through_cycles();
  uint64_t visits = PEEK(self->root_visits);
  while (PEEK(self->root_visits) == visits && !PEEK(run.stopping))
    nap(LIGHT_DOZE_US);
  return NULL;
}

static void sleep_blocked(worker *self) {
  uint64_t words[PIGEONHOLES] = {0};
  bool hosts = run.settings.shared_stacks && open_pigeonholes(self, words);
  neap_blocking(self->mutator, sleep_until_snapshot, self);
  if (hosts)
    close_pigeonholes(self);
}

void hibernate(worker *self) {
  do
    with_stash(self, sleep_blocked);
  while (!PEEK(run.stopping) && !chance(self, 4));
}
