/* Marking with no barrier: collector/rounds.c and tracking.c.
 *
 * Each cell has one slot and a page to itself. The mutator has two roots, and loads, stores and
 * allocates without end. A pause is one step. A write lifts its page's protection in the same step,
 * as the kernel does.
 *
 * It asserts that when marking ends, all that the roots lead to is marked. */

#define CELLS 3
#define NIL CELLS
#define MOST_ROUNDS 3

byte slot[CELLS + 1] = NIL;
byte root[2] = NIL;
bool exists[CELLS];
bool protected[CELLS];

/* The collector's. A cell that is not condemned is neither white nor marked. */
bool condemned[CELLS], white[CELLS + 1], grey[CELLS], noted[CELLS], taken[CELLS];
byte copied[2] = NIL;
bool ended;

hidden byte each, hop, at; /* for loops inside a d_step */
#define EACH_CELL for (each : 0 .. CELLS - 1)
#define is_marked(cell) (condemned[cell] && !white[cell])

active proctype mutator() {
  d_step { exists[0] = true; exists[1] = true; slot[0] = 1; root[0] = 0 };
end:
  do
  :: d_step { !ended -> root[0] = slot[root[0]] }
  :: d_step { !ended -> root[1] = slot[root[0]] }
  :: d_step { !ended -> at = root[0]; root[0] = root[1]; root[1] = at }
  :: d_step { !ended -> root[1] = NIL }
  :: d_step { !ended && root[0] != NIL -> slot[root[0]] = root[1]; protected[root[0]] = false }
  :: d_step { !ended && !exists[2] -> exists[2] = true; root[1] = 2 }
  od
}

inline shade(cell) {
  if
  :: white[cell] -> white[cell] = false; grey[cell] = true
  :: else
  fi
}

inline note(cell) {
#ifdef SKIPPED_PAGE
  noted[cell] = noted[cell] || (!protected[cell] && condemned[cell] && cell != 0)
#else
  noted[cell] = noted[cell] || (!protected[cell] && condemned[cell])
#endif
}

/* Any page may be left out. */
inline protect() {
  for (page : 0 .. CELLS - 1) {
    if
    :: d_step { note(page); protected[page] = true }
    :: skip
    fi
  };
  skip
}

inline take_snapshot() {
  EACH_CELL { taken[each] = exists[each] };
  copied[0] = root[0];
  copied[1] = root[1]
}

inline condemn_and_seed() {
  EACH_CELL {
    white[each] = white[each] || (taken[each] && !condemned[each]);
    condemned[each] = taken[each]
  };
  shade(copied[0]);
  shade(copied[1]);
  copied[0] = NIL;
  copied[1] = NIL
}

#define has_work(cell) (grey[cell] || noted[cell])
#define any_work (has_work(0) || has_work(1) || has_work(2))

inline scan(cell) {
  if
  :: is_marked(cell) -> at = slot[cell]; grey[cell] = false; shade(at)
  :: else
  fi;
  noted[cell] = false
}

inline mark() {
  do
  :: d_step { has_work(0) -> scan(0) }
  :: d_step { has_work(1) -> scan(1) }
  :: d_step { has_work(2) -> scan(2) }
  :: !any_work -> break
  od;
  skip
}

inline require_marked(from) {
  at = from;
  for (hop : 1 .. CELLS) {
    assert(at == NIL || is_marked(at));
    at = slot[at]
  }
}

/* The part of the last round that comes before it may give up. */
inline begin_last_round() {
  take_snapshot();
#ifndef LAST_ROUND_ASKS_NOTHING
  EACH_CELL { note(each) };
#endif
  condemn_and_seed()
}

active proctype collector() {
  byte round, page;
  exists[0];
  do
  :: round < MOST_ROUNDS ->
    round++;
#ifndef LATE_PROTECTION
    protect();
#endif
    d_step { take_snapshot() };
#ifdef LATE_PROTECTION
    protect();
#endif
    d_step { condemn_and_seed() };
    mark()
  :: round < MOST_ROUNDS -> /* a last round that gives up */
    round++;
    d_step { begin_last_round() };
    mark()
  :: atomic {
      d_step { begin_last_round() };
      mark();
      d_step { require_marked(root[0]); require_marked(root[1]); ended = true }
    };
    break
  od
}
