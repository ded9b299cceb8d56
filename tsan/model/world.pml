/* Stopping the world: runtime/heap/world.c, function for function, under mutators that do anything
 * that it allows and a collector that posts any pauses.
 *
 * Memory is sequentially consistent. A d_step joins statements that touch only what the world's
 * lock guards; every access that another thread can see without the lock is a step of its own.
 * Time is not modelled: a parked thread may run out of patience at any moment. Of the duties, which
 * are roster.pml's, there is only the deferral that a thread is in while it does its own.
 *
 * Every process that could run for ever may also stop, so a deadlock, or a pause that nobody is
 * called to, shows as an invalid end state. */

#ifndef MUTATORS
#define MUTATORS 2
#endif

#define RUNNING 0
#define SUMMONED 1
#define BLOCKED 2
#define RESTING 3
#define PARKED 4

#define UNRESTRAINED 0
#define IN_LONG_CALL 1
#define DEFERRING 2

bool world_lock;
bool awake[MUTATORS]; /* in the roster's list of that name */
byte awake_count, parked, parked_in_calls, holdouts;
bool holdout[MUTATORS], stopping;
bool ignores_roots; /* of the pause that was posted last */
bool pause_ended;   /* pauses_ended has moved since then */

bool wanted, armed[MUTATORS]; /* these four are also used without the lock */
byte state[MUTATORS] = RESTING, restraint[MUTATORS];

bool delayed_by_call[MUTATORS];
bool in_deferral[MUTATORS]; /* defer_depth > 0 */
bool in_call[MUTATORS];     /* its roots are not known */

hidden byte each; /* for loops inside a d_step */
#define EACH_MUTATOR for (each : 0 .. MUTATORS - 1)

#ifdef CONDUCT_WHILE_PARKED_IN_CALL
#define all_have_stopped (awake_count == 0)
#else
#define all_have_stopped (awake_count == 0 && (ignores_roots || parked_in_calls == 0))
#endif

inline lock() { d_step { !world_lock -> world_lock = true } }
inline unlock() { world_lock = false }

inline arm_all() {
  d_step { EACH_MUTATOR { armed[each] = armed[each] || awake[each] }; skip }
}

inline stand_down(who) { awake[who] = false; awake_count-- }

/* Takes `waits_for`, and leaves its result in `go`. The loop is is_restrained_beyond. */
inline show_up() {
  d_step {
    holdouts = holdouts - holdout[me];
    holdout[me] = false;
    if
    :: waits_for == UNRESTRAINED && (delayed_by_call[me] || ignores_roots) ->
      waits_for = IN_LONG_CALL
    :: else
    fi;
    delayed_by_call[me] = false;
    go = wanted && holdouts == 0
  };
  do
  :: d_step {
      go && other < MUTATORS -> go = !awake[other] || restraint[other] <= waits_for; other++
    }
  :: d_step {
      !go || other == MUTATORS ->
      go = go && (waits_for >= IN_LONG_CALL || parked_in_calls == 0);
      other = 0; waits_for = UNRESTRAINED
    };
    break
  od;
  if
  :: go -> arm_all()
  :: else
  fi
}

/* Unlocks. The assertions are what a pause's action relies on. */
inline conduct() {
  d_step {
    assert(wanted && holdouts == 0);
    EACH_MUTATOR {
      assert(state[each] >= RESTING && !in_deferral[each]);
      assert(ignores_roots || !in_call[each])
    };
    stopping = true
  };
  wanted = false;
  d_step {
    EACH_MUTATOR { assert(state[each] >= RESTING) };
    stopping = false; pause_ended = true; unlock()
  }
}

/* Unlocks. */
inline give_up() {
  d_step {
    EACH_MUTATOR {
      if
      :: awake[each] && !holdout[each] ->
        holdout[each] = true; holdouts++; armed[each] = true
      :: else
      fi
    };
    stopping = false
  };
  unlock()
}

#ifdef CALL_SITS_OUT_ANY_PAUSE
#define takes_part stopping
#else
#define takes_part (stopping && (!in_call[me] || ignores_roots))
#endif

/* Running out of patience would hide a wait for nobody, so that is an assertion. */
inline sit_out() {
  if
  :: stopping -> unlock(); lock()
  :: else
  fi;
  do
  :: takes_part ->
    assert(awake_count > 0 || (!ignores_roots && parked_in_calls > in_call[me]));
    if
    :: unlock()
    :: give_up()
    fi;
    lock()
  :: else -> break
  od;
  skip /* spin cannot break into a d_step */
}

inline defer_end() {
  d_step { in_deferral[me] = false; in_call[me] = false; restraint[me] = UNRESTRAINED };
  if
#ifndef RESTRAINT_NOT_REARMED
  :: wanted -> armed[me] = true
#endif
  :: else
  fi
}

inline serve_self() {
  d_step { restraint[me] = DEFERRING; in_deferral[me] = true; delayed_by_call[me] = true };
  unlock();
  lock();
  delayed_by_call[me] = false;
  defer_end()
}

#ifdef WAKE_UNSUMMONED
#define state_on_waking RUNNING
#else
#define state_on_waking (wanted -> SUMMONED : RUNNING)
#endif

/* Unlocks. No duty is declared while a thread is parked in a long call. */
inline start_running() {
  d_step { awake[me] = true; awake_count++; state[me] = state_on_waking; armed[me] = wanted };
  if
  :: !in_call[me] -> serve_self(); unlock()
  :: unlock()
  fi
}

inline park(most) {
  lock();
  if
  :: in_deferral[me] || (in_call[me] && !ignores_roots)
  :: else -> waits_for = most; show_up()
  fi;
  if
  :: !go -> armed[me] = false; unlock()
  :: else ->
    d_step {
      go = false; stopping = true; state[me] = PARKED; stand_down(me); parked++;
      parked_in_calls = parked_in_calls + in_call[me]
    };
    if
    :: all_have_stopped -> conduct(); lock()
    :: else
    fi;
    sit_out();
    d_step { parked_in_calls = parked_in_calls - in_call[me]; parked-- };
    start_running()
  fi
}

inline stop_running() {
  lock();
  show_up();
  d_step { go = false; state[me] = RESTING; stand_down(me) };
  if
  :: wanted && all_have_stopped -> conduct()
  :: else -> unlock()
  fi
}

/* A mutator that detaches takes the lock whatever its state. */
inline block() {
  armed[me] = true;
  if
  :: d_step { state[me] == RUNNING -> state[me] = BLOCKED }
  :: stop_running()
  fi
}

inline unblock() {
#ifndef DISARM_AFTER_UNBLOCK
  armed[me] = false;
#endif
  if
#if defined(UNBLOCK_WITHOUT_CAS)
  :: state[me] == BLOCKED -> state[me] = RUNNING
#elif defined(DISARM_AFTER_UNBLOCK)
  :: d_step { state[me] == BLOCKED -> state[me] = RUNNING }; armed[me] = false
#else
  :: d_step { state[me] == BLOCKED -> state[me] = RUNNING }
#endif
  :: state[me] != BLOCKED -> lock(); sit_out(); start_running()
  fi
}

inline defer_begin() {
  restraint[me] = DEFERRING;
  if
  :: wanted -> restraint[me] = UNRESTRAINED; park(DEFERRING); restraint[me] = DEFERRING
  :: else
  fi;
  in_deferral[me] = true
}

inline begin_long_call() {
  lock();
  d_step { restraint[me] = IN_LONG_CALL; in_call[me] = true };
  if
  :: stopping && !ignores_roots -> give_up()
  :: unlock() /* as it does after the first attempt */
  fi
}

/* A poll may be armed just after the last piece has looked. */
inline long_call() {
  begin_long_call();
  do
  :: armed[me] -> was_polled = true; park(IN_LONG_CALL)
  :: break
  od;
  delayed_by_call[me] = wanted;
  defer_end();
  d_step { armed[me] = armed[me] || was_polled; was_polled = false }
}

/* To the others it is a deferral, but one that did not let the pause go first. */
inline unbroken_call() {
  lock();
  d_step { restraint[me] = DEFERRING; in_deferral[me] = true };
  if
  :: stopping -> give_up()
  :: unlock()
  fi;
  delayed_by_call[me] = wanted;
  defer_end()
}

/* Each change of state is one compare-and-swap, which fails if the mutator got there first. */
inline rest_the_blocked(summons) {
  do
  :: d_step { next < MUTATORS && !awake[next] -> next++ }
  :: d_step {
      next < MUTATORS && awake[next] && state[next] == BLOCKED ->
      state[next] = RESTING; stand_down(next); next++
    }
  :: next < MUTATORS && awake[next] && state[next] != BLOCKED ->
    d_step {
      if
      :: !summons -> next++
      :: summons && state[next] == RUNNING -> state[next] = SUMMONED; next++
#ifdef SUMMON_ONCE
      :: else -> next++
#else
      :: else
#endif
      fi
    }
  :: d_step { next == MUTATORS -> next = 0 }; break
  od;
  skip
}

/* np_world_pause. */
inline pause(kind) {
  lock();
  d_step { assert(!wanted); ignores_roots = kind; pause_ended = false };
  rest_the_blocked(false);
  wanted = true;
  rest_the_blocked(true);
  if
  :: awake_count == 0 && parked == 0 -> conduct()
  :: else -> arm_all(); unlock()
  fi;
  pause_ended
}

active [MUTATORS] proctype mutator() {
  byte me = _pid, waits_for, other;
  bool go, was_polled;
  do
  :: unblock();
    do
    :: true ->
end_polling:
      armed[me] -> park(UNRESTRAINED)
    :: armed[me] = true /* for a payment */
    :: long_call()
    :: unbroken_call()
    :: defer_begin();
      do
      :: armed[me] -> park(UNRESTRAINED)
      :: break
      od;
      defer_end()
    :: break
    od;
    block()
  :: break
  od
}

/* A cycle's start reads the roots; the end of its marking and its unlinking do not. Nested edens,
 * surveys and snapshots put those in any order. */
active proctype collector() {
  bool kind;
  byte next;
  do
  :: if
    :: kind = false
    :: kind = true
    fi;
    pause(kind)
  :: lock(); rest_the_blocked(false); unlock() /* np_world_count_blocked */
  :: break
  od
}
