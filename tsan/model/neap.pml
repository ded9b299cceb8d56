/* Two mutators, the collector, the sweeper's two workers and a reader, around one block.
 *
 * A use after release or retyping fails an assertion. Every process that could run for ever may
 * also stop, so a deadlock, or a pause that nobody is called to, shows as an invalid end state. */

#include "world.pml"
#include "blocks.pml"

bool unlinking; /* the purpose of the pause that is posted */

inline pause_action() {
  atomic {
    if
    :: unlinking -> unlink()
    :: else -> take_snapshot()
    fi
  }
}

active [MUTATORS] proctype mutator() {
  byte me = _pid;
  bool go;
  unblock();
  do
  :: allocate()
  :: true ->
end_polling:
    armed[me] -> park(false)
  :: block();
    if
    :: unblock()
    :: break
    fi
  :: defer_begin();
    do
    :: allocate()
    :: armed[me] -> park(false)
    :: break
    od;
    defer_end()
  od
}

/* The pause that ends marking does nothing to a block, so it is left out. */
active proctype collector() {
  do
  :: if
    :: unlinking = false; pause(); sweep()
    :: true /* NP_LEVEL_TIDY */
    fi;
    unlinking = true;
    pause();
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
