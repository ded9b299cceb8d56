# shellcheck shell=bash
# Sourced by each test here, whose arguments are neap-bench and the folder of its workers. The test
# then runs in a scratch folder, and stops at the first check that fails.
set -euo pipefail
unset NEAP_OPTIONS
program=$(realpath "$1")
workers=$(realpath "$2")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
  echo "FAILED at line ${BASH_LINENO[-2]} of $0: $*"
  tail -c 3000 out err
  exit 1
}

# bench STATUS ARGUMENT...: leaves the output in the files `out` and `err`.
bench() {
  local status=0
  "$program" "${@:2}" >out 2>err || status=$?
  ((status == $1)) || fail "neap-bench ${*:2} exited with $status, not $1"
}

has() { grep -qF -- "$2" "$1" || fail "$1 lacks: $2"; }
lacks() { ! grep -qF -- "$2" "$1" || fail "$1 has: $2"; }
same() { cmp "$1" "$2" || fail "$1 and $2 differ"; }

# holds FILTER [JQ_FLAG...]: the filter is true of the last output.
holds() { [[ $(jq "${@:2}" "$1" out) == true ]] || fail "not true: $1"; }

# refuses MESSAGE ARGUMENT...
refuses() {
  bench 2 "${@:2}"
  has err "$1"
}

# mock WORKER: from now on that worker is the script on standard input, in a copy of the program.
mock() {
  if [[ ! -v mocks ]]; then
    mocks=$(realpath -m "$scratch/copy/of/bin/$(realpath --relative-to="${program%/*}" "$workers")")
    mkdir -p "$mocks" copy/of/bin
    cp "$program" copy/of/bin
    program=$scratch/copy/of/bin/neap-bench
  fi
  { echo '#!/usr/bin/env bash' && cat; } >"$mocks/$1"
  chmod +x "$mocks/$1"
}
