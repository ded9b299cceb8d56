/* Stopping the world: runtime/heap/world.c, function for function.
 *
 * Memory is sequentially consistent. A d_step joins statements that touch only what the world's
 * lock guards; every access that another thread can see without the lock is a step of its own.
 * Time is not modelled: a parked thread may run out of patience at any moment. */

#define MUTATORS 2
#define RUNNING 1
#define PARKED 2
#define BLOCKED 0

bool world_lock;
byte state[MUTATORS], running, parked;
bool holdout[MUTATORS], stopping;
bool wanted, armed[MUTATORS], deferring[MUTATORS]; /* also read without the lock */
bool in_deferral[MUTATORS];                        /* defer_depth > 0 */
bool pause_ended;                                  /* pauses_ended has moved since the last post */

inline lock(mutex) { d_step { !mutex -> mutex = true } }
inline unlock(mutex) { mutex = false }

inline arm_all() {
  armed[0] = armed[0] || state[0] == RUNNING;
  armed[1] = armed[1] || state[1] == RUNNING
}

/* Leaves its result in `go`. */
inline show_up(about_to_defer) {
  d_step { holdout[me] = false; go = wanted && !holdout[1 - me] };
  if
  :: go && !about_to_defer && (deferring[0] || deferring[1]) -> go = false
  :: else
  fi;
  if
  :: go -> arm_all()
  :: else
  fi
}

/* Unlocks. */
inline conduct() {
  d_step {
    assert(wanted && state[0] != RUNNING && state[1] != RUNNING);
    assert(!in_deferral[0] && !in_deferral[1]);
    stopping = true
  };
  pause_action();
  wanted = false;
  d_step { stopping = false; pause_ended = true; unlock(world_lock) }
}

inline give_up() {
  d_step {
    holdout[1 - me] = state[1 - me] == RUNNING;
    armed[1 - me] = armed[1 - me] || holdout[1 - me];
    stopping = false
  }
}

inline sit_out() {
  do
  :: stopping ->
    unlock(world_lock);
    lock(world_lock);
    if
    :: stopping -> give_up(); unlock(world_lock); lock(world_lock)
    :: true
    fi
  :: else -> break
  od
}

inline start_running() {
  d_step { state[me] = RUNNING; running++; armed[me] = wanted }
}

inline park(about_to_defer) {
  lock(world_lock);
  if
  :: !in_deferral[me] -> show_up(about_to_defer)
  :: else
  fi;
  if
  :: !go -> armed[me] = false
  :: else ->
    d_step { go = false; stopping = true; state[me] = PARKED; parked++; running-- };
    if
    :: running == 0 -> conduct(); lock(world_lock)
    :: else
    fi;
    sit_out();
    parked--;
    start_running()
  fi;
  unlock(world_lock)
}

inline block() {
  lock(world_lock);
  show_up(false);
  d_step { go = false; state[me] = BLOCKED; armed[me] = true; running-- };
  if
  :: running == 0 && wanted -> conduct()
  :: else -> unlock(world_lock)
  fi
}

inline unblock() {
  lock(world_lock);
  sit_out();
  start_running();
  unlock(world_lock)
}

inline defer_begin() {
  deferring[me] = true;
  if
  :: wanted -> deferring[me] = false; park(true); deferring[me] = true
  :: else
  fi;
  in_deferral[me] = true
}

inline defer_end() {
  d_step { in_deferral[me] = false; deferring[me] = false };
  if
#ifndef DEFERRAL_NOT_REARMED
  :: wanted -> armed[me] = true
#endif
  :: else
  fi
}

/* np_world_pause. */
inline pause() {
  lock(world_lock);
  d_step { assert(!wanted); pause_ended = false; wanted = true };
  if
  :: running == 0 && parked == 0 -> conduct()
  :: else -> arm_all(); unlock(world_lock)
  fi;
  pause_ended
}
