"""The main scenarios, under the functions' real roles. Each looks at the account itself for the result."""

import io
import json
import zipfile
from collections.abc import Callable
from typing import Any

import boto3
import pytest
from botocore.exceptions import ClientError
from installed import Installed, Json, create_bucket, create_stack, wait_until
from leftovers import delete_stack, every, live_instances

IMAGE = "resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64"
WORKER = {"trust": ["lambda.amazonaws.com"]}


def test_a_role_with_eight_policies_is_made_edited_and_destroyed(settle: Installed) -> None:
    policies = {f"p{index}": {"document": allowing("sqs:ListQueues")} for index in range(8)}
    role = WORKER | {"policies": list(policies), "inlinePolicies": {"own": allowing("sns:ListTopics")}}
    spec = {"name": "eight", "policies": policies, "roles": {"app": role}}
    name = settle.apply(spec)["roles"]["app"]["name"]
    wait_until("IAM shows eight policies", lambda: len(attached(name)) == 8)
    boundary = boto3.client("iam").get_role(RoleName=name)["Role"]["PermissionsBoundary"]
    assert boundary["PermissionsBoundaryArn"] == settle.outputs["BoundaryArn"]
    assert settle.run("plan", "-", spec=spec)["steps"] == []

    policies["p0"] = {"document": allowing("sns:ListTopics")}
    role |= {"policies": ["p0"], "description": "edited", "tags": {"team": "shop"}, "trust": ["ec2.amazonaws.com"]}
    assert settle.apply(spec)["roles"]["app"]["name"] == name
    wait_until("IAM shows one policy", lambda: len(attached(name)) == 1)

    settle.destroy("eight")
    wait_until("the role is gone", lambda: not role_exists(name))


def test_instances_start_with_a_new_profile_and_move_to_its_replacement(settle: Installed) -> None:
    first = settle.apply(fleet("fleet", "blue"))
    ids = first["instances"]["web"]["ids"]
    assert profiles_of(ids) == [first["instanceProfiles"]["app"]["arn"]] * 2

    second = settle.apply(fleet("fleet", "green"))
    assert second["instances"]["web"]["ids"] == ids
    wait_until("EC2 shows the new profile", lambda: set(profiles_of(ids)) == {second["instanceProfiles"]["app"]["arn"]})

    settle.destroy("fleet")
    wait_until("the instances are terminated", lambda: not live_instances(settle.name))


def test_a_functions_alias_moves_to_a_new_role_and_back(settle: Installed) -> None:
    function, original = existing_function(settle, "orders")
    outputs = settle.apply(moving("orders", function, {}))
    assert role_of(function, "live") == outputs["roles"]["app"]["arn"]
    settle.destroy("orders")
    assert role_of(function, "live") == original


def test_a_failing_check_rolls_everything_back(settle: Installed) -> None:
    function, original = existing_function(settle, "doomed")
    run = settle.run("apply", "--yes", "-", spec=moving("doomed", function, {"fail": True}), exits=1)
    assert run["status"] == "failed"
    assert "asked to fail" in run["error"]["message"]
    assert role_of(function, "live") == role_of(function, "$LATEST") == original
    wait_until("its role is gone", lambda: not role_exists(f"{function}-new"))


def test_an_attachment_and_a_grant_are_taken_back(settle: Installed) -> None:
    role, bucket = existing_role(settle, "legacy")["RoleName"], create_bucket(f"{settle.name}-existing-assets")
    outputs = settle.apply(
        {
            "name": "grants",
            "policies": {"list": {"document": allowing("sqs:ListQueues")}},
            "roles": {"app": WORKER},
            "attachments": {"legacy": {"role": role, "policies": ["list"]}},
            "bucketGrants": {"assets": {"bucket": bucket, "role": "app", "actions": ["s3:GetObject"]}},
        }
    )
    s3 = boto3.client("s3")
    wait_until("IAM shows the attachment", lambda: attached(role) == [outputs["policies"]["list"]["arn"]])
    assert outputs["roles"]["app"]["arn"] in s3.get_bucket_policy(Bucket=bucket)["Policy"]

    settle.destroy("grants")
    wait_until("the attachment is gone", lambda: attached(role) == [])
    wait_until("the grant is gone", lambda: fails_with("NoSuchBucketPolicy", s3.get_bucket_policy, Bucket=bucket))


def test_an_adopted_role_gets_the_boundary_and_its_drift_is_repaired(settle: Installed) -> None:
    iam, name = boto3.client("iam"), existing_role(settle, "adopted")["RoleName"]
    role = WORKER | {"name": name, "adopt": True, "inlinePolicies": {"own": allowing("sqs:ListQueues")}}
    spec = {"name": "adopted", "roles": {"app": role}}
    settle.apply(spec)
    wait_until("IAM shows the boundary", lambda: "PermissionsBoundary" in iam.get_role(RoleName=name)["Role"])

    iam.put_role_policy(RoleName=name, PolicyName="extra", PolicyDocument=json.dumps(allowing("sns:ListTopics")))
    wait_until("the plan shows it", lambda: settle.run("plan", "-", spec=spec)["steps"])
    assert settle.run("drift", "adopted", exits=4)["steps"][0]["resource"] == "roles.app"
    settle.apply(spec)
    wait_until("it is repaired", lambda: iam.list_role_policies(RoleName=name)["PolicyNames"] == ["own"])
    settle.destroy("adopted")


def test_a_role_that_was_deleted_by_hand_does_not_stop_a_destroy(settle: Installed) -> None:
    role = WORKER | {"inlinePolicies": {"own": allowing("sqs:ListQueues")}}
    name = settle.apply({"name": "vanished", "roles": {"app": role}})["roles"]["app"]["name"]
    boto3.client("iam").delete_role_policy(RoleName=name, PolicyName="own")
    wait_until(
        "it is deleted", lambda: not fails_with("DeleteConflict", boto3.client("iam").delete_role, RoleName=name)
    )
    assert settle.run("destroy", "--yes", "vanished")["status"] == "succeeded"


@pytest.mark.parametrize(
    ("section", "parameter"),
    [
        ({"roles": {"app": {"trust": ["arn:aws:iam::111122223333:root"]}}}, "AllowedPrincipals"),
        ({"roles": {"app": WORKER}, "functions": {"api": {"functionName": "x", "role": "app"}}}, "ManagedFunctions"),
    ],
)
def test_a_refusal_names_the_parameter(settle: Installed, section: Json, parameter: str) -> None:
    refusal = settle.run("apply", "--yes", "-", spec={"name": "refused"} | section, exits=2)
    assert parameter in json.dumps(refusal["error"])


def test_events_apply_and_destroy(settle: Installed) -> None:
    def send(kind: str, detail: Json) -> None:
        entry = {"Source": "tests", "DetailType": kind, "Detail": json.dumps(detail)}
        reply = boto3.client("events").put_events(Entries=[entry | {"EventBusName": settle.outputs["EventBusName"]}])
        assert reply["FailedEntryCount"] == 0

    name = f"{settle.name}-by-event"
    send("Apply Requested", {"spec": {"name": "evented", "roles": {"app": WORKER | {"name": name}}}})
    wait_until("the role exists", lambda: role_exists(name))
    assert settle.run("status", "--follow", "evented")["door"] == "eventbridge"
    send("Destroy Requested", {"name": "evented"})
    wait_until("the role is gone", lambda: not role_exists(name))


def test_a_stack_gets_a_role_replaces_it_and_gives_it_back(settle: Installed) -> None:
    def template(role: str) -> str:
        spec = {"name": "stacked", "roles": {"app": WORKER | {"name": role}}}
        properties = {"ServiceToken": settle.outputs["ServiceToken"], "Spec": spec}
        resources = {"Workload": {"Type": "Custom::SettleDeployment", "Properties": properties}}
        outputs = {"Role": {"Value": {"Fn::GetAtt": ["Workload", "roles.app.name"]}}}
        return json.dumps({"Resources": resources, "Outputs": outputs})

    stack, blue, green = (f"{settle.name}-{label}" for label in ("consumer", "blue", "green"))
    assert create_stack(stack, TemplateBody=template(blue))["Role"] == blue
    wait_until("the role exists", lambda: role_exists(blue))

    cloudformation = boto3.client("cloudformation")
    cloudformation.update_stack(StackName=stack, TemplateBody=template(green))
    cloudformation.get_waiter("stack_update_complete").wait(StackName=stack, WaiterConfig={"Delay": 5})
    wait_until("the new role has replaced the old", lambda: role_exists(green) and not role_exists(blue))

    assert delete_stack(stack)
    wait_until("the role is gone", lambda: not role_exists(green))


def allowing(action: str) -> Json:
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]}


def moving(name: str, function: str, payload: Json) -> Json:
    managed = {"functionName": function, "role": "app", "aliases": ["live"], "check": {"payload": payload}}
    return {"name": name, "roles": {"app": WORKER | {"name": f"{function}-new"}}, "functions": {"api": managed}}


def fleet(name: str, role_prefix: str) -> Json:
    return {
        "name": name,
        "roles": {"app": {"namePrefix": f"{role_prefix}-", "trust": ["ec2.amazonaws.com"]}},
        "instanceProfiles": {"app": {"role": "app"}},
        "instances": {"web": {"count": 2, "instanceProfile": "app", "imageId": IMAGE, "instanceType": "t3.micro"}},
    }


def existing_role(settle: Installed, label: str) -> Any:
    trust = {"Effect": "Allow", "Principal": {"Service": "lambda.amazonaws.com"}, "Action": "sts:AssumeRole"}
    document, name = json.dumps({"Version": "2012-10-17", "Statement": [trust]}), f"{settle.name}-existing-{label}"
    role = boto3.client("iam").create_role(RoleName=name, AssumeRolePolicyDocument=document)["Role"]
    wait_until("IAM shows the role", lambda: role_exists(name))
    return role


def existing_function(settle: Installed, label: str) -> tuple[str, str]:
    """Its name and its role's ARN. Its alias `live` is on version 1."""
    client, name, role = boto3.client("lambda"), f"{settle.name}-existing-{label}", existing_role(settle, label)["Arn"]
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        source = zipfile.ZipInfo("index.py")
        source.external_attr = 0o100644 << 16
        archive.writestr(source, "def handler(event, context):\n    assert not event, 'asked to fail'\n")
    settings = {"Runtime": "python3.13", "Handler": "index.handler", "Code": {"ZipFile": code.getvalue()}}

    def create() -> None:
        client.create_function(FunctionName=name, Role=role, **settings)

    wait_until("Lambda can assume the role", lambda: not fails_with("InvalidParameterValueException", create))
    client.get_waiter("function_active_v2").wait(FunctionName=name)
    version = client.publish_version(FunctionName=name)["Version"]
    client.create_alias(FunctionName=name, Name="live", FunctionVersion=version)
    return name, role


def role_of(function: str, qualifier: str) -> Any:
    return boto3.client("lambda").get_function_configuration(FunctionName=function, Qualifier=qualifier)["Role"]


def attached(role: str) -> list[str]:
    return every("iam", "list_attached_role_policies", "AttachedPolicies[].PolicyArn", RoleName=role)


def profiles_of(ids: list[str]) -> list[str]:
    return every("ec2", "describe_instances", "Reservations[].Instances[].IamInstanceProfile.Arn", InstanceIds=ids)


def role_exists(name: str) -> bool:
    return not fails_with("NoSuchEntity", boto3.client("iam").get_role, RoleName=name)


def fails_with(code: str, call: Callable[..., object], **arguments: Any) -> bool:
    try:
        call(**arguments)
    except ClientError as error:
        if error.response["Error"]["Code"] != code:
            raise
        return True
    return False
