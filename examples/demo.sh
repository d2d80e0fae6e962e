#!/usr/bin/env bash
# Applies web-fleet.yaml to a sandbox whose IAM lags by about 8 s, and stops the sandbox again.
set -euo pipefail

SETTLE_SANDBOX_DIR=$(mktemp -d)
export SETTLE_SANDBOX_DIR
trap 'settle sandbox down; rm -rf "$SETTLE_SANDBOX_DIR"' EXIT

settle sandbox up --faults typical --owner $$ >/dev/null
eval "$(settle sandbox env)"
settle apply --yes "$(dirname "$0")/web-fleet.yaml"

echo
echo "The instances, as EC2 reports them:"
curl --silent --show-error --fail --noproxy '*' --aws-sigv4 "aws:amz:$AWS_REGION:ec2" \
  --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
  --data 'Action=DescribeInstances&Version=2016-11-15' "$AWS_ENDPOINT_URL" |
  python3 -c '
import sys, xml.etree.ElementTree as xml
for instance in xml.parse(sys.stdin).findall(".//{*}instancesSet/{*}item"):
    fields = ("{*}instanceId", "{*}instanceState/{*}name", "{*}instanceType", "{*}iamInstanceProfile/{*}arn")
    print(" ", *(instance.findtext(field).rpartition("/")[2] for field in fields), sep="  ")'
