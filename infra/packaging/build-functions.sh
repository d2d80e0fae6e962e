#!/usr/bin/env bash
# Builds the functions' programs as they are deployed, and prints the directory that holds them.
# To cross-compile, set CARGO_BUILD_TARGET, and CARGO_BUILD="cargo zigbuild" where there is no linker for it.
set -euo pipefail
cd "$(dirname "$0")/../.."

${CARGO_BUILD:-cargo build} --release --locked --package settle-functions >&2

# Cargo's configuration may have moved it, so CARGO_TARGET_DIR alone would not tell.
target=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
echo "$target/${CARGO_BUILD_TARGET:+$CARGO_BUILD_TARGET/}release"
