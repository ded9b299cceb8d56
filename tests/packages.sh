# shellcheck shell=bash
# Source this file, then call `need_packages PACKAGE...` with Debian package names. The tools and
# the one library that every build needs are implied. Messages go to stderr.

need_packages() {
  local wanted=(gcc libc6-dev cmake ninja-build pkg-config liburcu-dev "$@") missing=() package
  if ! command -v apt-get >/dev/null; then
    echo "This needs what Debian calls: ${wanted[*]}" >&2
    return 0
  fi

  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) =~ [ih]i ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing the missing Debian packages: ${missing[*]}" >&2
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  if ! { "${apt[@]}" update && "${apt[@]}" install --no-install-recommends "${missing[@]}"; } \
    >/dev/null; then
    echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
    return 1
  fi
}
