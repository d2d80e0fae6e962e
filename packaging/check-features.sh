#!/usr/bin/env bash
# Fails if an installable package, built alone, would resolve the AWS SDK or anything below it differently from the
# workspace, and so compile it again.
set -euo pipefail
export LC_ALL=C

crates() {
  cargo tree --locked --edges normal,build --prefix none --format '{p} {f}' "$@" | sed 's/ (\*)$//' | sort -u
}

workspace=$(crates --workspace)
mapfile -t sdk < <(grep -oE '^aws-(sdk-[a-z0-9]+|config)' <<<"$workspace" | sed 's/^/--package=/')
below=$(crates "${sdk[@]}" | cut -d' ' -f1,2)
status=0
for package in settle-cli settle-functions; do
  alone=$(crates --package "$package")
  while read -r crate version features; do
    if grep -qxF "$crate $version" <<<"$below"; then
      echo "$package alone builds $crate $version with: $features" >&2
      grep "^$crate $version " <<<"$workspace" | sed 's/^/  and the workspace builds /' >&2
      status=1
    fi
  done < <(comm -13 <(echo "$workspace") <(echo "$alone"))
done
[ $status = 0 ] || echo "Add what is missing to shared/features/Cargo.toml." >&2
exit $status
