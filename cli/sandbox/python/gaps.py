"""State that AWS keeps and the pinned MiniStack does not. Refusals and delays belong to the fault proxy."""

import contextvars
import functools
import json
import threading
import urllib.parse
import uuid
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any
from xml.sax.saxutils import escape

from ministack.core import lambda_runtime
from ministack.services import ec2, iam, kms, lambda_svc, s3, sns, sqs

Record = dict[str, Any]
Params = dict[str, list[str]]
Reply = tuple[int, dict[str, str], bytes]
Handler = Callable[[Params], Reply]


def fill() -> None:
    """Patches MiniStack in place. Call it before the emulator starts."""
    iam.parse_qs = functools.partial(urllib.parse.parse_qs, keep_blank_values=True)
    handlers = iam._IAM_HANDLERS
    handlers["SetDefaultPolicyVersion"] = set_default_policy_version
    wrap(handlers, "CreatePolicy", create_policy)
    wrap(handlers, "CreatePolicyVersion", create_policy_version)
    wrap(handlers, "DeleteRole", delete_role)
    wrap(vars(iam), "_autovivify_aws_managed_policy", unknown_managed_policy)
    for action in handlers:
        wrap(handlers, action, any_iam_call)

    ec2._ACTION_MAP["ModifyInstanceAttribute"] = modify_instance_attribute
    ec2._ACTION_MAP["ModifyInstanceMetadataOptions"] = modify_instance_metadata_options
    wrap(ec2._ACTION_MAP, "RunInstances", run_instances)
    wrap(ec2._ACTION_MAP, "DescribeImages", describe_images)
    wrap(vars(ec2), "_instance_xml", instance_xml)
    wrap(vars(ec2), "_matches_filters", matches_filters)
    wrap(vars(ec2), "_upsert_iam_instance_profile_association", new_association)
    # AWS shows a terminated instance for an hour or so, and MiniStack for a minute.
    ec2._cleanup_terminated = lambda: None

    wrap(vars(lambda_svc), "_schedule_state_transition", finish_update)
    wrap(vars(lambda_svc), "_list_functions", list_functions)
    for module in (lambda_runtime, lambda_svc):
        wrap(vars(module), "execution_credentials", credentials_naming_the_role)


def wrap(table: Record, name: str, wrapper: Callable[..., Any]) -> None:
    """The wrapper gets the original function as its first argument."""
    table[name] = functools.partial(wrapper, table[name])


def value(params: Params, name: str) -> str:
    return params.get(name, [""])[0]


def credentials_naming_the_role(original: Callable[[Record], dict[str, str]], config: Record) -> dict[str, str]:
    """MiniStack gives all of an account's functions one key. The proxy must know whose role asks to assume another."""
    return original(config) | {"AWS_SESSION_TOKEN": config.get("Role", "")}


def unknown_managed_policy(original: Callable[[str], Record | None], arn: str) -> Record | None:
    """MiniStack makes up any AWS managed policy that it lacks, and lets it allow everything. A plan would say so."""
    policy = original(arn)
    if policy:
        statement = {"Effect": "Allow", "Action": "sandbox:PolicyNotEmulated", "Resource": "*"}
        policy["Versions"]["v1"]["Document"] = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    return policy


def any_iam_call(original: Handler, params: Params) -> Reply:
    """Names ignore case. Descriptions are stored escaped, because MiniStack puts them into XML as they are."""
    tables = {
        "RoleName": iam._roles,
        "UserName": iam._users,
        "GroupName": iam._groups,
        "InstanceProfileName": iam._instance_profiles,
        "PolicyArn": iam._policies,
    }
    for parameter, table in tables.items():
        given = value(params, parameter)
        if given and given not in table:
            params[parameter] = [next((name for name in table if name.lower() == given.lower()), given)]
    if role := iam._roles.get(value(params, "RoleName")):
        given = value(params, "PolicyName")
        for name in role["InlinePolicies"]:
            if name.lower() == given.lower():
                params["PolicyName"] = [name]
    if "Description" in params:
        params["Description"] = [escape(value(params, "Description"))]
    return original(params)


def create_policy(original: Handler, params: Params) -> Reply:
    """A policy's name is unique whatever its path."""
    name = value(params, "PolicyName")
    for policy in iam._policies.values():
        if policy["PolicyName"].lower() == name.lower():
            taken: Reply = iam._error(409, "EntityAlreadyExists", f"A policy called {name} already exists.")
            return taken
    return original(params)


def create_policy_version(original: Handler, params: Params) -> Reply:
    """The id of a deleted version is never used again."""
    status, headers, body = original(params)
    if status == 200:
        policy = iam._policies[value(params, "PolicyArn")]
        given, version = policy["Versions"].popitem()
        policy["LastVersion"] = max(int(given[1:]), policy.get("LastVersion", 0) + 1)
        fresh = version["VersionId"] = f"v{policy['LastVersion']}"
        policy["Versions"][fresh] = version
        if version["IsDefaultVersion"]:
            policy["DefaultVersionId"] = fresh
        body = body.replace(f">{given}<".encode(), f">{fresh}<".encode())
    return status, headers, body


def set_default_policy_version(params: Params) -> Reply:
    policy = iam._policies.get(value(params, "PolicyArn"))
    wanted = value(params, "VersionId")
    reply: Reply = iam._error(404, "NoSuchEntity", f"Policy version {escape(wanted)} not found.")
    if policy and wanted in policy["Versions"]:
        for version_id, version in policy["Versions"].items():
            version["IsDefaultVersion"] = version_id == wanted
        policy.update(DefaultVersionId=wanted, UpdateDate=iam._now())
        reply = iam._xml(200, "SetDefaultPolicyVersionResponse", "")
    return reply


def delete_role(original: Handler, params: Params) -> Reply:
    """Once a role is deleted, the policies that named it show its unique id in place of its ARN."""
    role = iam._roles.get(value(params, "RoleName"))
    reply = original(params)
    if reply[0] == 200:
        for other in iam._roles.values():
            other["AssumeRolePolicyDocument"] = with_dead_principal(other["AssumeRolePolicyDocument"], role)
        for bucket, policy in list(s3._bucket_policies.items()):
            s3._bucket_policies[bucket] = with_dead_principal(policy, role)
        for attributes in (it["attributes"] for it in [*sqs._queues.all_values(), *sns._topics.all_values()]):
            if "Policy" in attributes:
                attributes["Policy"] = with_dead_principal(attributes["Policy"], role)
        for grant in kms._grants.all_values():
            if grant["GranteePrincipal"] == role["Arn"]:
                grant["GranteePrincipal"] = role["RoleId"]
    return reply


def with_dead_principal(document: str, role: Record) -> str:
    def replace(node: Record) -> Record:
        if "AWS" in node:
            node["AWS"] = json.loads(json.dumps(node["AWS"]).replace(f'"{role["Arn"]}"', f'"{role["RoleId"]}"'))
        return node

    return json.dumps(json.loads(document, object_hook=replace)) if role["Arn"] in document else document


def run_instances(original: Handler, params: Params) -> Reply:
    """An instance keeps its client token and metadata options, has tagged volumes, and lies in its subnet's zone."""
    before = set(ec2._instances)
    status, headers, body = original(params)
    for instance_id in set(ec2._instances) - before:
        instance = ec2._instances[instance_id]
        first_xml = ec2._instance_xml(instance)
        instance["ClientToken"] = value(params, "ClientToken")
        instance["HttpTokens"] = value(params, "MetadataOptions.HttpTokens")
        instance["HopLimit"] = value(params, "MetadataOptions.HttpPutResponseHopLimit")
        for mapping in instance.get("BlockDeviceMappings", []):
            ec2._tags[mapping["Ebs"]["VolumeId"]] = tags_at_launch(params, "volume")
        if subnet := ec2._subnets.get(instance["SubnetId"]):
            instance["Placement"]["AvailabilityZone"] = subnet["AvailabilityZone"]
        body = body.replace(first_xml.encode(), ec2._instance_xml(instance).encode())
    return status, headers, body


def tags_at_launch(params: Params, resource_type: str) -> list[Record]:
    lists = tuple(
        name.replace("ResourceType", "Tag.")
        for name in params
        if name.endswith(".ResourceType") and value(params, name) == resource_type
    )
    tags = [name.removesuffix(".Key") for name in params if name.startswith(lists) and name.endswith(".Key")]
    return [{"Key": value(params, f"{tag}.Key"), "Value": value(params, f"{tag}.Value")} for tag in tags]


def instance_xml(original: Callable[[Record], str], instance: Record) -> str:
    return (
        f"{original(instance).removesuffix('</item>')}"
        f"<clientToken>{escape(instance.get('ClientToken', ''))}</clientToken>"
        f"<metadataOptions><httpTokens>{escape(instance.get('HttpTokens') or 'optional')}</httpTokens>"
        f"<httpPutResponseHopLimit>{escape(instance.get('HopLimit') or '1')}</httpPutResponseHopLimit>"
        "<state>applied</state><httpEndpoint>enabled</httpEndpoint></metadataOptions></item>"
    )


def matches_filters(original: Callable[[Record, Params], bool], instance: Record, filters: Params) -> bool:
    profile = instance.get("IamInstanceProfile") or {}
    fields = {
        "instance-id": instance["InstanceId"],
        "client-token": instance.get("ClientToken", ""),
        "subnet-id": instance["SubnetId"],
        "availability-zone": instance["Placement"]["AvailabilityZone"],
        "iam-instance-profile.arn": profile.get("Arn", ""),
        "iam-instance-profile.id": profile.get("Id", ""),
        "iam-instance-profile.name": profile.get("Arn", "").rpartition("/")[2],
    }
    known = ((fields[name], patterns) for name, patterns in filters.items() if name in fields)
    matches = all(any(fnmatchcase(field, pattern) for pattern in patterns) for field, patterns in known)
    return matches and original(instance, filters)


def new_association(
    original: Callable[..., Record], instance_id: str, profile: Record, association_id: str = "", **rest: str
) -> Record:
    """An association gets a new id, even when it replaces another."""
    ec2._iam_instance_profile_associations.pop(association_id, None)
    return original(instance_id, profile, f"iip-assoc-{uuid.uuid4().hex[:17]}", **rest)


def modify_instance_attribute(params: Params) -> Reply:
    instance_id = value(params, "InstanceId")
    reply: Reply = ec2._error("InvalidInstanceID.NotFound", f"The instance ID '{instance_id}' does not exist", 400)
    if instance := ec2._instances.get(instance_id):
        if groups := ec2._parse_member_list(params, "GroupId"):
            instance["SecurityGroups"] = [{"GroupId": group, "GroupName": group} for group in groups]
        reply = ec2._xml(200, "ModifyInstanceAttributeResponse", "<return>true</return>")
    return reply


def modify_instance_metadata_options(params: Params) -> Reply:
    instance_id = value(params, "InstanceId")
    reply: Reply = ec2._error("InvalidInstanceID.NotFound", f"The instance ID '{instance_id}' does not exist", 400)
    if instance := ec2._instances.get(instance_id):
        instance["HttpTokens"] = value(params, "HttpTokens") or instance.get("HttpTokens", "")
        instance["HopLimit"] = value(params, "HttpPutResponseHopLimit") or instance.get("HopLimit", "")
        reply = ec2._xml(200, "ModifyInstanceMetadataOptionsResponse", f"<instanceId>{instance_id}</instanceId>")
    return reply


def describe_images(original: Handler, params: Params) -> Reply:
    """Any image can be launched, so any can be described."""
    for image in ec2._parse_member_list(params, "ImageId"):
        if image.startswith("ami-") and all(stub[0] != image for stub in ec2._STUB_AMIS):
            ec2._STUB_AMIS.append((image, image, "", "", "/dev/xvda", "000000000000", None))
    return original(params)


def finish_update(original: Callable[[str, float], None], name: str, delay: float) -> None:
    """A function stays active during an update, and its revision changes again when the update ends."""
    config = lambda_svc._functions[name]["config"]
    if config.get("StateReasonCode") != "Updating" or config.get("LastUpdateStatus") != "InProgress":
        original(name, delay)
        return
    config.update(State="Active", StateReason="", StateReasonCode="")

    def finish() -> None:
        config["RevisionId"] = str(uuid.uuid4())
        original(name, 0)

    threading.Timer(delay, contextvars.copy_context().run, [finish]).start()


def list_functions(original: Handler, params: Params) -> Reply:
    """`FunctionVersion=ALL` adds the published versions."""
    status, headers, body = original(params)
    if value(params, "FunctionVersion") == "ALL":
        page = json.loads(body)
        for latest in list(page["Functions"]):
            versions = lambda_svc._functions[latest["FunctionName"]]["versions"].values()
            page["Functions"].extend(version["config"] for version in versions)
        body = json.dumps(page).encode()
    return status, headers, body
