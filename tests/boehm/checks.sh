# shellcheck shell=bash
# Sourced by each test here, whose first argument is neap-run. The test then runs in a scratch
# folder, and stops at the first check that fails.
set -euo pipefail
export LC_ALL=C
unset NEAP_OPTIONS "${!GC_@}"
# shellcheck disable=SC2034 # for the tests
here=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
neap_run=$(realpath "$1")
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
ulimit -c 0

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]} of $0: $*"
  tail -c 3000 out err
  exit 1
}

# capture COMMAND...: leaves the output in the files `out` and `err`, and sets `status`.
capture() {
  status=0
  # The outer redirection drops the shell's own report of a signal.
  { timeout -k 5 60 "$@" </dev/null >out 2>err; } 2>/dev/null || status=$?
  ((status != 124)) || fail "$* did not end"
}

# on_neap STATUS COMMAND...
on_neap() {
  capture "$neap_run" "${@:2}"
  ((status == $1)) || fail "neap-run ${*:2} exited with $status, not $1"
}

has() { grep -qE -- "$2" "$1" || fail "$1 lacks: $2"; }
lacks() { ! grep -qE -- "$2" "$1" || fail "$1 has: $2"; }

# What log=gc writes for each collection, and where the kernel cannot track writes.
collection_line='^neap: gc [0-9]+ '
untracked_line='^neap: cannot track writes'

modes=('' verify=on continuous=on track-writes=off concurrent=off)

# compare COMMAND...: it must succeed on Boehm, and do just the same on Neap in each mode. The log
# shows that Neap was there and collected. A trace would not outlast a closing of all descriptors.
compare() {
  local mode
  NEAP_OPTIONS=log=gc capture "$@"
  ((status == 0)) || fail "$* exited with $status on Boehm"
  [[ -s out ]] || fail "$* printed nothing on Boehm"
  lacks err '^neap: '
  mv out boehm.out
  mv err boehm.err
  for mode in "${modes[@]}"; do
    echo "== ${mode:-defaults}"
    NEAP_OPTIONS=log=gc,$mode on_neap 0 "$@"
    has err "$collection_line"
    diff boehm.out out || fail "stdout differs from Boehm's"
    sed -E "/$collection_line|$untracked_line/d" err | diff boehm.err - ||
      fail "stderr differs from Boehm's"
  done
}
