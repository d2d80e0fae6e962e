#!/usr/bin/env bash
# Builds the functions as they are deployed, and prints the directory that holds them.
# To cross-compile, set CARGO_BUILD_TARGET, and CARGO_BUILD="cargo zigbuild" where there is no linker for it.
set -euo pipefail
export LC_ALL=C
cd "$(dirname "$0")/../.."

build() {
  ${CARGO_BUILD:-cargo build} --release --locked --package settle-functions "$@" >&2
}

# A link takes minutes, so functions with the same source share one. Each line: a function, and the one to link.
twins=$(cksum functions/src/bin/*.rs | sed 's|functions/src/bin/\(.*\)\.rs|settle-fn-\1|' |
  awk '!(($1, $2) in first) { first[$1, $2] = $3 } { print $3, first[$1, $2] }')

build --lib
# Each link takes up to 4 GB, so one for each core could exhaust the memory.
build --jobs "${CARGO_BUILD_JOBS:-2}" $(awk '$1 == $2 { print "--bin", $1 }' <<<"$twins")

target=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
cd "$target/${CARGO_BUILD_TARGET:-}/release"
while read -r function linked; do
  [ "$function" = "$linked" ] || ln -f "$linked" "$function"
done <<<"$twins"
pwd
