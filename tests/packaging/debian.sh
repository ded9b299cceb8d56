# shellcheck shell=bash disable=SC2154 # `check` sets the variables
# The cases of `check` that are about the Debian packages.

debs=$PWD/deb
library_package=libneap${VERSION%%.*}
packages=(libneap-dev "$library_package" neap-tools)

deb_file() {
  echo "$debs/$1_${VERSION}_$(dpkg --print-architecture).deb"
}

# depends PACKAGE prints the names that it depends on, without versions.
depends() {
  dpkg-deb --field "$(deb_file "$1")" Pre-Depends Depends Recommends |
    sed -E 's/^[A-Za-z-]+: //; s/ \([^)]*\)//g; s/, /\n/g' | sort -u | paste -sd' '
}

# require_files PACKAGE FILE... checks all that it has under /usr, besides what Debian asks for.
require_files() {
  printf './usr/%s\n' "${@:2}" share/doc/"$1"/{changelog.gz,copyright} share/lintian/overrides/"$1" |
    sort >expected
  dpkg-deb --fsys-tarfile "$(deb_file "$1")" | tar t | grep -v '/$' |
    sed -E 's/neap-targets-[a-z]+/neap-targets-CONFIG/' | sort >packed
  diff -u expected packed || fail "$1 has the wrong files"
}

# mock_package NAME DEPENDS FILE... makes NAME.deb, of version 1.0.0, with empty files under /usr.
mock_package() {
  local file
  install -d -m 755 "$1/DEBIAN"
  printf '%s\n' "Package: $1" "Version: 1.0.0" "Architecture: $(dpkg --print-architecture)" \
    "Depends: $2" "Maintainer: none" "Description: a stand-in" >"$1/DEBIAN/control"
  for file in "${@:3}"; do
    install -D /dev/null "$1/usr/$file"
  done
  dpkg-deb --root-owner-group --build "$1"
}

# dpkg on a system of its own in ./root, which is taken to have what the packages need from Debian.
# It runs no maintainer script, since the packages that it is given have none: see without_scripts.
scratch_dpkg() {
  local from_debian
  from_debian=$(for package in "${packages[@]}"; do depends "$package"; done | tr ' ' '\n' |
    grep -v neap | paste -sd,)
  dpkg --root="$PWD/root" --log="$PWD/dpkg.log" --force-not-root,bad-path \
    --ignore-depends="$from_debian" "$@"
}

# without_scripts PACKAGE copies it to PACKAGE.deb, less the scripts that would run ldconfig.
without_scripts() {
  dpkg-deb --raw-extract "$(deb_file "$1")" "$1"
  rm -f "$1"/DEBIAN/post{inst,rm}
  dpkg-deb --root-owner-group -Znone --build "$1"
}

# With a strict umask, which must not reach the packages.
case_deb() {
  (umask 077 && cpack --config "$BUILD/CPackConfig.cmake" -B .)
  [[ $(printf '%s\n' *.deb | cut -d_ -f1 | paste -sd' ') == "${packages[*]}" ]] ||
    fail "the packages are not ${packages[*]}"
}

case_deb_contents() {
  local lib=$BUILD_LIBDIR headers
  mapfile -t headers < <(cd "$top/runtime" && find include -name '*.h')
  require_files "$library_package" "$lib/$soname" "$lib/libneap.so.$VERSION"
  require_files libneap-dev "${headers[@]}" "$lib"/{libneap.a,libneap.so,pkgconfig/neap.pc} \
    "$lib"/cmake/neap/neap-{config,config-version,targets,targets-CONFIG}.cmake
  require_files neap-tools bin/neap-{bench,run} "$lib"/{neap/libgc.so{,.1},pkgconfig/neap-gc.pc} \
    libexec/neap/bench-{boehm,foreign,mimalloc,neap,neap-plain,probes,scatter,spy.so} \
    libexec/neap/programs/{launch,{cache,idle,short,trees}.scm,trees.{lisp,neko}}
}

case_deb_depends() {
  local package
  local -A wanted=([$library_package]='^libc6 liburcu[0-9a-z]+$'
    [libneap-dev]="^$library_package liburcu-dev$"
    [neap-tools]='^libc6 libgc1 libjansson4 libmimalloc[0-9.]+ liburcu[0-9a-z]+$')
  for package in "${packages[@]}"; do
    [[ $(depends "$package") =~ ${wanted[$package]} ]] ||
      fail "$package depends on $(depends "$package")"
  done
  [[ $(dpkg-deb --info "$(deb_file "$library_package")" shlibs) == \
    "libneap ${VERSION%%.*} $library_package (>= $VERSION)" ]] ||
    fail "a program's package would not come to depend on $library_package"
}

case_deb_lintian() {
  lintian --no-cfg --fail-on none --show-overrides "$debs"/*.deb | tee report
  if grep -E '^E:|non-standard-[a-z]+-perm' report; then fail "lintian finds fault with these"; fi
  [[ $(awk '$1 == "O:" { print $3 }' report | sort -u) == malformed-contact ]] ||
    fail "the maintainer's missing address is not the only thing that is overridden"
}

case_deb_programs() {
  local libdir=$BUILD_LIBDIR package
  for package in "${packages[@]}"; do
    dpkg-deb --extract "$(deb_file "$package")" root
  done
  build_with_pkg_config "$PWD/root/usr"
  (mkdir with-cmake && cd with-cmake && build_with_cmake -DCMAKE_PREFIX_PATH="$OLDPWD/root/usr")
  [[ $(readelf --notes "root/usr/$libdir/$soname") == *'Provider: neap'* ]] ||
    fail "stripping took the USDT probes"
  root/usr/bin/neap-bench trees --scale 0.01 --runs 1 -c neap,boehm,mimalloc
}

# From release 1.0's single package, while another package depends on it. dpkg unpacks in the
# order of its arguments, so each of the three goes first once.
case_deb_upgrade() {
  local package first files=()
  mock_package neap libc6 bin/neap-bench include/neap/neap.h "$BUILD_LIBDIR/libneap.so.1"
  mock_package embedder 'neap (>= 1.0.0)'
  for package in "${packages[@]}"; do
    without_scripts "$package"
    files+=("$package.deb")
  done
  for first in "${!files[@]}"; do
    rm -rf root
    mkdir -p root/var/lib/dpkg
    scratch_dpkg --install neap.deb embedder.deb
    scratch_dpkg --install "${files[@]:first}" "${files[@]:0:first}"
    dpkg-query --root=root --show --showformat='${db:Status-Abbrev}${Package}\n' >installed
    printf 'ii %s\n' embedder "${packages[@]}" | diff -u - installed || fail "neap was not replaced"
    for package in "${packages[@]}"; do
      (cd root && md5sum --quiet --check "../$package/DEBIAN/md5sums") || fail "$package lost files"
    done
  done
}
