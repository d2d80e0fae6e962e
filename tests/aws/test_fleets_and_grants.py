"""An ECS service, an Auto Scaling group, and grants on a queue, a topic and a key."""

import json
from typing import Any

import boto3
from installed import Installed, wait_until
from leftovers import every
from test_scenarios import IMAGE, WORKER, profiles_of


def test_a_service_moves_to_a_new_task_role_and_back(settle: Installed) -> None:
    ecs, name = boto3.client("ecs"), f"{settle.name}-existing-web"
    container = {"name": "app", "image": "public.ecr.aws/docker/library/busybox:stable", "command": ["sleep", "86400"]}
    fargate = {"requiresCompatibilities": ["FARGATE"], "networkMode": "awsvpc", "cpu": "256", "memory": "512"}
    ecs.create_cluster(clusterName=name)
    ecs.register_task_definition(family=name, containerDefinitions=[container], **fargate)
    network = {"awsvpcConfiguration": {"subnets": [default_subnet()], "assignPublicIp": "ENABLED"}}
    placement = {"launchType": "FARGATE", "networkConfiguration": network}
    ecs.create_service(cluster=name, serviceName=name, taskDefinition=name, desiredCount=1, **placement)

    def rollout_state() -> Any:
        return ecs.describe_services(cluster=name, services=[name])["services"][0]["deployments"][0]["rolloutState"]

    def roles_of_tasks() -> list[str | None]:
        tasks = ecs.describe_tasks(cluster=name, tasks=ecs.list_tasks(cluster=name)["taskArns"])["tasks"]
        revisions = (ecs.describe_task_definition(taskDefinition=task["taskDefinitionArn"]) for task in tasks)
        return [revision["taskDefinition"].get("taskRoleArn") for revision in revisions]

    wait_until("the service is steady", lambda: rollout_state() == "COMPLETED")
    outputs = settle.apply(
        {
            "name": "service",
            "options": {"deadline": "20m"},
            "roles": {"task": {"trust": ["ecs-tasks.amazonaws.com"]}},
            "services": {"web": {"cluster": name, "serviceName": name, "taskRole": "task"}},
        }
    )
    assert roles_of_tasks() == [outputs["roles"]["task"]["arn"]]
    settle.destroy("service")
    assert roles_of_tasks() == [None]


def test_a_group_and_its_member_get_a_profile_and_lose_it_again(settle: Installed) -> None:
    name = f"{settle.name}-existing-workers"
    data = {"ImageId": IMAGE, "InstanceType": "t3.micro"}
    boto3.client("ec2").create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)
    boto3.client("autoscaling").create_auto_scaling_group(
        AutoScalingGroupName=name,
        LaunchTemplate={"LaunchTemplateName": name, "Version": "1"},
        VPCZoneIdentifier=default_subnet(),
        MinSize=1,
        MaxSize=1,
    )

    def members() -> list[str]:
        expression = "AutoScalingGroups[].Instances[] | [?LifecycleState=='InService'].InstanceId"
        return every("autoscaling", "describe_auto_scaling_groups", expression, AutoScalingGroupNames=[name])

    wait_until("the group has its member", members)
    first = members()
    outputs = settle.apply(
        {
            "name": "group",
            "roles": {"app": {"trust": ["ec2.amazonaws.com"]}},
            "instanceProfiles": {"app": {"role": "app"}},
            "autoScalingGroups": {"workers": {"groupName": name, "instanceProfile": "app"}},
        }
    )
    wait_until("EC2 shows the profile", lambda: profiles_of(first) == [outputs["instanceProfiles"]["app"]["arn"]])
    settle.destroy("group")
    wait_until("the member has no profile", lambda: profiles_of(first) == [])
    assert members() == first


def test_grants_on_a_queue_a_topic_and_a_key_are_taken_back(settle: Installed) -> None:
    sqs, sns, kms = boto3.client("sqs"), boto3.client("sns"), boto3.client("kms")
    name = f"{settle.name}-existing-host"
    queue, topic = sqs.create_queue(QueueName=name)["QueueUrl"], sns.create_topic(Name=name)["TopicArn"]

    def hosts_that_name(role: str) -> int:
        hosts = [
            sqs.get_queue_attributes(QueueUrl=queue, AttributeNames=["Policy"]).get("Attributes"),
            sns.get_topic_attributes(TopicArn=topic)["Attributes"],
            every("kms", "list_grants", "Grants[].GranteePrincipal", KeyId=settle.key),
        ]
        return sum(role in json.dumps(host) for host in hosts)

    outputs = settle.apply(
        {
            "name": "hosts",
            "roles": {"app": WORKER},
            "queueGrants": {"jobs": {"queue": name, "role": "app", "actions": ["sqs:SendMessage"]}},
            "topicGrants": {"news": {"topic": name, "role": "app", "actions": ["sns:Publish"]}},
            "keyGrants": {"data": {"key": settle.key, "role": "app", "operations": ["Decrypt"]}},
        }
    )
    assert hosts_that_name(outputs["roles"]["app"]["arn"]) == 3
    settle.destroy("hosts")
    wait_until("the statements are gone", lambda: hosts_that_name("Settle") == 0)
    wait_until("the grant is gone", lambda: not kms.list_grants(KeyId=settle.key)["Grants"])


def default_subnet() -> Any:
    in_default_vpc = [{"Name": "default-for-az", "Values": ["true"]}]
    return every("ec2", "describe_subnets", "Subnets[].SubnetId", Filters=in_default_vpc)[0]
