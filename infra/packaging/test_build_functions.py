"""Which functions share a link, seen through a stand-in for Cargo whose binaries are copies of their sources."""

import os
import subprocess
from pathlib import Path

from dist import ROOT

CARGO = """\
mkdir -p "$CARGO_TARGET_DIR/release"
for argument; do
  case $argument in settle-fn-*) cp "functions/src/bin/${argument#settle-fn-}.rs" "$CARGO_TARGET_DIR/release/$argument"
  esac
done
"""


def test_each_function_gets_a_binary_of_its_own_source_and_each_source_is_linked_once(tmp_path: Path) -> None:
    (tmp_path / "cargo").write_text(CARGO)
    environment = os.environ | {"CARGO_BUILD": f"sh {tmp_path}/cargo", "CARGO_TARGET_DIR": f"{tmp_path}/a target"}
    environment.pop("CARGO_BUILD_TARGET", None)

    printed = subprocess.check_output([ROOT / "infra/packaging/build-functions.sh"], env=environment, text=True)

    built = list(Path(printed.strip()).iterdir())
    sources = {f"settle-fn-{source.stem}": source.read_text() for source in ROOT.glob("functions/src/bin/*.rs")}
    assert {binary.name: binary.read_text() for binary in built} == sources
    assert len({binary.stat().st_ino for binary in built}) == len(set(sources.values())) < len(sources)
