"""An installation whose guardrails admit only what bears its name, and the command line pointed at it."""

import functools
import json
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import boto3
from samtranslator.yaml_helper import yaml_parse

Json = dict[str, Any]

PATIENCE_SECONDS = 1800


@dataclass
class Installed:
    name: str
    package: Path
    outputs: dict[str, str]
    key: str

    def run(self, *arguments: str, spec: Json | None = None, exits: int = 0) -> Json:
        command = [str(self.package / "bin/settle"), "--json", "--endpoint", self.endpoint(), *arguments]
        ended = subprocess.run(command, input=json.dumps(spec), capture_output=True, text=True, check=False)
        assert ended.returncode == exits, ended.stdout + ended.stderr
        document: Json = json.loads(ended.stdout)
        return document

    def apply(self, spec: Json) -> Json:
        """Returns the outputs."""
        outputs: Json = self.run("apply", "--yes", "-", spec=spec)["outputs"]
        return outputs

    def destroy(self, deployment: str) -> None:
        self.run("destroy", "--yes", deployment)

    def endpoint(self) -> str:
        # The sandbox's emulator serves every API below its own address.
        emulator = os.environ.get("AWS_ENDPOINT_URL") if "SETTLE_PROXY" in os.environ else None
        return f"{emulator}/_aws/execute-api/{self.outputs['ApiId']}/$default" if emulator else self.outputs["Endpoint"]


def install(package: Path, name: str) -> Installed:
    s3 = boto3.client("s3")
    bucket = create_bucket(f"{name}-artifacts")

    # Many functions share one zip.
    @functools.cache
    def upload(file: str) -> str:
        s3.upload_file(str(package / file), bucket, file)
        return f"s3://{bucket}/{file}"

    template = yaml_parse((package / "template.yaml").read_text())
    for resource in template["Resources"].values():
        for key in {"CodeUri", "DefinitionUri"} & set(resource["Properties"]):
            resource["Properties"][key] = upload(resource["Properties"][key])
    s3.put_object(Bucket=bucket, Key="template.json", Body=json.dumps(template))
    # A key has no name for a pattern to match, so it is made first and listed by its ARN.
    key_arn = boto3.client("kms").create_key(Description=name)["KeyMetadata"]["Arn"]
    lists = guardrails(name) | {"ManagedKeys": key_arn}
    parameters = [{"ParameterKey": key, "ParameterValue": value} for key, value in lists.items()]
    outputs = create_stack(
        name,
        TemplateURL=f"{s3.meta.endpoint_url}/{bucket}/template.json",
        Parameters=parameters,
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    return Installed(name, package, outputs, key_arn)


def guardrails(name: str) -> dict[str, str]:
    _, partition, _, _, account, _ = boto3.client("sts").get_caller_identity()["Arn"].split(":", 5)
    iam = f"arn:{partition}:iam::{account}"
    return {
        "AttachableTargets": f"{iam}:role/{name}-existing-*",
        "AttachablePolicies": f"{iam}:policy/settle/{name}/*",
        "PassableRoles": f"{iam}:role/{name}-existing-*",
        "Adoptable": f"{iam}:role/{name}-existing-*",
        "ManagedFunctions": f"arn:{partition}:lambda:*:{account}:function:{name}-existing-*",
        "ManagedBuckets": f"arn:{partition}:s3:::{name}-existing-*",
        "ManagedQueues": f"arn:{partition}:sqs:*:{account}:{name}-existing-*",
        "ManagedTopics": f"arn:{partition}:sns:*:{account}:{name}-existing-*",
        "ManagedServices": f"arn:{partition}:ecs:*:{account}:service/{name}-existing-*",
        "ManagedGroups": (
            f"arn:{partition}:autoscaling:*:{account}:autoScalingGroup:*:autoScalingGroupName/{name}-existing-*"
        ),
    }


def create_bucket(name: str) -> str:
    s3 = boto3.client("s3")
    region = s3.meta.region_name
    place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
    s3.create_bucket(Bucket=name, **place)
    return name


def create_stack(name: str, **arguments: Any) -> dict[str, str]:
    """Returns its outputs. A failed stack is not rolled back, so that its events tell why."""
    cloudformation = boto3.client("cloudformation")
    cloudformation.create_stack(StackName=name, DisableRollback=True, **arguments)

    def describe() -> Any:
        return cloudformation.describe_stacks(StackName=name)["Stacks"][0]

    wait_until(f"{name} is created", lambda: not describe()["StackStatus"].endswith("IN_PROGRESS"))
    events = cloudformation.describe_stack_events(StackName=name)["StackEvents"]
    failures = [event.get("ResourceStatusReason") for event in events if event["ResourceStatus"].endswith("FAILED")]
    assert describe()["StackStatus"] == "CREATE_COMPLETE", failures
    return {output["OutputKey"]: output["OutputValue"] for output in describe().get("Outputs", [])}


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(2)
