"""A list is either refused before the stack changes, or means the same to IAM as to the code."""

import pytest
from cases import LISTED, OPEN, OPENED_BY, READER
from evaluator import ALLOWED, judge
from installation import Installation

# IAM gets these as resources, each of which must be an ARN or *. It gets the other lists in a condition.
RESOURCE_LISTS = [name for name in LISTED if name not in ("AttachablePolicies", "ServiceLinkedRoles")]


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        LISTED,
        OPEN,
        dict.fromkeys(LISTED, ","),
        {name: f"{value}, {value}" for name, value in LISTED.items()},
        {"ManagedBuckets": "arn:*:s3:::shop-?,arn:aws-cn:s3:::*", "Adoptable": "arn:aws:iam::*"},
        {"AttachablePolicies": f"*ReadOnly*,*:policy/team,arn*,{READER},"},
        {"AllowedPrincipals": ",210987654321,accounts.google.com,*,", "AllowedOidcSubjects": "repo:a/*,any text,"},
    ],
)
def test_what_iam_takes_is_accepted(parameters: dict[str, str]) -> None:
    assert Installation(parameters).refusals() == []


@pytest.mark.parametrize("name", LISTED)
def test_a_name_in_place_of_an_arn_is_refused_with_an_example_that_is_accepted(name: str) -> None:
    [refusal] = Installation({name: f"{LISTED[name]},shop-assets"}).refusals()
    assert refusal.startswith(name)
    assert Installation({name: refusal.split("such as ")[1]}).refusals() == []


@pytest.mark.parametrize("name", RESOURCE_LISTS)
@pytest.mark.parametrize("frame", [",{0}", " ,{0}", "{0},", "{0},,{0}"])
def test_a_stray_comma_among_resources_is_refused(name: str, frame: str) -> None:
    [refusal] = Installation({name: frame.format(LISTED[name])}).refusals()
    assert name in refusal and "comma" in refusal


def test_a_leading_comma_does_not_turn_attachable_policies_off() -> None:
    installation = Installation(LISTED | {"AttachablePolicies": f",{READER}"})
    assert installation.refusals() == []
    assert set(judge(installation, OPENED_BY["AttachableTargets", "AttachablePolicies"])) == {ALLOWED}
