"""The Makefile that `sam build` runs, with a stand-in for Cargo whose binaries hold only a header and their own names."""

import os
import subprocess
from pathlib import Path

import pytest
from dist import FUNCTIONS, ROOT
from runtime_check import architecture_of

CARGO = """\
directory="$CARGO_TARGET_DIR/$CARGO_BUILD_TARGET/release"
mkdir -p "$directory"
for source in functions/src/bin/*.rs; do
  binary=settle-fn-$(basename "$source" .rs)
  { cat "$HEADER"; printf %s "$binary"; } >"$directory/$binary"
done
"""


def build(logical_id: str, directory: Path, header: bytes, target: str = "") -> subprocess.CompletedProcess[str]:
    """Leaves `bootstrap` in the directory. `header` is how each binary starts."""
    (directory / "cargo").write_text(CARGO)
    (directory / "header").write_bytes(header)
    environment = os.environ | {
        "ARTIFACTS_DIR": str(directory),
        "CARGO_BUILD": f"sh {directory}/cargo",
        "CARGO_BUILD_TARGET": target,
        "CARGO_TARGET_DIR": f"{directory}/a target",
        "HEADER": f"{directory}/header",
    }
    if not target:
        del environment["CARGO_BUILD_TARGET"]
    command = ["make", f"build-{logical_id}"]
    return subprocess.run(command, cwd=ROOT / "functions", env=environment, capture_output=True, text=True, check=False)


def elf(*versions: str, machine: int = 0x3E) -> bytes:
    needs = b"".join(f"\0GLIBC_{version}\0".encode() for version in versions)
    return b"\x7fELF".ljust(18, b"\0") + machine.to_bytes(2, "little") + needs


def test_each_function_gets_its_program(tmp_path: Path) -> None:
    for function in FUNCTIONS:
        build(function["logicalId"], tmp_path, elf("2.34")).check_returncode()
        assert (tmp_path / "bootstrap").read_bytes() == elf("2.34") + function["binary"].encode()


@pytest.mark.parametrize("header", [elf(), elf("2.2.5", "2.4", "2.34", "2.9"), elf("2.17", machine=0xB7)])
def test_both_ways_of_building_take_what_lambda_can_run(tmp_path: Path, header: bytes) -> None:
    build("PlanFunction", tmp_path, header).check_returncode()
    assert architecture_of(tmp_path / "bootstrap") == ("arm64" if header[18] == 0xB7 else "x86_64")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (elf("2.4", "2.38", "2.34"), "needs GLIBC_2.38, and Lambda has 2.34"),
        (elf("2.35"), "needs GLIBC_2.35"),
        (elf("3.0"), "needs GLIBC_3.0"),
        (elf("2.34", "ABI_DT_RELR"), "needs GLIBC_ABI_DT_RELR"),
        (elf("2.34", machine=0xF3), "is not for Linux on x86-64 or arm64"),
        (b"Mach-O", "is not for Linux on x86-64 or arm64"),
    ],
)
def test_both_ways_of_building_refuse_what_lambda_cannot_run(tmp_path: Path, header: bytes, cause: str) -> None:
    outcome = build("PlanFunction", tmp_path, header, target="some-target")
    assert outcome.returncode != 0
    assert f"settle-fn-control {cause}" in outcome.stderr
    assert not (tmp_path / "bootstrap").exists()
    with pytest.raises(SystemExit, match=f"settle-fn-control {cause}"):
        architecture_of(tmp_path / "a target/some-target/release/settle-fn-control")
