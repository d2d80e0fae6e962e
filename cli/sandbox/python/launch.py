"""Runs MiniStack until standard input closes, which it does when the sandbox's daemon ends in any way."""

import os
import signal
import socketserver
import sys
import threading

import gaps
from ministack import app
from ministack.core.lambda_runtime import Worker


def main() -> None:
    threading.Thread(target=end_with_daemon, daemon=True).start()
    # Nagle's algorithm, and a wait for log lines that may never come, each add some 45 ms to an invocation.
    socketserver.StreamRequestHandler.disable_nagle_algorithm = True
    Worker._drain_stderr_bounded.__defaults__ = (0.003, 0.002, 0.25)
    gaps.fill()
    app.main()


def end_with_daemon() -> None:
    sys.stdin.read()
    # The daemon made this process the leader of a group that holds only it and its functions.
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main()
