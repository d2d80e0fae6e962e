"""Packs built binaries into a directory that deploys without Rust, and into an archive of that directory.

Usage: dist.py SETTLE PROGRAMS OUTPUT. The Terraform provider lies beside SETTLE.
"""

import json
import re
import shutil
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

from runtime_check import architecture_of

ROOT = Path(__file__).parents[2]
FUNCTIONS: list[dict[str, str]] = json.loads((ROOT / "infra/functions.json").read_text())
PROGRAMS = sorted({function["binary"] for function in FUNCTIONS})
COPIED = ["LICENSE", "infra/state-machine.asl.json", "infra/iam-events.yaml", "infra/member.yaml", "infra/openapi.yaml"]


def main(settle: Path, programs: Path, output: Path) -> None:
    commands = [settle, settle.with_name("terraform-provider-settle")]
    architectures = {architecture_of(binary) for binary in [*commands, *(programs / name for name in PROGRAMS)]}
    if len(architectures) > 1:
        sys.exit(f"{settle} and the binaries in {programs} are for several architectures")
    [architecture] = architectures

    package = output / "settle"
    shutil.rmtree(package, ignore_errors=True)
    add_binaries(package, commands, programs)
    add_installation(package, architecture)
    add_docs(package)

    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    archive = output / f"settle-{version}-linux-{architecture}.tar.gz"
    # Most of it is zipped already, so a higher level would gain little.
    with tarfile.open(archive, "w:gz", compresslevel=1) as contents:
        contents.add(package, package.name)
        unpacked = sum(member.size for member in contents.getmembers())
    print(f"{archive}: {archive.stat().st_size / 1e6:.0f} MB, and {unpacked / 1e6:.0f} MB unpacked")


def add_binaries(package: Path, commands: list[Path], programs: Path) -> None:
    (package / "bin").mkdir(parents=True)
    (package / "functions").mkdir()
    for command in commands:
        shutil.copy(command, package / "bin")
    for name in PROGRAMS:
        zip_program(programs / name, package / f"functions/{name}.zip")
        # The sandbox looks for the programs beside `settle`, and takes them zipped.
        (package / f"bin/{name}.zip").symlink_to(f"../functions/{name}.zip")


def zip_program(binary: Path, destination: Path) -> None:
    # With no date in it, an unchanged program gives the same zip, and an upgrade leaves it alone.
    bootstrap = zipfile.ZipInfo("bootstrap")
    bootstrap.external_attr = 0o100755 << 16
    with zipfile.ZipFile(destination, "w") as archive:
        archive.writestr(bootstrap, binary.read_bytes(), zipfile.ZIP_DEFLATED)


def add_installation(package: Path, architecture: str) -> None:
    (package / "template.yaml").write_text(with_zips((ROOT / "infra/template.yaml").read_text(), architecture))
    (package / "samconfig.toml").write_text(without_build((ROOT / "samconfig.toml").read_text()))
    for file in COPIED:
        shutil.copy(ROOT / file, package)
    shutil.copy(ROOT / "shared/access/data/NOTICE", package)


def add_docs(package: Path) -> None:
    # The module keeps its path, by which the examples name it.
    for folder in ("docs", "examples", "infra/terraform"):
        shutil.copytree(ROOT / folder, package / folder, ignore=shutil.ignore_patterns(".terraform*", "*.tfstate*"))
    for page in (package / "docs").glob("*.md"):
        page.write_text(re.sub(r"]\(\.\./infra/(?!terraform)", "](../", page.read_text()))


def with_zips(template: str, architecture: str) -> str:
    """Edits the text, so that its comments stay."""
    template = replace_once(r"( +#.*\n)* +CodeUri: \.\./functions\n", "", template)
    for function in FUNCTIONS:
        template = replace_once(
            rf"(  {function['logicalId']}:\n    Type: .*\n)    Metadata: {{BuildMethod: makefile}}\n(    Properties:\n)",
            rf"\1\2      CodeUri: functions/{function['binary']}.zip\n",
            template,
        )
    return replace_once(
        r"Default: x86_64\n( +)AllowedValues: .*",
        rf"Default: {architecture}\n\1AllowedValues: [{architecture}]",
        template,
    )


def without_build(samconfig: str) -> str:
    return replace_once(r"(?s)\[default\.build\..*?(?=\[default\.deploy\.)", "", samconfig)


def replace_once(pattern: str, replacement: str, text: str) -> str:
    replaced, count = re.subn(pattern, replacement, text)
    if count != 1:
        sys.exit(f"expected one match of {pattern!r} in the template or samconfig.toml, and found {count}")
    return replaced


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
