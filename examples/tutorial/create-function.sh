#!/usr/bin/env bash
# Makes, in the sandbox, a function that somebody else deployed: orders-api, with the alias live and the role
# orders-legacy. Each invocation takes a second.
set -euo pipefail
: "${SETTLE_PROXY:?is not set. Start a sandbox, and evaluate what \`settle sandbox env\` prints}"

# Usage: call SERVICE PATH CURL_ARGUMENT...
call() {
  curl --silent --fail-with-body --noproxy '*' --aws-sigv4 "aws:amz:$AWS_REGION:$1" \
    --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "$SETTLE_PROXY$2" "${@:3}"
}

# Usage: lambda PATH BODY. Lambda refuses a role that it cannot see yet, so this waits for that.
lambda() {
  until reply=$(call lambda "/2015-03-31/functions$1" --header 'content-type: application/json' --data "$2"); do
    [[ $reply == *"cannot be assumed by Lambda"* && $SECONDS -lt 120 ]] || { echo "${reply:-No answer}" >&2; exit 1; }
    sleep 1
  done
}

trust='{"Version": "2012-10-17", "Statement": [
  {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}]}'
reply=$(call iam / --data 'Action=CreateRole&Version=2010-05-08&RoleName=orders-legacy' \
  --data-urlencode "AssumeRolePolicyDocument=$trust") || { echo "${reply:-No answer}" >&2; exit 1; }

code=$(python3 -c '
import base64, io, zipfile
archive = io.BytesIO()
with zipfile.ZipFile(archive, "w") as files:
    files.writestr("index.py", "import time\ndef handler(event, context):\n    time.sleep(1)\n")
print(base64.b64encode(archive.getvalue()).decode())')

lambda "" '{"FunctionName": "orders-api", "Role": "arn:aws:iam::123456789012:role/orders-legacy", "Timeout": 10,
  "Runtime": "python3.11", "Handler": "index.handler", "Code": {"ZipFile": "'"$code"'"}, "Publish": true}'
lambda /orders-api/aliases '{"Name": "live", "FunctionVersion": "1"}'
echo "Created the function orders-api, with the alias live and the role orders-legacy."
