#!/usr/bin/env bash
# Sends a file as the detail of an `Apply Requested` event. Needs the AWS CLI and jq.
#
#   eval "$(settle sandbox env)"     # or set SETTLE_EVENT_BUS to the output EventBusName
#   examples/doors/eventbridge.sh examples/doors/apply-requested.json
#   settle status tenant-acme --follow     # says "has no runs" until the event has arrived
set -euo pipefail

entries=$(jq '[{EventBusName: env.SETTLE_EVENT_BUS, Source: "example.signup", DetailType: "Apply Requested",
                Detail: tojson}]' "${1:?usage: eventbridge.sh DETAIL}")

# PutEvents reports a refused entry inside a success.
aws events put-events --entries "$entries" --output json |
  jq --raw-output 'if .FailedEntryCount == 0 then .Entries[0].EventId else .Entries[0] | halt_error(1) end'
