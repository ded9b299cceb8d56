/* Halting threads that never poll: runtime/heap/halting.c, its part of world.c, and the signal
 * handler and the way out of runtime/boehm/.
 *
 * One thread waits for two pauses, blocked. The other two go in and out of the layer, and may stop
 * doing so for ever. A d_step stands for a section under the world's lock, and has the handlers
 * that it waits for inside it. Attempts are never abandoned here: world.pml has that.
 *
 * It asserts that in a pause no thread is running or is halted inside the layer. A pause that never
 * comes shows as an invalid end state. */

#define THREADS 2
#define PAUSES 2

mtype = { RUNNING, PARKED, HALTED };
mtype state[THREADS] = RUNNING;
bool inside[THREADS], owes_poll[THREADS], armed[THREADS];
bool wanted, stopping;
byte pauses;

hidden byte each; /* for loops inside a d_step */
#define EACH_THREAD for (each : 0 .. THREADS - 1)
#define all_have_stopped (state[0] != RUNNING && state[1] != RUNNING)
#define any_is_parked (state[0] == PARKED || state[1] == PARKED)

inline release_halted() {
  EACH_THREAD {
    if
    :: state[each] == HALTED -> state[each] = RUNNING; armed[each] = wanted
    :: else
    fi
  }
}

inline signal(thread) {
  if
#ifndef HALT_INSIDE
  :: inside[thread] ->
#ifndef DECLINE_FORGOTTEN
    owes_poll[thread] = true
#else
    skip
#endif
#endif
  :: else -> state[thread] = HALTED
  fi
}

inline stop_the_rest_and_conduct() {
  EACH_THREAD {
    armed[each] = true;
    if
    :: state[each] == RUNNING && !owes_poll[each] -> signal(each)
    :: else
    fi
  };
  if
  :: all_have_stopped ->
    EACH_THREAD { assert(state[each] == PARKED || !inside[each]) };
    pauses++;
    wanted = false;
    stopping = false;
    release_halted()
  :: !all_have_stopped && !stopping -> release_halted()
  :: else
  fi
}

/* Every step of a thread waits while it is halted. */
#define step(action) d_step { state[me] != HALTED -> action }

inline safepoint() {
  if
  :: d_step { state[me] != HALTED && wanted -> stopping = true; state[me] = PARKED; stop_the_rest_and_conduct() };
    d_step { !stopping -> state[me] = RUNNING; armed[me] = wanted }
  :: d_step { state[me] != HALTED && !wanted -> armed[me] = false }
  fi
}

active [THREADS] proctype thread() {
  byte me = _pid;
  bool polls;
end:
  do
  :: step(inside[me] = true);
    if
    :: safepoint(); polls = true
    :: polls = false
    fi;
    do
    :: step(inside[me] = false);
      if
      :: step(polls = owes_poll[me] || (polls && armed[me]))
      fi;
      if
      :: !polls -> break
      :: else
      fi;
      step(inside[me] = true);
      step(owes_poll[me] = false);
      safepoint();
#ifdef POLL_ONCE
      step(inside[me] = false);
      break
#endif
    od
  :: break /* it computes or sleeps for ever, and can still be halted */
  od
}

/* The collector posts each pause, and the waiting thread then tries to conduct it. A thread that is
 * still parked gets to run first. */
active proctype collector_and_waiter() {
  do
  :: pauses < PAUSES ->
    d_step { wanted = true; armed[0] = true; armed[1] = true };
    d_step {
      if
      :: wanted && !any_is_parked -> stop_the_rest_and_conduct()
      :: else
      fi
    };
    !wanted
  :: else -> break
  od
}
