"""Installs the package under a fresh name for one session of tests, and removes every trace of it afterwards."""

import os
import secrets
import signal
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import boto3
import leftovers
import pytest
from installed import Installed, install


@pytest.fixture(scope="session")
def settle() -> Iterator[Installed]:
    account, region = confirmed_account(), boto3.Session().region_name
    # So that being terminated cleans up, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    name = f"settle-test-{secrets.token_hex(3)}"
    print(f"\nInstalling {name} in {account}, {region}. If this is killed, run: python tests/aws/leftovers.py {name}")
    with ExitStack() as cleanup:
        cleanup.callback(leftovers.remove, name)
        yield install(Path(os.environ["SETTLE_PACKAGE"]), name)


def confirmed_account() -> str:
    """Nothing is called until an account is named, and nothing is changed unless the credentials are that account's."""
    confirmed = os.environ.get("SETTLE_TEST_ACCOUNT")
    if not confirmed:
        pytest.exit("these tests create billable resources; confirm where with `make test-aws ACCOUNT=ID`", 2)
    if not boto3.Session().region_name:
        pytest.exit("no region is set; set AWS_DEFAULT_REGION, or one in the profile", 2)
    actual = boto3.client("sts").get_caller_identity()["Account"]
    if actual != confirmed:
        pytest.exit(f"the credentials are for the account {actual}, not {confirmed}; nothing was changed", 2)
    return confirmed
