#!/usr/bin/env bash
# Runs a command, invokes the alias live of orders-api in the sandbox until it ends, and counts the failures.
# Usage: under-load.sh COMMAND...
set -euo pipefail
url="${SETTLE_PROXY:?is not set}/2015-03-31/functions/orders-api/invocations?Qualifier=live"
invocations=0 failures=0

"$@" &
while kill -0 $! 2>/dev/null; do
  invocations=$((invocations + 1))
  # Lambda answers 200 when the function itself fails, and says so in a header.
  if ! reply=$(curl --silent --include --fail --noproxy '*' --data '{}' "$url" \
    --aws-sigv4 "aws:amz:$AWS_REGION:lambda" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY") ||
    [[ ${reply,,} == *x-amz-function-error* ]]; then
    failures=$((failures + 1))
  fi
  sleep 0.1
done
echo "$failures of $invocations invocations failed."
wait $!
