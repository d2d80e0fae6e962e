"""The functions' calls in a run of the end-to-end tests, as distinct requests under the parameters that they need."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from evaluator import Request
from implied import Call, requests_of
from installation import ACCOUNT, IAM, OTHER_HOME, PATH, REGION, STACK, Installation, Member

Parameters = tuple[tuple[str, str], ...]

DEFAULTS: Parameters = ()
IN_MEMBER: Parameters = (("InstallationAccount", OTHER_HOME),)
BOUNDARY, MEMBERS_BOUNDARY = Installation({}).arn("Boundary"), Member({}).arn("Boundary")
EMULATED_MEMBERS_BOUNDARY = re.compile(r"arn:aws:iam::\d+:policy/settle-boundary/[\w/-]+")

GENERATED_NAME = re.compile(rf"({STACK}-(?:Table|Boundary|Membership)-)\w+")
# The emulator names a log group in another way than CloudFormation does.
EMULATED_LOG_GROUP = f"/aws/cloudformation/{STACK}/FunctionLogs"
# Some tests install the template again as `second`. Its calls are judged as if the first had made them.
SECOND_STACK = re.compile(r'second(?<=[/:"]second)(?=[/:"]|-Table-|-Boundary-|-Membership-)')
# Requests that differ only in a generated id or suffix get the same verdict.
GENERATED = re.compile(r"[0-9a-f]{6,}|\d+")


def read(directory: Path) -> dict[Parameters, list[Request]]:
    """What touches only settle's own things must work with every list empty, though a sandbox has them open."""
    groups: dict[Parameters, dict[str, Request]] = defaultdict(dict)
    for description in sorted(directory.glob("*/installation.json")):
        sandbox = json.loads(description.read_text())
        logged = list(calls(description.with_name("calls.jsonl")))
        for stack in (DEFAULTS, IN_MEMBER):
            # The sandbox opens a member's lists as it does the installation's.
            requests = [it for call in logged if call.is_in_member == bool(stack) for it in requests_of(call)]
            listed = tuple(sorted(narrowed(sandbox["parameters"], requests).items()))
            for request in requests:
                groups[stack + (listed if needs_a_list(request) else DEFAULTS)].setdefault(shape(request), request)
    return {parameters: list(requests.values()) for parameters, requests in groups.items()}


def stack_with(parameters: Parameters) -> Installation:
    return Member(dict(parameters) | {"Regions": ""}) if parameters[:1] == IN_MEMBER else Installation(dict(parameters))


def calls(log: Path) -> Iterator[Call]:
    with log.open() as lines:
        for line in lines:
            text = SECOND_STACK.sub(STACK, line).replace(EMULATED_LOG_GROUP, f"{STACK}-FunctionLogs-GENERATED123")
            # A member's calls are judged as if the member were ACCOUNT.
            text = EMULATED_MEMBERS_BOUNDARY.sub(MEMBERS_BOUNDARY, text.replace(json.loads(line)["account"], ACCOUNT))
            logged = json.loads(GENERATED_NAME.sub(r"\1GENERATED123", text))
            # The rest are the tests' own calls, and those that met an emulator that was being stopped.
            was_heard = "The emulator did not answer" not in str(logged["message"])
            if logged["caller"].startswith("settle-fn-") and was_heard:
                yield Call(logged)


def shape(request: Request) -> str:
    """Of all tags, the template's conditions read only settle's own, and the one that names an instance's group."""
    is_read = re.compile(r"(?!aws:(TagKeys|RequestTag|ResourceTag))|.*/settle:(installation|system)|.*:groupName").match
    context = sorted((key, value) for key, value in request.context.items() if is_read(key))
    return GENERATED.sub("0", f"{request.principal} {request.action} {request.resource} {context}")


def narrowed(parameters: dict[str, str], requests: list[Request]) -> dict[str, str]:
    """A sandbox takes any policy as a boundary, which on AWS would forbid editing any. Lists those that were used."""
    patterns = parameters["AllowedBoundaries"].split(",")
    used = {str(request.context.get("iam:PermissionsBoundary", BOUNDARY)) for request in requests}
    used -= {BOUNDARY, MEMBERS_BOUNDARY}
    allowed = sorted(boundary for boundary in used if any(fnmatchcase(boundary, pattern) for pattern in patterns))
    return parameters | {"AllowedBoundaries": ",".join(allowed)}


def needs_a_list(request: Request) -> bool:
    service, verb = request.action.split(":")
    if service == "sts" or request.context["aws:RequestedRegion"] != REGION and service != "iam":
        return True
    if service == "iam" and not verb.startswith(("Get", "List")):
        is_below_path = re.match(f"{IAM}:[a-z-]+{PATH}", request.resource)
        return not is_below_path or request.context.get("iam:PermissionsBoundary", BOUNDARY) not in (
            BOUNDARY,
            MEMBERS_BOUNDARY,
        )
    if service == "ec2" and ":instance/i-" in request.resource:
        return request.context.get("aws:ResourceTag/settle:installation") != STACK
    if request.principal == "switch-launch-template" or service in ("ecs", "autoscaling"):
        return True
    return (
        service in ("lambda", "s3", "sqs", "sns", "kms")
        or service == "ssm"
        and ":parameter/aws/service/" not in request.resource
    )
