"""What IAM itself enforces, whatever the code does."""

import json
import re

import pytest
from cases import (
    ALWAYS,
    LISTED,
    OPEN,
    OPENED_BY,
    THROUGH_THE_LISTED_HOLES,
    UNDER_THE_BOUNDARY,
    UNLISTED,
    WITH_EVERY_LIST_OPEN,
    Contrast,
)
from evaluator import ALLOWED, DENIED, Request, judge, writes_of
from installation import ACCOUNT, INFRA, REGION, STACK, Installation


@pytest.mark.parametrize("parameters", [{}, LISTED, OPEN], ids=["defaults", "listed", "open"])
def test_no_parameter_lets_a_function_past_the_boundary_or_at_the_installation(parameters: dict[str, str]) -> None:
    assert mistakes(parameters, ALWAYS) == []


@pytest.mark.parametrize("parameters", [{}, LISTED], ids=["defaults", "listed"])
def test_what_no_list_names_is_off_limits(parameters: dict[str, str]) -> None:
    assert mistakes(parameters, UNLISTED) == []


def test_open_lists_reach_no_installation_and_delete_no_function() -> None:
    assert mistakes(OPEN, {"open lists": WITH_EVERY_LIST_OPEN}) == []


def test_a_workload_with_every_right_stays_inside_the_boundary() -> None:
    assert mistakes({}, UNDER_THE_BOUNDARY) == []


def test_the_lists_that_open_the_boundary_let_through_what_they_name_and_no_more() -> None:
    assert mistakes(LISTED, {"listed holes": THROUGH_THE_LISTED_HOLES}) == []


def test_a_workload_can_assume_none_of_the_installations_roles_however_wide_the_lists() -> None:
    installation = Installation(OPEN)
    roles = [installation.arn(role) for role in installation.of_type("AWS::IAM::Role")]
    assert len(roles) > 30
    assert unexpected(OPEN, [Request("workload", "sts:AssumeRole", role) for role in roles], DENIED) == []


def test_the_copy_of_the_boundary_for_offline_checks_is_the_templates() -> None:
    installation = Installation({})
    copy = (INFRA.parent / "shared/access/data/boundary.json").read_text()
    values = {"Partition": "aws", "Account": ACCOUNT, "Region": REGION, "Stack": STACK}
    for name, value in (values | {"Suffix": "GENERATED123", "ApiId": installation.name("Api")}).items():
        copy = copy.replace(f"${{{name}}}", value)
    real = json.dumps(installation.property("Boundary", "PolicyDocument"))
    assert json.loads(copy) == json.loads(real.replace("0" * 36, "GENERATED123"))


def test_a_workload_can_make_no_write_that_aws_lists_for_an_identity_service() -> None:
    services = ["iam", "organizations", "account", "account-access", "signin"]
    services += ["sso", "sso-directory", "identitystore", "identitystore-auth", "identity-sync"]
    writes = [action for service in services for action in writes_of(service)]
    assert len(writes) > 250
    # Signing out. That is the only one that a session needs for itself.
    writes.remove("signin:RevokeOAuth2Token")
    # It is allowed for roles below the path, and has cases of its own.
    writes.remove("iam:PassRole")
    assert unexpected({}, [Request("workload", action) for action in writes], DENIED) == []


@pytest.mark.parametrize("names", OPENED_BY, ids="+".join)
def test_a_list_allows_what_it_names_and_no_other_list_does(names: tuple[str, ...]) -> None:
    requests = OPENED_BY[names]
    assert unexpected({name: LISTED[name] for name in names}, requests, (ALLOWED,)) == []
    assert unexpected(LISTED | {names[-1]: ""}, requests, DENIED) == []


def test_the_default_parameters_allow_nothing_that_needs_a_list() -> None:
    assert unexpected({}, [request for requests in OPENED_BY.values() for request in requests], DENIED) == []


def test_aws_may_run_the_state_machine_and_keep_dead_letters() -> None:
    installation = Installation({})
    tasks = set(re.findall(r"\$\{(\w+Function)}", (INFRA / "state-machine.asl.json").read_text()))
    requests = [Request("state-machine", "lambda:InvokeFunction", installation.arn(task)) for task in tasks]
    assert "PlanFunction" in tasks
    for door in ("events", "cloudformation"):
        requests.append(Request(door, "sqs:SendMessage", installation.arn("DeadLetters")))
    assert unexpected({}, requests, (ALLOWED,)) == []


def test_policies_and_variables_fit_their_limits_under_the_longest_names() -> None:
    # The manual promises room for lists of 1,500 characters in all. This is the one that is repeated most.
    boundaries = ",".join(f"arn:aws:iam::123456789012:policy/{index:016}" for index in range(23))
    parameters = LISTED | {"AllowedBoundaries": boundaries}
    assert sum(map(len, parameters.values())) >= 1500
    installation = Installation(parameters, stack="s" * 36, region="ap-southeast-2")

    def size(value: object) -> int:
        return len(json.dumps(value, separators=(",", ":")))

    for policy in installation.of_type("AWS::IAM::ManagedPolicy"):
        assert size(installation.property(policy, "PolicyDocument")) <= 6144, policy
    for role in installation.of_type("AWS::IAM::Role"):
        assert sum(size(own["PolicyDocument"]) for own in installation.property(role, "Policies", [])) <= 10240, role
    for function in installation.of_type("AWS::Lambda::Function"):
        assert len(installation.name(function)) <= 64, function
        assert size(installation.property(function, "Environment")["Variables"]) <= 4096, function


def mistakes(parameters: dict[str, str], cases: dict[str, list[Contrast]]) -> list[str]:
    expectations = [
        (rule, request, wanted)
        for rule, contrasts in cases.items()
        for contrast in contrasts
        for request, wanted in ((contrast.allowed, (ALLOWED,)), (contrast.denied, DENIED))
    ]
    verdicts = judge(Installation(parameters), [request for _, request, _ in expectations])
    judged = zip(expectations, verdicts, strict=True)
    return [f"{rule}: {verdict}: {request}" for (rule, request, wanted), verdict in judged if verdict not in wanted]


def unexpected(parameters: dict[str, str], requests: list[Request], wanted: tuple[str, ...]) -> list[str]:
    judged = zip(requests, judge(Installation(parameters), requests), strict=True)
    return [f"{verdict}: {request}" for request, verdict in judged if verdict not in wanted]
