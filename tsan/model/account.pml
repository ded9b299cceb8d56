/* Waiting for memory: collector/payment.c and admission.c, with a collector that has a thread.
 *
 * Everything is in blocks, and each mutator has one run. A d_step stands for a section under the
 * collector's lock or the pool's. A pause is one step, taken when no thread is running. A wait that
 * looks again at each tick is a guard, which is open when looking would change something. The waits
 * that have no tick need their wake-up.
 *
 * It asserts that the heap passes the ceiling by at most a block for each thread, apart from those
 * taken on a waiver, and that each thread takes at most one while another is admitted. A deadlock
 * shows as an invalid end state. */

#ifndef MUTATORS
#define MUTATORS 2
#endif
#define BUDGET 1
#define LIMIT (BUDGET + MUTATORS + 1) /* so that it does not enforce the bound itself */
#define NOBODY 255

byte taken;               /* from the pool */
byte held;                /* of those, what the account knows: a run is counted once it is used up */
byte backlog;             /* of those, the dead on their way back */
byte peak;                /* the most that a cycle has found live */
byte headroom;            /* look_at less the bytes charged */
byte admitted = NOBODY;
bool awaits_admission[MUTATORS];

bool summoned, requested, in_cycle, pause_wanted;
bool awaits_start[MUTATORS], awaits_end[MUTATORS]; /* its ticket */
byte running;
bool holding_out;

/* These only serve the checks. */
byte paying;             /* threads inside np_pay */
byte excused;            /* blocks above the ceiling that were taken on a waiver */
bool overtook[MUTATORS]; /* has taken a block during this admission */

hidden byte each; /* for loops inside a d_step */
#define EACH_MUTATOR for (each : 0 .. MUTATORS - 1)
#define excess(a, b) ((a) > (b) -> (a) - (b) : 0)

#define ceiling (peak + BUDGET)
#define cycle_is_due (!in_cycle && held > peak + backlog)
#define shut_out (admitted != NOBODY && admitted != me)
#define must_wait (held > ceiling || shut_out)
#ifdef NO_WAIVER
#define at_fault false
#else
#define at_fault (pause_wanted && holding_out)
#endif

inline draw_up() {
  at_ceiling = must_wait;
  headroom = excess(ceiling, held);
  summoned = summoned || cycle_is_due
}

/* It may also return early, to help with marking. np_pay then looks again. */
inline wait_at_ceiling() {
#ifndef WAIT_WHILE_RUNNING
  running--;
#endif
  do
  :: d_step { cycle_is_due && !summoned -> summoned = true }
  :: d_step { at_fault -> waived = true }; break
  :: !must_wait || (in_cycle && !pause_wanted) -> break
  od;
#ifndef WAIT_WHILE_RUNNING
  running++
#endif
}

#ifdef FAST_PATH_IGNORES_ADMISSION
#define need_not_look (headroom > 0)
#else
#define need_not_look (headroom > 0 && admitted == NOBODY)
#endif

/* A safepoint, and paying a price, both let a pause happen after the verdict was reached. */
inline pay() {
  if
  :: need_not_look
  :: d_step { !need_not_look -> paying++ };
    do
    :: atomic { !waived -> draw_up(); running-- };
      if
      :: atomic { !at_ceiling -> running++; break }
#ifdef WAIT_HAS_DEADLINE
      :: atomic { at_ceiling && !shut_out -> at_ceiling = false; running++; break }
#endif
      :: d_step { at_ceiling -> at_ceiling = false; running++ }; wait_at_ceiling()
      fi
    :: waived -> break
    od;
    paying--
  fi
}

inline take() {
  d_step {
    if
    :: taken < LIMIT ->
      taken++;
      has_block = true;
      excused = excused + (waived && taken > ceiling);
      assert(taken <= ceiling + MUTATORS + excused);
      if
      :: shut_out && !waived -> assert(!overtook[me]); overtook[me] = true
      :: else
      fi
    :: else
    fi
  }
}

inline become_admitted() {
  running--;
  do
  :: d_step { admitted == NOBODY -> admitted = me }; break
  :: d_step { admitted != NOBODY -> awaits_admission[me] = true }; !awaits_admission[me]
  od;
  running++
}

inline end_admission() {
  d_step { admitted = NOBODY; EACH_MUTATOR { overtook[each] = false }; skip };
#ifndef ADMISSION_WAKES_NOBODY
  d_step { EACH_MUTATOR { awaits_admission[each] = false }; skip }
#endif
}

/* np_collect. */
inline collect() {
  running--;
  d_step { requested = true; summoned = true; awaits_start[me] = true };
  !awaits_start[me] && !awaits_end[me] && backlog == 0;
  running++
}

inline collect_and_take() {
  become_admitted();
  take();
  if
  :: !has_block -> collect(); take()
  :: else
  fi;
  end_admission()
}

/* np_admit. The further remedies at the limit only repeat collect_and_take. */
active [MUTATORS] proctype mutator() {
  byte me = _pid;
  bool has_block, at_ceiling, waived;
  do
  :: d_step {
      running++;
      held = held + has_block;
      headroom = excess(headroom, has_block);
      has_block = false
    };
    pay();
    take();
    if
    :: !has_block -> collect_and_take()
    :: else
    fi;
    d_step { waived = false; running-- }
  :: break
  od
}

/* Reaches no safepoint until the others have paid, as when it spins for a lock that one holds. The
 * wait at the limit has no waiver: waiting for that thread as well would be a deadlock. */
active proctype holdout() {
  do
  :: d_step { running++; holding_out = true };
    d_step { paying == 0 -> running--; holding_out = false }
  :: break
  od
}

/* Any part of what a cycle condemns may survive. */
active proctype collector() {
  byte condemned;
end:
  do
  :: d_step { summoned -> summoned = false; pause_wanted = requested || cycle_is_due };
    do
    :: pause_wanted ->
      d_step {
        requested = false;
        EACH_MUTATOR { awaits_end[each] = awaits_start[each]; awaits_start[each] = false };
        skip
      };
      d_step {
        running == 0 ->
        pause_wanted = false; in_cycle = true; condemned = held - backlog; headroom = 0
      };
      atomic {
        do
        :: condemned > 0 -> condemned--; backlog++
        :: break
        od;
        d_step {
          peak = (condemned > peak -> condemned : peak); condemned = 0;
          in_cycle = false; headroom = 0;
          EACH_MUTATOR { awaits_end[each] = false };
          pause_wanted = requested || cycle_is_due
        }
      }
    :: else -> break
    od
  od
}

/* Destructors and retirement, which need no pause here and wake nobody. */
active proctype sweeper() {
end:
  do
  :: d_step {
      backlog > 0 ->
      backlog--; held--; taken--;
      excused = (excused > excess(taken, ceiling) -> excess(taken, ceiling) : excused)
    }
  od
}
