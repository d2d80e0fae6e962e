#!/usr/bin/env bash
# Counts what went wrong in the sandbox, among the calls that mention a name.
# Usage: report.sh NAME
set -euo pipefail
curl --silent --fail "$SETTLE_PROXY/_proxy/calls?contains=$1" | jq --raw-output '
  def count(test): map(select(test)) | length;
  (map(select(.action == "RunInstances" and .error == null)) | first.startedMs) as $launch
  | "launches refused: \(count(.action == "RunInstances" and .error))",
    "policies attached after the launch: \(count(.action == "AttachRolePolicy" and .error == null
      and (.parameters.RoleName | contains("-web")) and .endedMs > $launch))",
    "writes to a role refused: \(count(.error == "ConcurrentModification"))",
    "invocations failed: \(count(.action == "Invoke" and .error)) of \(count(.action == "Invoke"))"'
