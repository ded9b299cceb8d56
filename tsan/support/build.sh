# shellcheck shell=bash
# What the scripts in tsan/ share. Source it from the top of the tree.

source tests/packages.sh

# Only the scripts decide how a run is configured and what a sanitizer reports.
unset NEAP_OPTIONS
export TSAN_OPTIONS=second_deadlock_stack=1
export ASAN_OPTIONS=detect_stack_use_after_return=1
export UBSAN_OPTIONS=print_stacktrace=1
export LSAN_OPTIONS=
ulimit -c 0

# refuse MESSAGE: for a bad command line.
refuse() {
  echo "$0: $1. See $0 --help" >&2
  exit 2
}

# Prints the comment at the head of the running script.
show_help() {
  sed -n '2,/^[^#]/s/^# \?//p' "$1"
  exit
}

# take_no_flags SCRIPT ARGUMENT...
take_no_flags() {
  case ${2-} in
  '') ;;
  -h | --help) show_help "$1" ;;
  *) refuse "unknown flag \"$2\"" ;;
  esac
}

# need_count FLAG VALUE
need_count() {
  [[ $2 =~ ^[1-9][0-9]{0,8}$ ]] || refuse "$1 takes a whole number from 1, not \"$2\""
}

# build VARIANT TARGET...: sets $built to the build folder, and $launch to what starts its programs.
build() {
  local variant=$1 flags
  shift
  case $variant in
  thread | address)
    need_packages clang libclang-rt-dev llvm
    flags=(--preset clang "-DNEAP_SANITIZE=$variant")
    ;;
  optimised) flags=(--preset default) ;;
  coverage) flags=(--preset default -DNEAP_COVERAGE=ON "-DCMAKE_C_FLAGS_RELEASE=-O0 -g") ;;
  esac
  need_packages libcmocka-dev
  built=${NEAP_BUILD_ROOT:-.build}/$variant
  echo "Building $* in $built" >&2
  cmake "${flags[@]}" -B "$built" --log-level=WARNING >/dev/null
  cmake --build "$built" --parallel "$(nproc)" --target "$@" >"$built/build.log" ||
    { cat "$built/build.log" >&2 && exit 1; }

  # Before clang 18.1 the sanitizers cannot start under the widest address randomisation. Containers
  # may forbid turning it off.
  launch=()
  if [[ $variant == thread || $variant == address ]] && setarch -R true 2>/dev/null; then
    # shellcheck disable=SC2034 # for the caller
    launch=(setarch -R)
  fi
}

# in_background JOBS COMMAND...: first waits until fewer than JOBS are running.
in_background() {
  while (($(jobs -pr | wc -l) >= $1)); do wait -n || true; done
  "${@:2}" &
}
