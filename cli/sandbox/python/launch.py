"""Runs MiniStack until standard input closes, which it does when the sandbox's daemon ends in any way."""

import os
import signal
import socketserver
import sys
import threading
from collections.abc import Callable
from typing import Any

import gaps
import groups
import launch_templates
import services
from ministack import app
from ministack.core.lambda_runtime import Worker
from ministack.services import lambda_svc

# As many as one wave of a run holds.
PROCESSES_PER_FUNCTION = 20
# Calls that a rule of the proxy holds must not block a function for good.
LONGEST_QUEUE_SECONDS = 20
slots_by_function: dict[str, threading.Semaphore] = {}


def main() -> None:
    threading.Thread(target=end_with_daemon, daemon=True).start()
    # Nagle's algorithm, and a wait for log lines that may never come, each add some 45 ms to an invocation.
    socketserver.StreamRequestHandler.disable_nagle_algorithm = True
    Worker._drain_stderr_bounded.__defaults__ = (0.003, 0.002, 0.25)
    # Every thread that waits for the interpreter wakes at this interval, and a busy emulator has hundreds.
    sys.setswitchinterval(0.02)
    gaps.wrap(vars(lambda_svc), "_execute_function_provided_warm", limit_processes)
    for module in (gaps, launch_templates, groups, services):
        module.fill()
    app.main()


def limit_processes(invoke: Callable[..., gaps.Record], function: gaps.Record, *rest: Any) -> gaps.Record:
    """Each process costs the emulator four threads, and a burst that starts hundreds brings it to a halt."""
    name = (function.get("config") or function)["FunctionName"]
    slots = slots_by_function.setdefault(name, threading.Semaphore(PROCESSES_PER_FUNCTION))
    has_slot = slots.acquire(timeout=LONGEST_QUEUE_SECONDS)
    try:
        return invoke(function, *rest)
    finally:
        if has_slot:
            slots.release()


def end_with_daemon() -> None:
    sys.stdin.read()
    # The daemon made this process the leader of a group that holds only it and its functions.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
