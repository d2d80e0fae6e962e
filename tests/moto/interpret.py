"""Runs one execution of a sandbox's state machine on moto's interpreter, which is stricter than the emulator's.

Usage: interpret.py STATE_MACHINE_ARN INPUT, with the sandbox's environment. The Tasks invoke the sandbox's functions.
Prints {status, error, cause, states, taskErrors} as JSON once the execution has ended.
"""

import json
import os
import sys
import time
from typing import Any

import boto3
import jsonata
from botocore.config import Config
from moto.stepfunctions.parser.asl.component.state.exec.state_task import lambda_eval_utils
from moto.stepfunctions.parser.asl.jsonata import jsonata as moto_jsonata
from moto.stepfunctions.parser.models import StepFunctionsParserBackend

POLL_SECONDS = 0.1


def main() -> None:
    arn, execution_input = sys.argv[1:]
    endpoint = os.environ["AWS_ENDPOINT_URL"]
    deployed = boto3.client("stepfunctions", endpoint_url=endpoint).describe_state_machine(stateMachineArn=arn)
    # Retrying is the interpreter's job.
    functions = boto3.client("lambda", endpoint_url=endpoint, config=Config(retries={"total_max_attempts": 1}))
    lambda_eval_utils.boto_client_for = lambda **_: functions
    # moto ships without a JSONata engine.
    moto_jsonata._eval_jsonata = lambda expression: jsonata.Jsonata(expression).evaluate(None)

    region, account = arn.split(":")[3:5]
    backend = StepFunctionsParserBackend(region, account)
    machine = backend.create_state_machine(deployed["name"], deployed["definition"], deployed["roleArn"])
    execution = backend.start_execution(machine.arn, "second-opinion", execution_input)
    while execution.exec_status == "RUNNING":
        time.sleep(POLL_SECONDS)
    json.dump(summary(execution), sys.stdout)


def summary(execution: Any) -> dict[str, Any]:
    events = execution.exec_worker.env.event_manager.get_event_history()

    def gather(details: str, field: str) -> list[str]:
        return sorted({event[details][field] for event in events if details in event})

    return {
        "status": execution.exec_status,
        "error": execution.error,
        "cause": execution.cause,
        "states": gather("stateEnteredEventDetails", "name"),
        "taskErrors": gather("taskFailedEventDetails", "error"),
    }


if __name__ == "__main__":
    main()
