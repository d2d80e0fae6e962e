#!/usr/bin/env bash
# Plans a spec, applies exactly that plan, waits, and prints the outputs. Needs curl 7.75 or newer, and jq.
#
#   eval "$(settle sandbox env)"     # or set SETTLE_ENDPOINT, AWS_REGION and the AWS_* keys yourself
#   examples/doors/http.sh worker examples/doors/worker.yaml
set -euo pipefail

deployment="${SETTLE_ENDPOINT%/v1}/v1/deployments/${1:?usage: http.sh NAME SPEC}"
spec=${2:?usage: http.sh NAME SPEC}

api() {
  local reply
  # The keys go in on standard input, where other processes cannot see them.
  reply=$(curl --silent --show-error --aws-sigv4 "aws:amz:$AWS_REGION:execute-api" --config - "$@" <<CONFIG
user = "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"
${AWS_SESSION_TOKEN:+header = \"x-amz-security-token: $AWS_SESSION_TOKEN\"}
CONFIG
  ) || return
  # A plan has a digest and a run has an id. Anything else is an error.
  jq --exit-status 'select(.digest or .id)' <<<"$reply" || { echo "$reply" >&2; return 1; }
}
body=(--header 'content-type: application/yaml' --data-binary "@$spec")

plan=$(api "${body[@]}" "$deployment/plan")
jq --raw-output '.steps[] | "\(.resource): \(.summary)"' <<<"$plan" >&2

run=$(api --request PUT "${body[@]}" "$deployment?expect=$(jq --raw-output .digest <<<"$plan")")
until jq --exit-status .endedAt <<<"$run" >/dev/null; do
  sleep 1
  run=$(api "$deployment/runs/$(jq --raw-output .id <<<"$run")")
done

jq 'if .status == "succeeded" then .outputs else {status, error} | halt_error(1) end' <<<"$run"
