"""Both sides of the trust between an installation and a member, and what IAM enforces inside a member."""

import json
from dataclasses import replace

import pytest
from cases import BOUNDARY, GRANTING, INSTANCE, LISTED, OPEN, OPENED_BY, OURS, OUTSIDE_ROLE, ROLE
from evaluator import ALLOWED, DENIED, EVERYTHING, Request, judge, judge_as
from installation import ACCOUNT, IAM, OTHER_HOME, PATH, REGION, STACK, Installation, Json, Member

DEV, PROD = "222222222222", "333333333333"
HOME = Installation({"Members": DEV})
MEMBER = Member({"InstallationAccount": ACCOUNT}, DEV)
FUNCTIONS = sorted(set(HOME.roles()) - {"state-machine"})
COUNTERPARTS = sorted(MEMBER.roles())
TRUSTS_THE_ACCOUNT = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Principal": {"AWS": f"{IAM}:root"}, "Action": "sts:AssumeRole"}],
}


def assuming(principal: str, counterpart: str, member: Member = MEMBER, trust: Json | None = None) -> Request:
    role = member.roles()[counterpart]
    trust = trust or member.property(role, "AssumeRolePolicyDocument")
    return Request(principal, "sts:AssumeRole", member.arn(role), {"aws:ResourceAccount": member.account}, trust)


def allowed(requests: list[Request], verdicts: list[str]) -> set[tuple[str, str]]:
    assert set(verdicts) <= {ALLOWED, *DENIED}
    judged = zip(requests, verdicts, strict=True)
    return {(it.principal, it.resource.rpartition("-in-")[2]) for it, verdict in judged if verdict == ALLOWED}


def with_every_right(installation: Installation) -> Json:
    return {
        holder: {"arn": installation.arn(role), "policies": {"all": EVERYTHING}, "tags": installation.tags(role)}
        for holder, role in installation.roles().items()
    }


MATCHING = {(name, name) for name in COUNTERPARTS if name != "settings"}
EVERY_PAIR = [assuming(function, counterpart) for function in FUNCTIONS for counterpart in COUNTERPARTS]


def test_each_function_that_works_on_deployments_can_enter_a_member() -> None:
    assert set(FUNCTIONS) - set(COUNTERPARTS) == {"finish", "events", "cloudformation"}
    requests = [assuming(name, name) for name, _ in MATCHING]
    assert allowed(requests, judge(HOME, requests)) == MATCHING


def test_the_installations_side_alone_keeps_each_function_to_its_counterpart() -> None:
    requests = [replace(request, trust=TRUSTS_THE_ACCOUNT) for request in EVERY_PAIR]
    assert allowed(requests, judge(HOME, requests)) == MATCHING


def test_the_members_side_alone_keeps_each_function_to_its_counterpart() -> None:
    assert allowed(EVERY_PAIR, judge_as(with_every_right(HOME), EVERY_PAIR)) == MATCHING


@pytest.mark.parametrize(("members", "is_allowed"), [("", False), (DEV, False), (f"{DEV},{PROD}", True), ("*", True)])
def test_a_function_enters_only_an_account_that_members_lists(members: str, is_allowed: bool) -> None:
    request = assuming("create-role", "create-role", Member({"InstallationAccount": ACCOUNT}, PROD))
    assert (judge(Installation({"Members": members}), [request]) == [ALLOWED]) == is_allowed


def test_a_member_lets_in_no_other_installation_and_no_role_that_copies_the_tag() -> None:
    real = with_every_right(HOME)["create-role"]
    strangers = {
        "other stack": with_every_right(Installation({}, stack="settle-two"))["create-role"],
        "other region": with_every_right(Installation({}, region="eu-west-1"))["create-role"],
        "other account": real | {"arn": real["arn"].replace(ACCOUNT, OTHER_HOME)},
        "made by a spec": real | {"arn": f"{IAM}:role{PATH}app"},
    }
    requests = [assuming(name, "create-role") for name in ["real", *strangers]]
    assert allowed(requests, judge_as(strangers | {"real": real}, requests)) == {("real", "create-role")}


def test_a_role_made_in_one_account_gains_nothing_in_another() -> None:
    """Even if the other side trusts its whole account."""
    roles = [f"{IAM}:role{PATH}app", f"{IAM}:role/settle-system/{STACK}/{REGION}/{STACK}-in-create-role"]
    elsewhere = [role.replace(ACCOUNT, account) for role in roles for account in (OTHER_HOME, PROD)]
    requests = [Request("workload", "sts:AssumeRole", role, trust=TRUSTS_THE_ACCOUNT) for role in elsewhere]
    for stack in (HOME, Member({})):
        assert set(judge(stack, requests)) == {"ExplicitlyDenied"}
    doors = [
        Request(
            "workload",
            "lambda:InvokeFunction",
            f"arn:aws:lambda:{REGION}:{OTHER_HOME}:function:{STACK}-fn-cloudformation",
        ),
        Request("workload", "events:PutEvents", f"arn:aws:events:{REGION}:{OTHER_HOME}:event-bus/{STACK}"),
    ]
    near = [replace(door, resource=door.resource.replace(STACK, "orders")) for door in doors]
    assert judge(Member({}), doors + near) == ["ExplicitlyDenied"] * 2 + [ALLOWED] * 2


def under_the_members_boundary(request: Request) -> Request:
    own = Member({}).arn("Boundary")
    return replace(
        request, context={key: own if value == BOUNDARY else value for key, value in request.context.items()}
    )


def test_a_counterpart_grants_only_below_the_path_and_under_the_members_own_boundary() -> None:
    granting = [under_the_members_boundary(request) for request in GRANTING]
    assert set(judge(Member({}), granting)) == {ALLOWED}
    refused = [*GRANTING, *(replace(request, resource=OUTSIDE_ROLE) for request in granting)]
    assert set(judge(Member({}), refused)) <= set(DENIED)


@pytest.mark.parametrize("names", OPENED_BY, ids="+".join)
def test_only_the_members_own_list_opens_what_it_names(names: tuple[str, ...]) -> None:
    requests = [under_the_members_boundary(request) for request in OPENED_BY[names]]
    assert set(judge(Member({name: LISTED[name] for name in names}), requests)) == {ALLOWED}
    assert set(judge(Member(LISTED | {names[-1]: ""}), requests)) <= set(DENIED)


def test_no_list_lets_a_counterpart_change_the_member_stack_or_its_boundary() -> None:
    member = Member(OPEN)
    bounded = under_the_members_boundary(GRANTING[0]).context
    roles = [member.arn(role) for role in ("Settings", "CreateRoleFunctionRole")]
    requests = [Request("put-inline-policy", "iam:PutRolePolicy", role, bounded) for role in [ROLE, *roles]]
    requests += [
        Request("update-policy", "iam:CreatePolicyVersion", member.arn(it)) for it in ("Boundary", "BasePolicy")
    ]
    assert judge(member, requests) == [ALLOWED] + ["ExplicitlyDenied"] * 4


@pytest.mark.parametrize(
    ("stack", "regions"),
    [
        (Installation({}), [REGION]),
        (Installation({"Regions": "eu-west-1"}), [REGION, "eu-west-1"]),
        (Member({"Regions": "eu-west-1"}), ["eu-west-1"]),
    ],
)
def test_iam_keeps_a_function_to_the_listed_regions(stack: Installation, regions: list[str]) -> None:
    candidates = [REGION, "eu-west-1", "ap-south-1"]
    requests = [
        Request(
            "terminate-instances",
            "ec2:TerminateInstances",
            INSTANCE.replace(REGION, it),
            OURS | {"aws:RequestedRegion": it},
        )
        for it in candidates
    ]
    assert [it for it, verdict in zip(candidates, judge(stack, requests), strict=True) if verdict == ALLOWED] == regions


def test_iam_can_confine_an_http_caller_to_an_account() -> None:
    api = f"arn:aws:execute-api:{REGION}:{ACCOUNT}:a1b2c3d4e5"
    statement = {
        "Effect": "Allow",
        "Action": "execute-api:Invoke",
        "Resource": [f"{api}/$default/{method}/v1/accounts/{DEV}/*" for method in ("GET", "PUT", "POST", "DELETE")],
    }
    caller = {"arn": f"{IAM}:role/ci", "policies": {"own": {"Version": "2012-10-17", "Statement": [statement]}}}
    paths = [f"accounts/{DEV}/deployments/shop", f"accounts/{PROD}/deployments/shop", "deployments/shop"]
    requests = [Request("ci", "execute-api:Invoke", f"{api}/$default/PUT/v1/{path}") for path in paths]
    assert judge_as({"ci": caller}, requests) == [ALLOWED, "ImplicitlyDenied", "ImplicitlyDenied"]


def test_names_and_policies_fit_their_limits() -> None:
    def size(document: Json) -> int:
        return len(json.dumps(document, separators=(",", ":")))

    longest = {"Installation": "s" * 36, "InstallationRegion": "ap-southeast-2"}
    members = ",".join(f"{index:012}" for index in range(315))
    home = Installation({"Members": members, "HttpCallers": "x" * (9000 - len(members))}, "s" * 36, "ap-southeast-2")
    for stack in (Member(LISTED | longest), home):
        for policy in stack.of_type("AWS::IAM::ManagedPolicy"):
            assert size(stack.property(policy, "PolicyDocument")) <= 6144, policy
        for role in stack.of_type("AWS::IAM::Role"):
            assert sum(size(own["PolicyDocument"]) for own in stack.property(role, "Policies", [])) <= 10240, role
            assert len(stack.property(role, "RoleName", "")) <= 64, role
            assert len(stack.property(role, "ManagedPolicyArns", [])) <= 10, role
