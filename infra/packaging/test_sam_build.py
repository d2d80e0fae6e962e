"""The Makefile that `sam build` runs, with a stand-in for Cargo whose binaries hold only their own names."""

import os
import subprocess
from pathlib import Path

from dist import FUNCTIONS, ROOT

CARGO = """\
directory="$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET/release"
mkdir -p "$directory"
for source in functions/src/bin/*.rs; do
  binary=settle-fn-$(basename "$source" .rs)
  echo "$MAGIC $binary" >"$directory/$binary"
done
"""


def build(logical_id: str, directory: Path, magic: str, target: str = "") -> subprocess.CompletedProcess[str]:
    """Leaves `bootstrap` in the directory. `magic` is how each binary starts."""
    (directory / "cargo").write_text(CARGO)
    environment = os.environ | {
        "ARTIFACTS_DIR": str(directory),
        "CARGO_BUILD": f"sh {directory}/cargo",
        "CARGO_BUILD_TARGET": target,
        "CARGO_TARGET_DIR": f"{directory}/a target",
        "MAGIC": magic,
    }
    if not target:
        del environment["CARGO_BUILD_TARGET"]
    command = ["make", f"build-{logical_id}"]
    return subprocess.run(command, cwd=ROOT / "functions", env=environment, capture_output=True, text=True, check=False)


def test_each_function_gets_its_program(tmp_path: Path) -> None:
    for function in FUNCTIONS:
        build(function["logicalId"], tmp_path, "\x7fELF").check_returncode()
        assert (tmp_path / "bootstrap").read_text() == f"\x7fELF {function['binary']}\n"


def test_a_binary_for_another_system_is_refused(tmp_path: Path) -> None:
    outcome = build("PlanFunction", tmp_path, "Mach-O", target="aarch64-apple-darwin")
    assert outcome.returncode != 0
    assert "settle-fn-control is not a Linux binary" in outcome.stderr
