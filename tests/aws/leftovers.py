"""Removes a test installation and all that it or the tests made, without relying on settle.

Usage: leftovers.py settle-test-XXXXXX
"""

import contextlib
import re
import sys
from collections.abc import Callable
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from installed import wait_until


def remove(name: str) -> None:
    """Goes on past a failure, and raises them all at the end."""
    if not re.fullmatch(r"settle-test-[0-9a-f]{6}", name):
        sys.exit(f"{name!r} is not the name of a test installation")
    steps: list[Callable[[str], None]] = [stacks, services, groups, instances, functions, profiles, roles, policies]
    steps += [tables, buckets, queues_and_topics, keys]
    failures = []
    for step in steps:
        try:
            step(name)
        except (BotoCoreError, ClientError, RuntimeError, TimeoutError) as failure:
            failures.append(failure)
    if failures:
        raise ExceptionGroup(f"some of {name} is left; run `python tests/aws/leftovers.py {name}`", failures)


def every(service: str, operation: str, expression: str, **arguments: Any) -> list[Any]:
    return list(boto3.client(service).get_paginator(operation).paginate(**arguments).search(expression))


def stacks(name: str) -> None:
    """A stack with a custom resource goes first, while the installation can still answer it."""
    failed = [stack for stack in (f"{name}-consumer", name) if not delete_stack(stack)]
    if failed:
        raise RuntimeError(f"CloudFormation could not delete {failed}")


def delete_stack(name: str) -> bool:
    def statuses() -> set[str]:
        found = every("cloudformation", "list_stacks", f"StackSummaries[?StackName=='{name}'].StackStatus")
        return set(found) - {"DELETE_COMPLETE"}

    if statuses():
        boto3.client("cloudformation").delete_stack(StackName=name)
        wait_until(f"{name} is deleted", lambda: statuses() <= {"DELETE_FAILED"})
    return not statuses()


def live_instances(name: str) -> list[str]:
    tagged = [{"Name": "tag:settle:installation", "Values": [name]}]
    expression = "Reservations[].Instances[] | [?State.Name!='terminated'].InstanceId"
    return every("ec2", "describe_instances", expression, Filters=tagged)


def instances(name: str) -> None:
    if ids := live_instances(name):
        boto3.client("ec2").terminate_instances(InstanceIds=ids)


def services(name: str) -> None:
    ecs = boto3.client("ecs")
    for family in every("ecs", "list_task_definition_families", "families[]", familyPrefix=f"{name}-existing-"):
        for revision in every("ecs", "list_task_definitions", "taskDefinitionArns[]", familyPrefix=family):
            ecs.deregister_task_definition(taskDefinition=revision)
    for cluster in every("ecs", "list_clusters", "clusterArns[]"):
        if f"/{name}-existing-" in cluster:
            for service in every("ecs", "list_services", "serviceArns[]", cluster=cluster):
                ecs.delete_service(cluster=cluster, service=service, force=True)
                ecs.get_waiter("services_inactive").wait(cluster=cluster, services=[service])
            ecs.delete_cluster(cluster=cluster)


def groups(name: str) -> None:
    def named(service: str, operation: str, expression: str) -> list[str]:
        return [it for it in every(service, operation, expression) if it.startswith(f"{name}-existing-")]

    def remaining() -> list[str]:
        return named("autoscaling", "describe_auto_scaling_groups", "AutoScalingGroups[].AutoScalingGroupName")

    for group in remaining():
        boto3.client("autoscaling").delete_auto_scaling_group(AutoScalingGroupName=group, ForceDelete=True)
    wait_until("the groups are deleted", lambda: not remaining())
    for template in named("ec2", "describe_launch_templates", "LaunchTemplates[].LaunchTemplateName"):
        boto3.client("ec2").delete_launch_template(LaunchTemplateName=template)


def queues_and_topics(name: str) -> None:
    for queue in boto3.client("sqs").list_queues(QueueNamePrefix=f"{name}-existing-").get("QueueUrls", []):
        boto3.client("sqs").delete_queue(QueueUrl=queue)
    for topic in every("sns", "list_topics", "Topics[].TopicArn"):
        if f":{name}-existing-" in topic:
            boto3.client("sns").delete_topic(TopicArn=topic)


def keys(name: str) -> None:
    """KMS deletes a key no sooner than after a week."""
    kms = boto3.client("kms")
    for key_id in every("kms", "list_keys", "Keys[].KeyId"):
        # Somebody else's key may not let even an administrator describe it.
        with contextlib.suppress(ClientError):
            key = kms.describe_key(KeyId=key_id)["KeyMetadata"]
            if key["Description"] == name and key["KeyState"] == "Enabled":
                kms.schedule_key_deletion(KeyId=key_id, PendingWindowInDays=7)


def functions(name: str) -> None:
    existing = f"{name}-existing-"
    for function in every("lambda", "list_functions", "Functions[].FunctionName"):
        if function.startswith(existing):
            boto3.client("lambda").delete_function(FunctionName=function)
    for group in every("logs", "describe_log_groups", "logGroups[]", logGroupNamePrefix=f"/aws/lambda/{existing}"):
        boto3.client("logs").delete_log_group(logGroupName=group["logGroupName"])


def in_iam(name: str, operation: str, key: str, **arguments: Any) -> list[Any]:
    """What lies below the installation's two paths, and what stood in for existing things."""
    ours = re.compile(rf":[a-z-]+/(settle/{name}/|settle-system/{name}/|{name}-existing-)")
    return [entity for entity in every("iam", operation, f"{key}[]", **arguments) if ours.search(entity["Arn"])]


def profiles(name: str) -> None:
    iam = boto3.client("iam")
    for profile in in_iam(name, "list_instance_profiles", "InstanceProfiles"):
        named = {"InstanceProfileName": profile["InstanceProfileName"]}
        for role in profile["Roles"]:
            iam.remove_role_from_instance_profile(RoleName=role["RoleName"], **named)
        iam.delete_instance_profile(**named)


def roles(name: str) -> None:
    iam = boto3.client("iam")
    for role in (role["RoleName"] for role in in_iam(name, "list_roles", "Roles")):
        for policy in every("iam", "list_attached_role_policies", "AttachedPolicies[].PolicyArn", RoleName=role):
            iam.detach_role_policy(RoleName=role, PolicyArn=policy)
        for policy in every("iam", "list_role_policies", "PolicyNames[]", RoleName=role):
            iam.delete_role_policy(RoleName=role, PolicyName=policy)
        iam.delete_role(RoleName=role)


def policies(name: str) -> None:
    """The retained boundary among them."""
    iam = boto3.client("iam")
    for arn in (policy["Arn"] for policy in in_iam(name, "list_policies", "Policies", Scope="Local")):
        for version in every("iam", "list_policy_versions", "Versions[?!IsDefaultVersion].VersionId", PolicyArn=arn):
            iam.delete_policy_version(PolicyArn=arn, VersionId=version)
        iam.delete_policy(PolicyArn=arn)


def tables(name: str) -> None:
    for table in every("dynamodb", "list_tables", "TableNames[]"):
        if table.startswith(f"{name}-Table-"):
            boto3.client("dynamodb").delete_table(TableName=table)


def buckets(name: str) -> None:
    for bucket in boto3.resource("s3").buckets.all():
        if bucket.name.startswith(f"{name}-"):
            bucket.objects.all().delete()
            bucket.delete()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    remove(sys.argv[1])
