#!/usr/bin/env bash
# Runs a command, and invokes a function in the sandbox again and again until it ends.
# Usage: under-load.sh FUNCTION COMMAND...
set -euo pipefail
url="$SETTLE_PROXY/2015-03-31/functions/$1/invocations"
shift
invoke() {
  curl --silent --output /dev/null --data '{}' "$url" \
    --aws-sigv4 "aws:amz:$AWS_REGION:lambda" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"
}

invoke
"$@" &
while kill -0 $! 2>/dev/null; do
  invoke
  sleep 0.1
done
wait $!
