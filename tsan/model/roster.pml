/* The duties that a pause declares: runtime/heap/roster.c, as world.c and collector/handover.c use
 * it. A d_step stands for a section under the world's lock, and a duty takes two steps outside it.
 *
 * A pause is one step, taken when no mutator is awake: world.pml shows that it can be. A thread
 * that has blocked unnoticed is as good as running, so here blocking always puts it to rest.
 *
 * What is really due is recorded apart from the roster's own books. The model asserts that no
 * thread runs while anything is due from it, that each duty is done once, and that a cycle goes on
 * only when it has them all. A lost wake-up shows as an invalid end state. */

#define MUTATORS 2
#define COLLECTOR MUTATORS
#define NOBODY 255

mtype = {
  UNLISTED, AWAKE, RECENT, IDLE, OWING_SNAPSHOT, OWING_ROLL_CALL,
  NOT_SINCE_SERVED, THIS_EPOCH, EARLIER_EPOCH, /* ran_epoch */
  EDEN, FULL, SURVEY, OTHER                    /* pauses */
}

mtype list[MUTATORS] = UNLISTED, ran[MUTATORS] = NOT_SINCE_SERVED;
bool owes_roll_call[MUTATORS], in_custody[MUTATORS], serves_itself[MUTATORS], detached[MUTATORS];
byte self_serving;
bool saw_service[MUTATORS + 1], asleep[MUTATORS + 1]; /* in np_roster_await_service */

mtype posted; /* 0 unless a pause is wanted */
bool at_once; /* it does the duties itself */
bool stopping;

/* These only serve the checks. */
bool has_run[MUTATORS]; /* since the last snapshot */
bool snapshot_due[MUTATORS], roll_call_due[MUTATORS], being_read[MUTATORS];

hidden byte each; /* for loops inside a d_step */
#define EACH_MUTATOR for (each : 0 .. MUTATORS - 1)
#define EACH_THREAD for (each : 0 .. MUTATORS)

#define owes_snapshot(who) (ran[who] == EARLIER_EPOCH)
#define owes(who) (owes_snapshot(who) || owes_roll_call[who])
#define none_in(which) (list[0] != (which) && list[1] != (which))

inline enlist(who) { list[who] = (ran[who] == NOT_SINCE_SERVED -> IDLE : RECENT) }

inline splice(to, from) { EACH_MUTATOR { list[each] = (list[each] == from -> to : list[each]) } }

inline hand_over(who) {
  if
  :: owes_snapshot(who) -> assert(snapshot_due[who]); snapshot_due[who] = false
  :: else
  fi;
  if
  :: owes_roll_call[who] -> assert(roll_call_due[who]); roll_call_due[who] = false
  :: else
  fi
}

inline perform(who) {
  d_step { assert(!being_read[who]); being_read[who] = true };
  d_step { hand_over(who); being_read[who] = false }
}

inline discharge(who) {
  ran[who] = (owes_snapshot(who) -> NOT_SINCE_SERVED : ran[who]);
  owes_roll_call[who] = false
}

/* A detached mutator is freed once its runs are closed. */
inline release(who) {
  discharge(who);
  if
  :: detached[who] && ran[who] == NOT_SINCE_SERVED -> detached[who] = false; list[who] = UNLISTED
  :: else -> enlist(who)
  fi
}

/* The count of services moves under the lock. The wake-up may come after it. */
inline count_service() { EACH_THREAD { saw_service[each] = true }; skip }
inline wake_all() { d_step { EACH_THREAD { asleep[each] = false }; skip } }

/* The caller cleared saw_service before it let go of the lock. */
inline await_service(thread) {
  asleep[thread] = !saw_service[thread];
  !asleep[thread]
}

inline claim() {
  if
#ifndef RUN_BEFORE_ROOTS
  :: !serves_itself[me] && owes(me) -> serves_itself[me] = true; self_serving++; list[me] = IDLE
#endif
  :: else
  fi
}

inline declare_snapshot() {
  EACH_MUTATOR {
    assert(!snapshot_due[each]);
    snapshot_due[each] = has_run[each];
    has_run[each] = false;
    ran[each] = (ran[each] == THIS_EPOCH -> EARLIER_EPOCH : ran[each])
  };
  splice(OWING_SNAPSHOT, RECENT)
}

inline declare_roll_call() {
  EACH_MUTATOR {
    assert(!roll_call_due[each]);
    roll_call_due[each] = list[each] != UNLISTED && !detached[each];
    owes_roll_call[each] = roll_call_due[each]
  };
  splice(OWING_ROLL_CALL, RECENT);
#ifndef ROLL_CALL_SKIPS_IDLE
  splice(OWING_ROLL_CALL, IDLE)
#endif
}

/* `at_once` is np_roster_serve_all, which also answers a roll call that an eden has interrupted. */
inline conduct() {
  EACH_MUTATOR { assert(!being_read[each] && !serves_itself[each]) };
  if
  :: posted == EDEN || posted == FULL -> declare_snapshot()
  :: else
  fi;
  if
  :: posted == FULL || posted == SURVEY -> declare_roll_call()
  :: else
  fi;
  EACH_MUTATOR {
    if
    :: at_once && list[each] != UNLISTED -> hand_over(each); release(each)
    :: else
    fi
  };
  posted = 0; stopping = false
}

inline conduct_if_last() {
  if
  :: posted && none_in(AWAKE) -> conduct()
  :: else
  fi
}

#ifdef CUSTODY_IGNORED
#define must_wait false
#else
#define must_wait in_custody[me]
#endif

/* await_leave_to_run and start_running. A waiting thread may give the attempt up. */
inline wake() {
  do
  :: d_step { stopping -> stopping = false }
  :: d_step { !stopping && must_wait -> saw_service[me] = false }; await_service(me)
  :: d_step {
      !stopping && !must_wait ->
      claim();
      list[me] = AWAKE;
      ran[me] = (serves_itself[me] -> ran[me] : THIS_EPOCH)
    };
    break
  od;
  if
  :: serves_itself[me] ->
    perform(me);
    d_step {
      discharge(me);
#ifndef SELF_SERVER_SEEMS_IDLE
      ran[me] = THIS_EPOCH;
#endif
      serves_itself[me] = false; self_serving--;
      count_service()
    };
#ifndef SELF_SERVICE_WAKES_NOBODY
    wake_all()
#endif
  :: else
  fi
}

/* A pause is one step, so this stands for all that the thread does until it next stops. */
inline change_roots() {
  d_step {
    assert(!snapshot_due[me] && !roll_call_due[me] && !being_read[me]);
    has_run[me] = true
  }
}

inline park() {
  d_step {
    posted ->
    stopping = true;
    enlist(me);
    if
    :: none_in(AWAKE) -> conduct(); claim()
    :: else
    fi
  }
}

/* np_roster_join. It takes over the runs of one that detached, unless a snapshot has claimed them.
 * The model has no room for both, so then it waits until that one is freed. */
inline join() {
  d_step {
    list[me] == UNLISTED || ran[me] == THIS_EPOCH ->
    assert(!being_read[me] && !in_custody[me] && !snapshot_due[me]);
    detached[me] = false; ran[me] = THIS_EPOCH; has_run[me] = true; list[me] = RECENT
  }
}

inline serve_next(owing) {
  atomic {
    if
    :: list[0] == owing -> ward = 0
    :: list[1] == owing -> ward = 1
    :: else -> ward = NOBODY
    fi;
    if
    :: ward != NOBODY && owes(ward) -> in_custody[ward] = true
    :: ward != NOBODY && !owes(ward) -> d_step { release(ward); count_service() }
    :: else
    fi
  };
  if
  :: ward == NOBODY ->
#ifndef SELF_SERVICE_NOT_AWAITED
    do
    :: d_step { self_serving > 0 -> saw_service[COLLECTOR] = false }; await_service(COLLECTOR)
    :: self_serving == 0 -> break
    od;
#endif
    more = false
  :: else ->
    if
    :: in_custody[ward] ->
      perform(ward);
      d_step { in_custody[ward] = false; release(ward); count_service() }
    :: else
    fi;
#ifndef RELEASE_WAKES_NOBODY
    wake_all();
#endif
    more = true
  fi;
  ward = 0
}

/* So a mutator that was skipped really had not run. */
inline check_that_all_is_in() {
  EACH_MUTATOR { assert(!snapshot_due[each] && (roll_call_is_open || !roll_call_due[each])) };
  skip
}

active [MUTATORS] proctype mutator() {
  byte me = _pid;
  join();
  do
  :: wake();
    change_roots();
    if
    :: park()
    :: d_step { enlist(me); conduct_if_last() }; /* blocks */
      if
      :: true
      :: break
      fi
    :: d_step { detached[me] = true; enlist(me); conduct_if_last() };
      if
      :: true -> join()
      :: break
      fi
    fi
  od
}

/* Between two answers to a full collection's roll call there can be edens, and the pause of a fork,
 * which declares nothing. Nothing interrupts a survey, which stands for heap snapshots too. */
active proctype collector() {
  mtype kind;
  bool more, roll_call_is_open;
  byte ward;
  do
  :: atomic {
      if
      :: kind = EDEN
      :: kind = OTHER
      :: !roll_call_is_open -> kind = FULL
      :: !roll_call_is_open -> kind = SURVEY
      fi;
      if
      :: at_once = false
      :: kind != OTHER -> at_once = true
      fi;
      posted = kind
    };
    if
    :: d_step { posted && none_in(AWAKE) -> conduct() }
    :: !posted
    fi;
    more = !at_once && kind != OTHER;
    do
    :: more -> serve_next((kind == SURVEY -> OWING_ROLL_CALL : OWING_SNAPSHOT))
    :: else -> break
    od;
    roll_call_is_open = roll_call_is_open || (!at_once && kind == FULL);
    d_step { check_that_all_is_in(); kind = 0; at_once = false }
  :: roll_call_is_open ->
    serve_next(OWING_ROLL_CALL);
    d_step { roll_call_is_open = more; more = false; check_that_all_is_in() }
  :: break
  od
}
