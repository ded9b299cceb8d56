/* The life of a block: runtime/heap/directory.c and sweeper/. Blocks do not affect one another, so
 * there is one. Each mutator allocates a type of its own, so the block is retyped as it goes round.
 * A d_step stands for a section under the directory's, the sweeper's or the pool's lock.
 *
 * A pause is one step, taken when world.pml shows that it can be: with every mutator at a
 * safepoint, or if it ignores the roots, inside a long call. A use after release or retyping fails
 * an assertion. */

#define MUTATORS 2

#define AT_SAFEPOINT 0
#define IN_LONG_CALL 1
#define RUNNING 2

byte doing[MUTATORS];

#define stopped(most) (doing[0] <= (most) && doing[1] <= (most))

mtype = {
  POOLED, VACANT, /* free, with pages and without */
  YOUNG,          /* a mutator's */
  CONDEMNED,      /* the cycle's */
  HAS_ROOM, EMPTY,
  UNLINKED,       /* the cycle's again */
  RETIRING,       /* on the releaser's queue */
  CLAIMED         /* the releaser's */
}

mtype place = VACANT;
byte directory, descriptor;          /* the type that each is for, or 0 */
bool released = true;                /* its pages have gone back to the kernel */
bool new_cells, old_cells;           /* allocated since the last snapshot, and before */
bool doomed_cells, destroying;       /* destructors that are queued, and that are running */
bool has_run[MUTATORS];              /* that mutator's cursor points into the block */
bool reading, reader_awaited;        /* in a lookup; since before the grace period began */
bool pinned;

#define USE(type) assert(!released && descriptor == (type))

inline settle() {
  if
#ifdef RELEASE_WITH_DESTRUCTORS
  :: place == HAS_ROOM && !old_cells -> place = EMPTY
#else
  :: place == HAS_ROOM && !old_cells && !doomed_cells && !destroying -> place = EMPTY
#endif
  :: else
  fi
}

/* One option of a mutator's loop: it is not executable while there is no block to be had. */
inline allocate() {
  if
  :: d_step { has_run[me] -> USE(me + 1); new_cells = true }
  :: d_step { has_run[me] -> doing[me] = IN_LONG_CALL }; /* zeroes a cell that no root holds yet */
    d_step { USE(me + 1); new_cells = true; doing[me] = AT_SAFEPOINT }
  :: d_step {
      directory == me + 1 && (place == HAS_ROOM || place == EMPTY) ->
      place = YOUNG; has_run[me] = true
    }
  :: d_step {
      place == POOLED || place == VACANT ->
      place = YOUNG; released = false; doing[me] = RUNNING
    };
    descriptor = me + 1;
    d_step { directory = me + 1; has_run[me] = true; doing[me] = AT_SAFEPOINT }
  :: d_step { old_cells && directory == me + 1 -> USE(me + 1) }
  fi
}

/* np_pause_start and np_condemn. */
inline take_snapshot() {
  has_run[0] = false;
  has_run[1] = false;
  old_cells = old_cells || new_cells;
  new_cells = false;
  place = (place == YOUNG -> CONDEMNED : place)
}

/* The cells may survive, die, or die and need destructors. */
inline sweep() {
  atomic {
    if
    :: true
    :: old_cells -> old_cells = false
    :: old_cells -> old_cells = false; doomed_cells = true
    fi;
    place = (place == CONDEMNED -> HAS_ROOM : place);
    settle()
  }
}

/* The directory may also retain the block. */
inline unlink() {
  if
  :: place == EMPTY -> place = UNLINKED
#ifdef RETIRE_CURRENT_BLOCK
  :: place == YOUNG -> place = UNLINKED
#endif
  :: true
  fi
}

/* np_retire. */
inline retire() {
  if
  :: place == UNLINKED ->
#ifdef QUEUE_BEFORE_UNPUBLISH
    place = RETIRING; directory = 0
#else
    directory = 0; place = RETIRING
#endif
  :: else
  fi
}

inline grace_period() {
#ifndef NO_GRACE_PERIOD
  reader_awaited = reading;
  !reader_awaited;
#endif
#ifdef PIN_IGNORED
  skip
#else
  !pinned
#endif
}

active [MUTATORS] proctype mutator() {
  byte me = _pid;
end:
  do
  :: allocate()
  od
}

/* The pause that ends marking does nothing to a block, so it is left out. */
active proctype collector() {
  do
  :: if
    :: true ->
#ifdef SNAPSHOT_IN_LONG_CALL
      atomic { stopped(IN_LONG_CALL) -> take_snapshot() };
#else
      atomic { stopped(AT_SAFEPOINT) -> take_snapshot() };
#endif
      sweep()
    :: true /* a cycle with NP_NO_SCOPE */
    fi;
    atomic { stopped(IN_LONG_CALL) -> unlink() };
    retire()
  :: break
  od
}

active proctype destroyer() {
  byte type;
end:
  do
  :: d_step { doomed_cells -> doomed_cells = false; destroying = true; type = directory };
    d_step { USE(type); type = 0; destroying = false; settle() }
  od
}

active proctype releaser() {
end:
  do
  :: d_step { place == RETIRING -> place = CLAIMED };
    grace_period();
    d_step { descriptor = 0; place = POOLED }
  :: d_step { place == POOLED -> place = CLAIMED };
    released = true;
    place = VACANT
  od
}

/* neap_inspect. */
active proctype reader() {
  byte seen;
  do
  :: reading = true;
    seen = directory;
    d_step {
      if
      :: seen -> USE(seen); pinned = true
      :: else
      fi;
      reading = false; reader_awaited = false
    };
    d_step {
      if
      :: seen -> USE(seen)
      :: else
      fi;
      seen = 0; pinned = false
    }
  :: break
  od
}
