"""Auto Scaling groups whose members are EC2 instances, launched from the template version in force."""

import re
import time
import uuid
from collections.abc import Callable
from xml.sax.saxutils import escape

import launch_templates
from gaps import Handler, Params, Record, Reply, wrap
from ministack.core.responses import now_iso
from ministack.services import autoscaling, ec2, iam

REFRESH_SECONDS = 5
# Auto Scaling's parameters are plain texts, where EC2's are lists.
GroupHandler = Callable[[Record], Reply]


def fill() -> None:
    """Patches MiniStack in place. Call it before the emulator starts."""
    autoscaling._reconcile_instances = lambda _: None
    wrap(vars(autoscaling), "_instances_xml", group_xml)
    handlers = autoscaling._ACTION_MAP
    wrap(handlers, "CreateAutoScalingGroup", set_templates)
    wrap(handlers, "UpdateAutoScalingGroup", set_templates)
    wrap(handlers, "DeleteAutoScalingGroup", delete_group)
    wrap(handlers, "StartInstanceRefresh", start_instance_refresh)
    handlers["DescribeScalingActivities"] = describe_scaling_activities
    handlers["PutWarmPool"] = put_warm_pool
    handlers["TerminateInstanceInAutoScalingGroup"] = terminate_member
    for action in handlers:
        wrap(handlers, action, keep_groups_at_size)
    wrap(ec2._ACTION_MAP, "TerminateInstances", keep_groups_at_size)


def keep_groups_at_size(original: Handler, params: Params) -> Reply:
    for group in autoscaling._asgs.values():
        finish_refresh(group)
    reply = original(params)
    for group in autoscaling._asgs.values():
        resize(group)
    return reply


def set_templates(original: GroupHandler, params: Record) -> Reply:
    """A group shows both the id and the name of each template, and may have a mixed instances policy."""
    template = autoscaling._parse_nested(params, "LaunchTemplate")
    policy = autoscaling._parse_nested(params, "MixedInstancesPolicy")
    for specification in specifications({"LaunchTemplate": template, "MixedInstancesPolicy": policy}):
        version = version_in_force(specification)
        if not version:
            return refusal(f"You must use a valid fully-formed launch template. {launch_templates.NO_VERSION}")
        specification.update({name: version[name] for name in ("LaunchTemplateId", "LaunchTemplateName")})
        specification.setdefault("Version", "$Default")
    reply = original(params)
    if reply[0] == 200 and (template or policy):
        group_of(params).update(LaunchTemplate=template, MixedInstancesPolicy=policy, LaunchConfigurationName="")
    return reply


def specifications(group: Record) -> list[Record]:
    of_policy = group.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
    holders = [of_policy, *(of_policy.get("Overrides") or [])]
    every = [group["LaunchTemplate"], *(holder.get("LaunchTemplateSpecification") for holder in holders)]
    return [specification for specification in every if specification]


def version_in_force(specification: Record) -> Record | None:
    template = launch_templates.find(specification.get("LaunchTemplateId") or specification["LaunchTemplateName"])
    return launch_templates.version_of(template, specification.get("Version", ""))


def group_xml(original: Callable[[Record], str], group: Record) -> str:
    extras = {name: group[name] for name in ("MixedInstancesPolicy", "WarmPoolConfiguration") if group.get(name)}
    return f"{original(group)}{autoscaling._member_xml(extras)}"


def resize(group: Record) -> None:
    members = [it for it in group["Instances"] if ec2._instances[it["InstanceId"]]["State"]["Name"] != "terminated"]
    terminate(members[group["DesiredCapacity"] :])
    group["Instances"] = members[: group["DesiredCapacity"]]
    while len(group["Instances"]) < group["DesiredCapacity"]:
        failure = launch_member(group)
        activities = group.setdefault("Activities", [])
        if not (failure and activities and activities[0].get("StatusMessage") == failure):
            activities.insert(0, activity(group, failure))
        if failure:
            break


def launch_member(group: Record) -> str | None:
    """Returns why the launch failed, if it did."""
    request = {"SubnetId": group["VPCZoneIdentifier"].split(",")[0].strip()}
    member = {"LaunchConfigurationName": group["LaunchConfigurationName"]}
    if choices := specifications(group):
        version = version_in_force(choices[len(group["Instances"]) % len(choices)])
        if not version:
            return f"{launch_templates.NO_VERSION} Launching EC2 instance failed."
        for key, profile in version["LaunchTemplateData"].get("IamInstanceProfile", {}).items():
            if profile.rpartition("/")[2] not in iam._instance_profiles:
                return (
                    f"Value ({profile}) for parameter iamInstanceProfile.{key.lower()} is invalid. "
                    "Invalid IAM Instance Profile name. Launching EC2 instance failed."
                )
        template = {name: version[name] for name in ("LaunchTemplateId", "LaunchTemplateName")}
        member["LaunchTemplate"] = template | {"Version": str(version["VersionNumber"])}
        request |= {f"LaunchTemplate.{name}": it for name, it in member["LaunchTemplate"].items()}
    reply = ec2._ACTION_MAP["RunInstances"]({name: [it] for name, it in request.items()})
    [instance_id] = re.findall("<instanceId>(.*?)<", reply[2].decode())
    tags = [{"Key": tag["Key"], "Value": tag["Value"]} for tag in group["Tags"] if tag.get("PropagateAtLaunch")]
    ec2._tags[instance_id] = [*tags, {"Key": "aws:autoscaling:groupName", "Value": group["AutoScalingGroupName"]}]
    member.update(InstanceId=instance_id, LifecycleState="InService", HealthStatus="Healthy")
    member["AvailabilityZone"] = ec2._instances[instance_id]["Placement"]["AvailabilityZone"]
    group["Instances"].append(member | {"ProtectedFromScaleIn": group["NewInstancesProtectedFromScaleIn"]})
    return None


def activity(group: Record, failure: str | None) -> Record:
    outcome = {"StatusCode": "Failed", "StatusMessage": failure} if failure else {"StatusCode": "Successful"}
    return outcome | {
        "ActivityId": str(uuid.uuid4()),
        "AutoScalingGroupName": group["AutoScalingGroupName"],
        "Description": "Launching a new EC2 instance",
        "Cause": "The desired capacity is above the actual capacity.",
        "StartTime": now_iso(),
        "EndTime": now_iso(),
        "Progress": "100",
    }


def terminate(members: list[Record]) -> None:
    ec2._terminate_instances({f"InstanceId.{index}": [it["InstanceId"]] for index, it in enumerate(members, 1)})


def delete_group(original: GroupHandler, params: Record) -> Reply:
    terminate(group_of(params).get("Instances", []))
    return original(params)


def terminate_member(params: Record) -> Reply:
    for group in autoscaling._asgs.values():
        if members := [it for it in group["Instances"] if it["InstanceId"] == params["InstanceId"]]:
            terminate(members)
            group["DesiredCapacity"] -= params.get("ShouldDecrementDesiredCapacity") == "true"
            return success("TerminateInstanceInAutoScalingGroup", {})
    return refusal(f"Instance Id not found - No managed instance found for instance ID: {params['InstanceId']}")


def start_instance_refresh(original: GroupHandler, params: Record) -> Reply:
    reply = original(params)
    if reply[0] == 200:
        refresh = group_of(params)["InstanceRefreshes"][0]
        refresh.update(Status="InProgress", StatusReason="", PercentageComplete=0, Due=time.time() + REFRESH_SECONDS)
    return reply


def finish_refresh(group: Record) -> None:
    for refresh in group.get("InstanceRefreshes", []):
        if refresh["Status"] == "InProgress" and time.time() >= refresh["Due"]:
            refresh.update(Status="Successful", PercentageComplete=100, EndTime=now_iso())
            terminate(group["Instances"])
            resize(group)


def describe_scaling_activities(params: Record) -> Reply:
    activities = group_of(params).get("Activities", [])
    return success("DescribeScalingActivities", {"Activities": activities[: int(params.get("MaxRecords", 100))]})


def put_warm_pool(params: Record) -> Reply:
    """The pool is shown, and holds no instances."""
    group_of(params)["WarmPoolConfiguration"] = {"MinSize": params.get("MinSize", "0"), "PoolState": "Stopped"}
    return success("PutWarmPool", {})


def group_of(params: Record) -> Record:
    group: Record = autoscaling._asgs.get(params.get("AutoScalingGroupName"), {})
    return group


def success(action: str, result: Record) -> Reply:
    reply: Reply = autoscaling._xml(200, f"{action}Response", autoscaling._member_xml({f"{action}Result": result}))
    return reply


def refusal(message: str) -> Reply:
    reply: Reply = autoscaling._error("ValidationError", escape(message))
    return reply
