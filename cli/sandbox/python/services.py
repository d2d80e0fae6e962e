"""The calls of ECS that MiniStack lacks or takes too lightly. `scheduler` carries out the rollouts."""

import json
import time
from collections.abc import Callable
from typing import Any

from gaps import Record, Reply, wrap
from ministack.core.responses import error_response_json, json_response
from ministack.services import ecs
from scheduler import schedule, state_lock, task_definition

JsonHandler = Callable[[Record], Reply]

# The fault proxy adds this field to a call, to say how its rollout goes.
SETTINGS_FIELD = "sandboxRollout"
DEFAULT_SETTINGS: Record = {"taskSeconds": 2, "rolesUnseenSeconds": 0, "failure": None}


def fill() -> None:
    """Patches MiniStack in place. Call it before the emulator starts."""
    # Tasks run nothing, even on a machine that has Docker.
    ecs._get_docker = lambda: None
    ecs._iso = time.time
    ecs._reconcile_service_tasks = ecs._refresh_service_state = lambda *_: None
    handlers = ecs._ACTION_MAP
    wrap(handlers, "RegisterTaskDefinition", register_task_definition)
    wrap(handlers, "CreateService", create_service)
    wrap(handlers, "UpdateService", update_service)
    wrap(handlers, "StopTask", stop_task)
    handlers["ListServiceDeployments"] = list_service_deployments
    handlers["DescribeServiceDeployments"] = describe_service_deployments
    wrap(vars(ecs), "_resolve_td_key", resolve_task_definition)
    wrap(vars(ecs), "_dispatch_action", one_at_a_time)


def one_at_a_time(original: Callable[..., Reply], *call: Any) -> Reply:
    with state_lock:
        return original(*call)


def register_task_definition(original: JsonHandler, request: Record) -> Reply:
    """A revision keeps every field that it was given, and shows none that is empty."""
    reply = original(request)
    if reply[0] != 200:
        return reply
    revision = task_definition(json.loads(reply[2])["taskDefinition"]["taskDefinitionArn"])
    fields = request | revision
    revision.clear()
    revision.update({name: it for name, it in fields.items() if name != "tags" and it not in ("", None)})
    return reply_with({"taskDefinition": revision, "tags": request.get("tags", [])})


def resolve_task_definition(original: Callable[[str], str | None], name: str) -> str | None:
    """A family's name alone stands for its newest active revision."""
    active = [key for key, it in ecs._task_defs.items() if it["family"] == name and it["status"] == "ACTIVE"]
    return active[-1] if active else original(name)


def create_service(original: JsonHandler, request: Record) -> Reply:
    """The first tasks start at once, which keeps the setting up of a test short."""
    return refusal(request) or roll_out(original(request), {"taskSeconds": 0} | request.get(SETTINGS_FIELD, {}))


def update_service(original: JsonHandler, request: Record) -> Reply:
    service = find_service(request)
    if service and service["status"] != "ACTIVE":
        return error("ServiceNotActiveException", "Service was not ACTIVE.")
    if service and "taskDefinition" in request and service["deploymentController"]["type"] != "ECS":
        controller = service["deploymentController"]["type"]
        message = f"Unable to update task definition on services with a {controller} deployment controller."
        return error("InvalidParameterException", message)
    return refusal(request) or roll_out(original(request), request.get(SETTINGS_FIELD, {}))


def refusal(request: Record) -> Reply | None:
    if "taskDefinition" not in request:
        return None
    revision = task_definition(request["taskDefinition"])
    if not revision:
        return error("ClientException", "TaskDefinition not found.")
    return None if revision["status"] == "ACTIVE" else error("ClientException", "TaskDefinition is inactive")


def roll_out(reply: Reply, settings: Record) -> Reply:
    if reply[0] != 200:
        return reply
    service = service_with(json.loads(reply[2])["service"]["serviceArn"])
    # AWS leaves out an empty one, and Terraform's provider crashes on it.
    service["networkConfiguration"] = service["networkConfiguration"] or None
    primary = service["deployments"][0]
    if "_settings" not in primary:
        primary.update(_settings=DEFAULT_SETTINGS | settings, rolloutState="IN_PROGRESS")
        primary["rolloutStateReason"] = f"ECS deployment {primary['id']} in progress."
        service.setdefault("_history", []).append(primary)
    schedule(service)
    return reply_with({"service": ecs._sanitize(service)})


def stop_task(original: JsonHandler, request: Record) -> Reply:
    """A service replaces the task."""
    reply = original(request)
    for service in ecs._services.values():
        if "_history" in service:
            schedule(service)
    return reply


def list_service_deployments(request: Record) -> Reply:
    service = find_service(request) or {}
    return reply_with({"serviceDeployments": [summary(service, it) for it in reversed(service.get("_history", []))]})


def describe_service_deployments(request: Record) -> Reply:
    every = (summary(service, it) for service in ecs._services.values() for it in service.get("_history", []))
    wanted = request["serviceDeploymentArns"]
    return reply_with({"serviceDeployments": [it for it in every if it["serviceDeploymentArn"] in wanted]})


def summary(service: Record, deployment: Record) -> Record:
    def arn(kind: str) -> str:
        return f"{service['serviceArn'].replace(':service/', f':{kind}/')}/{deployment['id'].rpartition('/')[2]}"

    return {
        "serviceDeploymentArn": arn("service-deployment"),
        "targetServiceRevisionArn": arn("service-revision"),
        "serviceArn": service["serviceArn"],
        "clusterArn": service["clusterArn"],
        "createdAt": deployment["createdAt"],
        "status": deployment.get("_outcome", "IN_PROGRESS"),
        "statusReason": deployment["rolloutStateReason"],
    }


def find_service(request: Record) -> Record | None:
    cluster, name = (request.get(field, "default").rpartition("/")[2] for field in ("cluster", "service"))
    service: Record | None = ecs._services.get(f"{cluster}/{name}")
    return service


def service_with(arn: str) -> Record:
    service: Record = ecs._services[arn.partition("/")[2]]
    return service


def reply_with(body: Record) -> Reply:
    reply: Reply = json_response(body)
    return reply


def error(code: str, message: str) -> Reply:
    reply: Reply = error_response_json(code, message, 400)
    return reply
