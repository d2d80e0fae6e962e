"""The policies against what the functions really call. SETTLE_E2E_RECORDING names a run of the end-to-end tests."""

import os
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pytest
import recording
from cases import LISTED
from evaluator import ALLOWED, Request, judge
from installation import Installation, Json

Recording = dict[recording.Parameters, list[Request]]

REASONS = tomllib.loads(Path(__file__).with_name("unused.toml").read_text())["unused"]
EXCUSED = {(holder, action) for entry in REASONS for holder in entry["holders"] for action in entry["actions"]}


@pytest.fixture(scope="module")
def recorded() -> Recording:
    return recording.read(Path(os.environ["SETTLE_E2E_RECORDING"]))


def test_every_function_made_calls(recorded: Recording) -> None:
    callers = {request.principal for requests in recorded.values() for request in requests}
    assert callers == set(Installation({}).roles()) - {"state-machine"}


def test_every_call_is_allowed(recorded: Recording) -> None:
    refused = [
        f"{verdict}, with {'the lists open' if parameters else 'default parameters'}: {request}"
        for parameters, requests in recorded.items()
        for request, verdict in zip(requests, judge(recording.stack_with(parameters), requests), strict=True)
        if verdict != ALLOWED
    ]
    assert not refused, "\n".join(refused)


def test_the_counterpart_of_most_functions_made_calls(recorded: Recording) -> None:
    in_member = [requests for parameters, requests in recorded.items() if parameters[:1] == recording.IN_MEMBER]
    assert len({request.principal for requests in in_member for request in requests}) >= 30


def test_no_granted_action_is_unused_without_a_reason(recorded: Recording) -> None:
    used = {(request.principal, request.action) for requests in recorded.values() for request in requests}
    unused = [
        f"{policy}: {action}"
        for policy, (holders, actions) in grants().items()
        for action in sorted(actions)
        if not {(holder, action) for holder in holders} & (used | EXCUSED)
    ]
    idle = [
        f"{holder} uses nothing of {policy}"
        for policy, (holders, actions) in grants().items()
        # test_members.py holds this policy's holders against the member's roles.
        if policy != "EnterMembersPolicy"
        for holder in sorted(holders)
        if not {(holder, action) for action in actions} & (used | EXCUSED)
    ]
    assert not unused + idle, "\n".join(unused + idle)


def test_every_reason_is_for_something_that_is_granted() -> None:
    granted = {(holder, action) for holders, actions in grants().values() for holder in holders for action in actions}
    assert EXCUSED - granted == set()
    assert all(entry["reason"] for entry in REASONS)


def grants() -> dict[str, tuple[set[str], set[str]]]:
    """Who holds each policy, and the actions that it allows, with every list in use."""
    installation = Installation(LISTED)
    found: dict[str, tuple[set[str], set[str]]] = {}
    for holder, role in installation.roles().items():
        for name, document in installation.policies(role).items():
            found.setdefault(name, (set(), set(allowed_actions(document))))[0].add(holder)
    return found


def allowed_actions(document: Json) -> Iterator[str]:
    for statement in document["Statement"]:
        if statement["Effect"] == "Allow":
            yield from [statement["Action"]] if isinstance(statement["Action"], str) else statement["Action"]
