# shellcheck shell=bash
# The cells of the matrix, one to a line: NAME|NEAP_OPTIONS|PROGRAM ARGUMENT...
# @ starts the name of a file beside the cell's log.

# crossed_cell BITS MUTATORS: each of the seven bits moves one setting off its default.
crossed_cell() {
  local words=(retain0 nogen stopworld continuous verify every13 precise)
  local settings=(retain-blocks=0 generational=off concurrent=off continuous=on verify=on
    collect-every=13)
  local name=m$2 options='' flags="--mutators $2" bit
  for bit in "${!words[@]}"; do
    (($1 >> bit & 1)) || continue
    name+=-${words[bit]}
    if [[ ${words[bit]} == precise ]]; then flags+=" --precise"; else options+=${settings[bit]},; fi
  done
  echo "$name|${options%,}|tsan/neap-stress $flags"
}

full_cells() {
  local mutators bits
  for mutators in 1 2 8; do
    for ((bits = 0; bits < 128; bits++)); do crossed_cell "$bits" "$mutators"; done
  done
}

# The eight sums of these three rows are an orthogonal array: any two bits take all four pairs of
# values. Flipping columns keeps that, so each count of mutators meets every pair, in other cells.
pairwise_cells() {
  local -A flips=([1]=2#1010000 [2]=0 [8]=2#1000001)
  local mutators row
  for mutators in 1 2 8; do
    for ((row = 0; row < 8; row++)); do
      crossed_cell $(((row & 1) * 2#1010101 ^ (row >> 1 & 1) * 2#1100110 ^
        (row >> 2) * 2#1111000 ^ ${flips[$mutators]})) "$mutators"
    done
  done
}

feature_cells() {
  local markers=$((2 * $(nproc) + 2))
  ((markers <= 64)) || markers=64
  sed 's,|--,|tsan/neap-stress --,' <<END
boxed||--boxed
boxed-verify-precise|verify=on|--boxed --precise
no-barriers||--no-barriers
no-barriers-verify-precise|verify=on|--no-barriers --boxed --precise
subscribers|log=gc+pacer+reducer,trace=@.json|--subscribe
snapshots||--snapshots @.heapsnapshot --mutators 3
snapshots-stopworld-precise|concurrent=off|--snapshots @.heapsnapshot --precise --boxed
memory-saver|memory-saver=on|--precise
limit|heap-limit=48M|--limit --mutators 3
limit-stopworld-precise|heap-limit=48M,concurrent=off|--limit --precise
markers|markers=$markers|--old 4000 --precise
markers-continuous|markers=$markers,continuous=on,generational=off|--old 4000 --mutators 8
tiny-mark-stack|mark-stack-limit=1|--old 4000 --precise
tiny-mark-stack-continuous|mark-stack-limit=1,continuous=on|--mutators 8
tiny-mark-stack-markers-verify|mark-stack-limit=16K,markers=$markers,verify=on|--old 4000
nested-edens||--nested --old 20000 --precise
nested-edens-verify|verify=on|--nested --old 20000 --mutators 3
sleepers||--mutators 4 --sleepers 2
sleepers-precise||--mutators 4 --sleepers 2 --precise
sleepers-nested-edens|continuous=on|--mutators 8 --sleepers 6 --nested --old 4000
sleepers-snapshots||--mutators 4 --sleepers 2 --snapshots @.heapsnapshot
sleepers-shared-stacks|shared-stacks=on|--mutators 4 --sleepers 2 --shared-stacks
side-heaps||--side-heaps 6
side-heaps-continuous-precise|continuous=on|--side-heaps 12 --precise --mutators 3
side-heaps-markers|markers=$markers|--side-heaps 4 --old 20000 --nested
END
}

# Far more mutators than processors, so that most are descheduled at any moment, often halfway
# through an allocation or a wait. The first collection can take all of a cell's time, so they ask
# for more.
crowd_cells() {
  local crowd='tsan/neap-stress --mutators 64 --collections 12'
  echo "m64||$crowd"
  echo "m64-verify-precise|verify=on|$crowd --precise"
  echo "m64-stopworld|concurrent=off|$crowd"
  echo "m64-limit|heap-limit=128M|$crowd --limit"
}

# The sanitizers' runtimes do not survive a fork among busy threads.
fork_cells() {
  echo "forks|verify=on|tsan/neap-stress --forks --mutators 3"
  echo "forks-continuous|continuous=on,markers=3|tsan/neap-stress --forks --old 4000 --precise"
  echo "forks-sleepers|continuous=on|tsan/neap-stress --forks --mutators 4 --sleepers 2"
  echo "forks-side-heaps||tsan/neap-stress --forks --mutators 3 --side-heaps 6"
  echo "forks-stopworld|concurrent=off|tsan/neap-stress --forks --mutators 3"
}

# The kernel stands in for the barrier, so to TSan each plain store would race with the marker.
tracking_cells() {
  sed 's,|,|track-writes=on\,,; s,|--,|tsan/neap-stress --no-barriers --,' <<END
tracked||--mutators 2
tracked-verify-precise|verify=on,continuous=on|--precise --boxed
tracked-m8-verify|verify=on|--mutators 8 --old 4000
tracked-markers|markers=4,continuous=on|--old 20000 --precise
tracked-tiny-mark-stack|mark-stack-limit=1,continuous=on|--old 4000 --precise
tracked-limit-snapshots|heap-limit=48M|--limit --mutators 3 --snapshots @.heapsnapshot
tracked-forks|verify=on,continuous=on|--forks --mutators 3
tracked-m64||--mutators 64 --collections 12
END
}

example_cells() {
  local program name
  for program in runtime/examples/programs/tests/*.scm; do
    name=example-$(basename "$program" .scm)
    echo "$name-continuous|continuous=on,verify=on|tsan/neap-stress-example $program 20"
    echo "$name-every1|collect-every=1|tsan/neap-stress-example $program 1"
  done
}
