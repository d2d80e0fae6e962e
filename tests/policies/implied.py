"""What AWS asks IAM when it gets a call: the call's own action on each resource, and those that it implies."""

from collections.abc import Iterator

from evaluator import Context, Request
from installation import ACCOUNT, IAM, PATH, REGION, STACK, Json, arn

# The parameter that names it, its kind in an ARN, and the action that reads it.
ENTITIES = [
    ("InstanceProfileName", "instance-profile", "GetInstanceProfile"),
    ("RoleName", "role", "GetRole"),
    ("UserName", "user", "GetUser"),
    ("GroupName", "group", "GetGroup"),
]
CREATED = {"CreateRole": "role", "CreatePolicy": "policy", "CreateInstanceProfile": "instance-profile"}
TRANSACTED = {"Put": "PutItem", "Delete": "DeleteItem", "Update": "UpdateItem", "ConditionCheck": "ConditionCheckItem"}
EC2, LAMBDA, ECS_TASKS = "ec2.amazonaws.com", "lambda.amazonaws.com", "ecs-tasks.amazonaws.com"


class Call:
    """A line of the fault proxy's log."""

    def __init__(self, logged: Json) -> None:
        self.function: str = logged["caller"].removeprefix("settle-fn-")
        self.service: str = logged["service"]
        self.action: str = logged["action"]
        self.parameters: Json = logged["parameters"]
        self.is_write: bool = logged["write"]
        self.region: str = logged.get("region", REGION)
        self.is_in_member: bool = "-in-" in logged.get("role", "")
        self.subjects: Json = logged.get("subjects", {})

    def asks(self, resource: str, context: Context | None = None, action: str = "") -> Request:
        return Request(
            self.function,
            action or f"{self.service}:{self.action}",
            resource,
            (context or {}) | {"aws:RequestedRegion": self.region},
        )

    def values(self, prefix: str, suffix: str = "") -> list[str]:
        return [value for key, value in self.parameters.items() if key.startswith(prefix) and key.endswith(suffix)]

    def tags(self, prefix: str) -> Context:
        keys = [key.removesuffix(".Key") for key in self.parameters if key.startswith(prefix) and key.endswith(".Key")]
        tags = {self.parameters[f"{key}.Key"]: self.parameters.get(f"{key}.Value", "") for key in keys}
        context: Context = {f"aws:RequestTag/{key}": value for key, value in tags.items()}
        return context | {"aws:TagKeys": sorted(tags)} if tags else {}

    def passes(self, role: str | None, service: str) -> Iterator[Request]:
        if role:
            yield self.asks(role, {"iam:PassedToService": service}, "iam:PassRole")


def requests_of(call: Call) -> Iterator[Request]:
    services = {
        "iam": iam,
        "ec2": ec2,
        "lambda": function,
        "s3": s3,
        "sqs": queue,
        "sns": topic,
        "kms": key,
        "ecs": ecs,
        "autoscaling": group,
        "dynamodb": table,
        "states": machine,
        "events": bus,
        "monitoring": alarms,
        "logs": log_group,
        "sts": counterpart,
    }
    return services[call.service](call)


def iam(call: Call) -> Iterator[Request]:
    named = [(kind, call.parameters[key], read) for key, kind, read in ENTITIES if key in call.parameters]
    if call.action in CREATED:
        yield from create_entity(call)
    elif not named:
        yield call.asks(call.parameters.get("PolicyArn", "*"), call.tags("Tags."))
    elif call.parameters.get("PolicyName") == "settings" and named[0][1].startswith(f"{STACK}-"):
        # The stack that gives the right to read these has made the role.
        yield call.asks(f"{IAM}:role/settle-system/{STACK}/{REGION}/{named[0][1]}")
    elif not call.is_write:
        # Any read may meet a missing name, which IAM judges as if its path were "/".
        yield call.asks(f"{IAM}:{named[0][0]}/{named[0][1]}")
    else:
        yield from change_entity(call, named)


def create_entity(call: Call) -> Iterator[Request]:
    noun = call.action.removeprefix("Create")
    resource = f"{IAM}:{CREATED[call.action]}{call.parameters.get('Path', '/')}{call.parameters[f'{noun}Name']}"
    tags = call.tags("Tags.")
    yield call.asks(resource, tags | present({"iam:PermissionsBoundary": call.parameters.get("PermissionsBoundary")}))
    if tags:
        yield call.asks(resource, tags, f"iam:Tag{noun}")


def change_entity(call: Call, named: list[tuple[str, str, str]]) -> Iterator[Request]:
    """A write to a missing name is denied whatever the policy. The function then reads, to learn that it is missing."""
    is_profile, is_adding = named[0][0] == "instance-profile", call.action == "AddRoleToInstanceProfile"
    for kind, name, read in named if is_adding else named[:1]:
        yield call.asks(f"{IAM}:{kind}/{name}", action=f"iam:{read}")
    if resource := call.subjects["profile" if is_profile else "principal"]:
        boundary = None if is_profile else call.parameters.get("PermissionsBoundary", call.subjects["boundary"])
        keys = present({"iam:PermissionsBoundary": boundary, "iam:PolicyARN": call.parameters.get("PolicyArn")})
        yield call.asks(resource, keys | call.tags("Tags."))
    if is_adding:
        yield from call.passes(call.subjects["principal"], EC2)


def ec2(call: Call) -> Iterator[Request]:
    if call.action == "RunInstances" and call.parameters.get("DryRun"):
        yield from launch(call)
        return
    if not call.is_write:
        yield call.asks("*")
        yield from resolve_images(call)
        return
    if call.action == "RunInstances":
        yield from launch(call)
    if template := call.parameters.get("LaunchTemplateId"):
        yield call.asks(arn("ec2", f"launch-template/{template}"))
        return
    for instance, tags in call.subjects["instances"].items():
        own: Context = {f"aws:ResourceTag/{key}": value for key, value in tags.items()}
        yield call.asks(arn("ec2", f"instance/{instance}"), own | call.tags("Tag."))
    for volume in call.values("ResourceId."):
        if volume.startswith("vol-"):
            # The log has no volume's tags. A launch gives it those of its instance.
            launched: Context = {"aws:ResourceTag/settle:installation": STACK}
            yield call.asks(arn("ec2", f"volume/{volume}"), launched | call.tags("Tag."))
    for group in call.values("GroupId."):
        yield call.asks(arn("ec2", f"security-group/{group}"))
    yield from call.passes(call.subjects["profileRole"], EC2)


def launch(call: Call) -> Iterator[Request]:
    kinds = {key.removesuffix("ResourceType"): kind for key, kind in call.parameters.items() if "ResourceType" in key}
    tags = {kind: call.tags(prefix) for prefix, kind in kinds.items()}
    for kind in ("instance", "volume", "network-interface"):
        yield call.asks(arn("ec2", f"{kind}/new"), tags.get(kind))
    for kind, context in tags.items():
        yield call.asks(arn("ec2", f"{kind}/new"), context | {"ec2:CreateAction": "RunInstances"}, "ec2:CreateTags")
    # An image or a launch template can bring any of these, whether or not the call names one.
    for kind in ("subnet", "security-group", "key-pair", "launch-template"):
        yield call.asks(arn("ec2", f"{kind}/any"))
    for kind in ("image", "snapshot"):
        yield call.asks(f"arn:aws:ec2:{REGION}::{kind}/any")
    yield from resolve_images(call)


def resolve_images(call: Call) -> Iterator[Request]:
    for image in call.values("ImageId"):
        if image.startswith("resolve:ssm:"):
            name = image.split(":")[2].lstrip("/")
            owner = "" if name.startswith("aws/service/") else ACCOUNT
            yield call.asks(f"arn:aws:ssm:{REGION}:{owner}:parameter/{name}", action="ssm:GetParameters")


def function(call: Call) -> Iterator[Request]:
    name = ":".join(filter(None, [call.parameters["FunctionName"], call.parameters.get("Qualifier")]))
    yield call.asks(arn("lambda", f"function:{name}"), action="lambda:InvokeFunction" * (call.action == "Invoke"))
    yield from call.passes(call.parameters.get("Role"), LAMBDA)


def s3(call: Call) -> Iterator[Request]:
    yield call.asks(f"arn:aws:s3:::{call.parameters['Bucket']}")


def queue(call: Call) -> Iterator[Request]:
    yield call.asks(arn("sqs", call.parameters.get("QueueName") or call.parameters["QueueUrl"].rpartition("/")[2]))


def topic(call: Call) -> Iterator[Request]:
    yield call.asks(call.parameters["TopicArn"])


def key(call: Call) -> Iterator[Request]:
    operations: Context = {"kms:GrantOperations": call.parameters["Operations"]} if call.action == "CreateGrant" else {}
    yield call.asks(arn("kms", f"key/{call.parameters['KeyId'].rpartition('/')[2]}"), operations)


def ecs(call: Call) -> Iterator[Request]:
    given = call.parameters
    if call.action == "RegisterTaskDefinition":
        revision = arn("ecs", f"task-definition/{given['family']}:*")
        yield call.asks(revision)
        if given.get("tags"):
            yield call.asks(revision, {"ecs:CreateAction": call.action}, "ecs:TagResource")
        for field in ("taskRoleArn", "executionRoleArn"):
            yield from call.passes(given.get(field), ECS_TASKS)
    elif call.action in ("DescribeServices", "UpdateService"):
        for service in given.get("services") or [given["service"]]:
            yield call.asks(arn("ecs", f"service/{given['cluster']}/{service}"))
        if call.action == "UpdateService":
            # The log lacks the revision's roles. The registration has passed the same ones.
            yield from call.passes(f"{IAM}:role{PATH}any", ECS_TASKS)
    else:
        yield call.asks("*")


def group(call: Call) -> Iterator[Request]:
    if not call.is_write:
        yield call.asks("*")
        return
    name = call.parameters["AutoScalingGroupName"]
    yield call.asks(arn("autoscaling", f"autoScalingGroup:0f8fad5b:autoScalingGroupName/{name}"))
    # Auto Scaling checks that the caller could launch from the template, whose profile and tags the log lacks.
    launching = Call(
        {"caller": call.function, "service": "ec2", "action": "RunInstances", "write": True, "parameters": {}}
    )
    launching.parameters["TagSpecification.1.ResourceType"] = "instance"
    yield from launch(launching)
    yield from call.passes(f"{IAM}:role{PATH}any", EC2)


def counterpart(call: Call) -> Iterator[Request]:
    role = call.parameters["RoleArn"]
    yield call.asks(role, {"aws:ResourceAccount": role.split(":")[4]})


def table(call: Call) -> Iterator[Request]:
    if call.action != "TransactWriteItems":
        yield call.asks(arn("dynamodb", f"table/{call.parameters['TableName']}"))
    for item in call.parameters.get("TransactItems", []):
        for kind, write in item.items():
            yield call.asks(arn("dynamodb", f"table/{write['TableName']}"), action=f"dynamodb:{TRANSACTED[kind]}")


def machine(call: Call) -> Iterator[Request]:
    if execution := call.parameters.get("executionArn"):
        yield call.asks(execution)
    else:
        yield call.asks(call.parameters["stateMachineArn"])


def bus(call: Call) -> Iterator[Request]:
    for entry in call.parameters["Entries"]:
        yield call.asks(arn("events", f"event-bus/{entry.get('EventBusName', 'default')}"))


def alarms(call: Call) -> Iterator[Request]:
    yield call.asks("*", action=f"cloudwatch:{call.action}")


def log_group(call: Call) -> Iterator[Request]:
    yield call.asks(arn("logs", f"log-group:{call.parameters['logGroupName']}:log-stream:"))


def present(keys: dict[str, str | None]) -> Context:
    return {key: value for key, value in keys.items() if value}
