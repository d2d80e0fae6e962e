"""ECS's scheduler: rollouts that take time, tasks that need their roles, and the circuit breaker."""

import contextvars
import json
import re
import threading
import time
import uuid

from gaps import Record
from ministack.services import ecs, iam

TICK_SECONDS = 0.1
MISSING_IMAGE = re.compile("DoesNotExist|NoSuch|Missing", re.IGNORECASE)
state_lock = threading.RLock()


def schedule(service: Record) -> None:
    """Advances the service now, and again in a while for as long as something is under way."""

    def tick() -> None:
        with state_lock:
            service["_has_timer"] = False
            schedule(service)

    if service["status"] == "ACTIVE" and advance(service) and not service.get("_has_timer"):
        service["_has_timer"] = True
        timer = threading.Timer(TICK_SECONDS, contextvars.copy_context().run, [tick])
        timer.daemon = True
        timer.start()


def advance(service: Record) -> bool:
    """One step of the scheduler. Returns whether more will follow."""
    primary = service["deployments"][0]
    if primary["rolloutState"] != "FAILED":
        wanted = [task for task in tasks_of(primary) if task["desiredStatus"] == "RUNNING"]
        for task in wanted[service["desiredCount"] :]:
            tell_to_stop(task, primary)
        for _ in range(service["desiredCount"] - len(wanted)):
            launch(service, primary)
    for deployment in service["_history"]:
        for task in tasks_of(deployment):
            advance_task(service, deployment, task)
        states = [task["lastStatus"] for task in tasks_of(deployment)]
        deployment.update(runningCount=states.count("RUNNING"), pendingCount=states.count("PENDING"))
    if primary["rolloutState"] == "IN_PROGRESS" and primary["runningCount"] >= service["desiredCount"]:
        complete(service, primary)
    elif primary["rolloutState"] == "IN_PROGRESS":
        trip_circuit_breaker(service, primary)
    for count in ("runningCount", "pendingCount"):
        service[count] = sum(deployment[count] for deployment in service["deployments"])
    is_short = (
        service["deployments"][0]["rolloutState"] != "FAILED" and primary["runningCount"] < service["desiredCount"]
    )
    tasks = (task for deployment in service["_history"] for task in tasks_of(deployment))
    return is_short or any(task["lastStatus"] != "RUNNING" for task in tasks)


def launch(service: Record, deployment: Record) -> None:
    request = {
        "cluster": service["clusterArn"],
        "taskDefinition": deployment["taskDefinition"],
        "group": f"service:{service['serviceName']}",
        "startedBy": deployment["id"],
    }
    task = ecs._tasks[json.loads(ecs._run_task(request)[2])["tasks"][0]["taskArn"]]
    # ECS starts tasks less and less often while they keep failing.
    delay = max(deployment["_settings"]["taskSeconds"], deployment["failedTasks"] // 3)
    task.update(lastStatus="PENDING", startedAt=None, _due=time.time() + delay)
    deployment.setdefault("_tasks", []).append(task)


def advance_task(service: Record, deployment: Record, task: Record) -> None:
    if task["lastStatus"] == "RUNNING" or time.time() < task["_due"]:
        return
    if task["desiredStatus"] == "STOPPED":
        end(task)
    elif failure := start_failure(deployment):
        task.update(desiredStatus="STOPPED", stopCode="TaskFailedToStart", stoppedReason=failure)
        end(task)
        deployment["failedTasks"] += 1
        announce(service, f"failed to launch a task with (error {failure}).")
    else:
        task.update(lastStatus="RUNNING", startedAt=time.time())


def start_failure(deployment: Record) -> str | None:
    revision, settings = task_definition(deployment["taskDefinition"]), deployment["_settings"]
    are_roles_unseen = time.time() < deployment["createdAt"] + settings["rolesUnseenSeconds"]
    for role in filter(None, [revision.get("taskRoleArn"), revision.get("executionRoleArn")]):
        if are_roles_unseen or not can_assume(role):
            return (
                f"ECS was unable to assume the role '{role}' that was provided for this task. Please verify that the "
                "role being passed has the proper trust relationship and permissions and that your IAM user has "
                "permissions to pass this role."
            )
    for image in (container["image"] for container in revision["containerDefinitions"]):
        if MISSING_IMAGE.search(image):
            return f"CannotPullContainerError: failed to resolve ref {image}: {image}: not found"
    failure: str | None = settings["failure"]
    return failure


def can_assume(name_or_arn: str) -> bool:
    role = iam._roles.get(name_or_arn.rpartition("/")[2])
    if not role or name_or_arn not in (role["Arn"], role["RoleName"]):
        return False
    statements = json.loads(role["AssumeRolePolicyDocument"])["Statement"]
    statements = statements if isinstance(statements, list) else [statements]
    effects = {it["Effect"] for it in statements if "ecs-tasks.amazonaws.com" in json.dumps(it.get("Principal"))}
    return effects == {"Allow"}


def complete(service: Record, primary: Record) -> None:
    """As on AWS, the rollout is reported complete while the old tasks are still shutting down."""
    for deployment in service["deployments"][1:]:
        for task in tasks_of(deployment):
            tell_to_stop(task, primary)
        deployment.setdefault("_outcome", "STOPPED")
    service["deployments"] = [primary]
    primary.update(rolloutState="COMPLETED", rolloutStateReason=f"ECS deployment {primary['id']} completed.")
    primary.update(updatedAt=time.time(), _outcome="SUCCESSFUL")
    announce(service, "has reached a steady state.")


def trip_circuit_breaker(service: Record, primary: Record) -> None:
    breaker = service["deploymentConfiguration"].get("deploymentCircuitBreaker", {})
    if not breaker.get("enable") or primary["failedTasks"] < max(3, (service["desiredCount"] + 1) // 2):
        return
    primary.update(rolloutState="FAILED", rolloutStateReason="ECS deployment circuit breaker: tasks failed to start.")
    primary.update(updatedAt=time.time(), _outcome="STOPPED")
    for task in tasks_of(primary):
        tell_to_stop(task, primary)
    announce(service, f"(deployment {primary['id']}) deployment failed: tasks failed to start.")
    good = next((it for it in service["deployments"] if it["rolloutState"] == "COMPLETED"), None)
    if good and breaker.get("rollback"):
        primary.update(status="ACTIVE", _outcome="ROLLBACK_SUCCESSFUL")
        good.update(status="PRIMARY", rolloutState="IN_PROGRESS")
        good["rolloutStateReason"] = f"ECS deployment circuit breaker: rolling back to deploymentId {good['id']}."
        service["deployments"].sort(key=lambda deployment: deployment is not good)
        service["taskDefinition"] = good["taskDefinition"]
        announce(service, f"rolling back to deployment {good['id']}.")


def tell_to_stop(task: Record, cause: Record) -> None:
    if task["desiredStatus"] == "RUNNING":
        seconds = cause["_settings"]["taskSeconds"] if task["lastStatus"] == "RUNNING" else 0
        task.update(desiredStatus="STOPPED", lastStatus="STOPPING", stoppingAt=time.time(), _due=time.time() + seconds)
        task["stopCode"] = "ServiceSchedulerInitiated"
        task["stoppedReason"] = f"Scaling activity initiated by (deployment {cause['id']})"


def end(task: Record) -> None:
    task.update(lastStatus="STOPPED", stoppedAt=time.time())
    for container in task["containers"]:
        container["lastStatus"] = "STOPPED"


def announce(service: Record, text: str) -> None:
    event = {"id": str(uuid.uuid4()), "createdAt": time.time(), "message": f"(service {service['serviceName']}) {text}"}
    service["events"] = [event, *service["events"][:99]]


def tasks_of(deployment: Record) -> list[Record]:
    return [task for task in deployment.get("_tasks", []) if task["lastStatus"] != "STOPPED"]


def task_definition(name: str) -> Record:
    revision: Record = ecs._task_defs.get(ecs._resolve_td_key(name), {})
    return revision
