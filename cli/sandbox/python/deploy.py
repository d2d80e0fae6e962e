"""Deploys the template to the emulator, and the member's template to each member account.

Reads {stack, template, definition, functions, parameters, memberTemplate, members} as JSON on standard input, and prints
the installation's outputs.
"""

import io
import json
import os
import shlex
import sys
import time
import zipfile
from typing import Any

import boto3
from botocore.exceptions import ClientError
from samtranslator.yaml_helper import yaml_parse

BUCKET = "settle-sandbox-artifacts"
POLL_SECONDS = 0.1
DEADLINE_SECONDS = 300


def main() -> None:
    job = json.load(sys.stdin)
    s3 = boto3.client("s3")
    s3.create_bucket(Bucket=BUCKET)

    def upload(key: str, body: str | bytes) -> str:
        s3.put_object(Bucket=BUCKET, Key=key, Body=body)
        return f"s3://{BUCKET}/{key}"

    template = yaml_parse(job["template"])
    resources = template["Resources"]
    # The emulator has no such resource, and lets anybody put events on a bus.
    del resources["MemberEventsPolicy"]
    for logical_id, binary in job["functions"].items():
        resources[logical_id].setdefault("Properties", {})["CodeUri"] = upload(
            f"{logical_id}.zip", launcher_zip(binary)
        )
    resources["StateMachine"]["Properties"]["DefinitionUri"] = upload("definition.json", job["definition"])
    outputs = template["Outputs"]
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    outputs["Endpoint"]["Value"] = {
        "Fn::Join": ["/", [f"{endpoint}/_aws/execute-api", outputs["ApiId"]["Value"], "$default"]]
    }
    stack = deploy(boto3.Session(), BUCKET, job["stack"], template, job["parameters"])
    for account, parameters in job["members"].items():
        # The emulator takes an access key of 12 digits for the account.
        session = boto3.Session(aws_access_key_id=account, aws_secret_access_key=account)
        bucket = f"{BUCKET}-{account}"
        session.client("s3").create_bucket(Bucket=bucket)
        deploy(session, bucket, f"{job['stack']}-member", yaml_parse(job["memberTemplate"]), parameters)
    json.dump({output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}, sys.stdout)


def deploy(session: Any, bucket: str, name: str, template: Any, parameters: dict[str, str]) -> Any:
    if unknown := sorted(set(parameters) - set(template["Parameters"])):
        sys.exit(f"the template has no parameter {unknown[0]!r}; it has {', '.join(template['Parameters'])}")
    session.client("s3").put_object(Bucket=bucket, Key="template.json", Body=json.dumps(template, default=str))
    cloudformation = session.client("cloudformation")
    cloudformation.create_stack(
        StackName=name,
        TemplateURL=f"{os.environ['AWS_ENDPOINT_URL']}/{bucket}/template.json",
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
        Capabilities=["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    return wait_for(cloudformation, name)


def launcher_zip(binary: str) -> bytes:
    """A zip with a script that runs the binary where it lies. Zipping the binaries would cost time and memory."""
    archive = io.BytesIO()
    bootstrap = zipfile.ZipInfo("bootstrap")
    bootstrap.external_attr = 0o100755 << 16
    with zipfile.ZipFile(archive, "w") as contents:
        contents.writestr(bootstrap, f"#!/bin/sh\nexec {shlex.quote(binary)}\n")
    return archive.getvalue()


def wait_for(cloudformation: Any, name: str) -> Any:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while time.monotonic() < deadline:
        [stack] = cloudformation.describe_stacks(StackName=name)["Stacks"]
        if stack["StackStatus"] == "CREATE_COMPLETE":
            return stack
        if not stack["StackStatus"].endswith("IN_PROGRESS"):
            events = cloudformation.describe_stack_events(StackName=name)["StackEvents"]
            failures = [event for event in events if event["ResourceStatus"].endswith("FAILED")]
            causes = [f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}" for event in failures]
            sys.exit("\n".join(causes) or stack.get("StackStatusReason") or stack["StackStatus"])
        time.sleep(POLL_SECONDS)
    sys.exit(f"the stack was not ready after {DEADLINE_SECONDS} s")


if __name__ == "__main__":
    try:
        main()
    except ClientError as error:
        sys.exit(str(error))
