#include "runtime/boehm/signals.h"

#include "collector/collector.h"
#include "runtime/boehm/pushing.h"
#include "runtime/os/report.h"

#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 30 };

/* A futex, because a handler can use no lock, and this wait is no cancellation point. */
static bool wait_while(nb_thread *thread, uint32_t state, const struct timespec *patience) {
  while (atomic_load(&thread->halting) == state)
    if (syscall(SYS_futex, &thread->halting, FUTEX_WAIT_PRIVATE, state, patience) != 0 &&
        errno == ETIMEDOUT)
      return false;
  return true;
}

static void announce(nb_thread *thread, uint32_t state) {
  atomic_store(&thread->halting, state);
  syscall(SYS_futex, &thread->halting, FUTEX_WAKE_PRIVATE, INT32_MAX);
}

void nb_await_release(nb_thread *self) {
  int saved = errno;
  wait_while(self, NB_HALTED, NULL);
  errno = saved;
}

/* The kernel has put the registers on the stack, above this frame. */
static void on_signal(int number) {
  (void)number;
  nb_thread *self = nb_self;
  if (!self || atomic_load(&self->halting) != NB_ASKED)
    return;
  int saved = errno;
  bool declines = NP_GET(self->depth) > 0;
  bool waits = !declines && !self->halts_for_fork;
  self->halted_at = __builtin_frame_address(0);
  if (declines)
    atomic_store(&self->owes_poll, true);
  announce(self, declines ? NB_UNASKED : NB_HALTED);
  if (waits)
    wait_while(self, NB_HALTED, NULL);
  errno = saved;
}

/* One with no record is still registering, and polls when it has done. */
static void ask(const neap_mutator *mutator, bool for_fork) {
  nb_thread *thread = atomic_load(&mutator->guest);
  if (!thread || atomic_load(&thread->owes_poll))
    return;
  thread->halts_for_fork = for_fork;
  atomic_store(&thread->halting, NB_ASKED);
  NP_REQUIRE(tgkill(getpid(), mutator->thread_id, NB_HALT_SIGNAL) == 0,
             "thread %d has gone without GC_unregister_my_thread", mutator->thread_id);
}

static bool has_halted(const neap_mutator *mutator) {
  nb_thread *thread = atomic_load(&mutator->guest);
  if (!thread)
    return false;
  /* Twice, since the whole process may have been stopped for the first while. */
  static const struct timespec patience = {.tv_sec = PATIENCE_SECONDS / 2};
  bool answered = wait_while(thread, NB_ASKED, &patience);
  NP_REQUIRE(
      answered || wait_while(thread, NB_ASKED, &patience),
      "thread %d has not answered SIGPWR for %d s: block signals with GC_pthread_sigmask, and "
      "leave that one's handler alone",
      mutator->thread_id, PATIENCE_SECONDS);
  return atomic_load(&thread->halting) == NB_HALTED;
}

typedef struct {
  neap_mutator *running, *halted;
  bool for_fork;
} roundup;

static int halt_each(struct dl_phdr_info *first_module, size_t size, void *context) {
  (void)first_module;
  (void)size;
  roundup *all = context;
  /* Pairs with nb_poll_and_step_out: a thread that is not asked here finds its poll armed. */
  atomic_thread_fence(memory_order_seq_cst);
  for (const neap_mutator *mutator = all->running; mutator; mutator = mutator->next_halted)
    ask(mutator, all->for_fork);
  for (neap_mutator *mutator; (mutator = all->running);) {
    all->running = mutator->next_halted;
    if (has_halted(mutator)) {
      mutator->next_halted = all->halted;
      all->halted = mutator;
    }
  }
  return 1;
}

/* Under the loader's lock, so that no halted thread has that: the pause needs it for static data.
 */
static neap_mutator *halt(neap_mutator *running, bool for_fork) NP_LOCKING_UNCHECKED {
  if (!for_fork && !nb_heap()->world.pause.ignores_roots)
    nb_begin_pushing();
  roundup all = {running, NULL, for_fork};
  dl_iterate_phdr(halt_each, &all);
  return all.halted;
}

static void release(neap_mutator *mutator) {
  announce(atomic_load(&mutator->guest), NB_UNASKED);
}

/* A thread that waits inside may hold the loader's lock, and a callback may use its variables. */
static bool stranger_may_conduct(void) NP_LOCKING_UNCHECKED {
  for (np_roster_list list = 0; list < NP_ROSTER_LISTS; list++)
    NP_EACH_IN(&nb_heap()->world.roster, list, mutator) {
      const nb_thread *thread = np_is_detached(mutator) ? NULL : atomic_load(&mutator->guest);
      if (thread && NP_GET(thread->depth) > 0)
        return false;
    }
  return !nb_program_pushes();
}

static void call_waiters(void) {
  np_collector *collector = nb_heap()->collector;
  np_lock_collector(collector);
  np_wake_all(&collector->progress);
  np_unlock_collector(collector);
}

void nb_signals_start(neap_heap *heap) {
  static const np_halter halter = {halt, release, nb_end_pushing, stranger_may_conduct,
                                   call_waiters};
  struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
  /* Another handler could move references during the pause. sigfillset would leave out the signal
   * that cancels a thread, which would then unwind from here without answering. */
  memset(&action.sa_mask, 0xff, sizeof action.sa_mask);
  NP_REQUIRE(sigaction(NB_HALT_SIGNAL, &action, NULL) == 0, "GC_init cannot handle SIGPWR");
  heap->world.halter = &halter;
}
