"""Packs built binaries into a directory that deploys without Rust, and into an archive of that directory.

Usage: dist.py SETTLE FUNCTIONS OUTPUT
"""

import hashlib
import re
import shutil
import sys
import tarfile
import tomllib
import zipfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
# That of Amazon Linux 2023, which the functions run on.
NEWEST_GLIBC = (2, 34)
# By the machine field of an ELF header.
ARCHITECTURES = {0x3E: "x86_64", 0xB7: "arm64"}
FUNCTION_NAME = re.compile(r"^( +)FunctionName: !Sub \$\{AWS::StackName}-fn-([a-z-]+)\n", re.MULTILINE)
BUILD_METHOD = "    Metadata: {BuildMethod: makefile}\n"
COPIED = ["LICENSE", "infra/state-machine.asl.json", "infra/iam-events.yaml", "infra/openapi.yaml"]


def main(settle: Path, binaries: Path, output: Path) -> None:
    template = (ROOT / "infra/template.yaml").read_text()
    functions = {match[2]: binaries / f"settle-fn-{match[2]}" for match in FUNCTION_NAME.finditer(template)}
    executables = [settle, *functions.values()]
    architectures = set(map(architecture_of, executables))
    if len(architectures) > 1:
        sys.exit(f"{settle} and the binaries in {binaries} are for several architectures")
    [architecture] = architectures

    package = output / "settle"
    shutil.rmtree(package, ignore_errors=True)
    for folder in ("bin", "functions"):
        (package / folder).mkdir(parents=True)
    for executable in executables:
        shutil.copy(executable, package / "bin")
    with ThreadPoolExecutor() as pool:
        list(pool.map(zip_function, functions.values(), (package / f"functions/{name}.zip" for name in functions)))
    link_twins(package.glob("*/*"))
    (package / "template.yaml").write_text(with_zips(template, architecture))
    (package / "samconfig.toml").write_text(without_build((ROOT / "samconfig.toml").read_text()))
    for file in COPIED:
        shutil.copy(ROOT / file, package)
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, package / folder)
    for page in (package / "docs").glob("*.md"):
        page.write_text(page.read_text().replace("](../infra/", "](../"))

    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    archive = output / f"settle-{version}-linux-{architecture}.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=1) as contents:
        contents.add(package, package.name)
    print(f"{archive}: {len(functions)} functions, {archive.stat().st_size / 1e6:.0f} MB")


def architecture_of(binary: Path) -> str:
    """Ends the program if Lambda could not run the binary."""
    if not binary.is_file():
        sys.exit(f"{binary} is missing: run `make dist`")
    contents = binary.read_bytes()
    architecture = ARCHITECTURES.get(int.from_bytes(contents[18:20], "little"))
    if not contents.startswith(b"\x7fELF") or not architecture:
        sys.exit(f"{binary} is not for Linux on x86-64 or arm64: build on Linux, or set CARGO_BUILD_TARGET")
    needed = max(((int(a), int(b)) for a, b in re.findall(rb"GLIBC_(\d+)\.(\d+)", contents)), default=NEWEST_GLIBC)
    if needed > NEWEST_GLIBC:
        sys.exit(
            f"{binary} needs GLIBC_{needed[0]}.{needed[1]}, and Lambda has {NEWEST_GLIBC[0]}.{NEWEST_GLIBC[1]}: "
            "build on Amazon Linux 2023 or Debian 12, or with cargo-zigbuild (see docs/installing.md)"
        )
    return architecture


def zip_function(binary: Path, destination: Path) -> None:
    # With no date in it, an unchanged function gives the same zip, and an upgrade leaves it alone.
    bootstrap = zipfile.ZipInfo("bootstrap")
    bootstrap.external_attr = 0o100755 << 16
    with zipfile.ZipFile(destination, "w") as archive:
        archive.writestr(bootstrap, binary.read_bytes(), zipfile.ZIP_DEFLATED)


def link_twins(files: Iterable[Path]) -> None:
    """The archive holds a file with several hard links once."""
    firsts: dict[bytes, Path] = {}
    for file in sorted(files):
        first = firsts.setdefault(hashlib.sha256(file.read_bytes()).digest(), file)
        if first != file:
            file.unlink()
            file.hardlink_to(first)


def with_zips(template: str, architecture: str) -> str:
    """Edits the text, so that its comments stay."""
    template = replace_once(r"( +#.*\n)* +CodeUri: \.\./functions\n", "", template)
    template = template.replace(BUILD_METHOD, "")
    template = replace_once(
        r"Default: x86_64\n( +)AllowedValues: .*",
        rf"Default: {architecture}\n\1AllowedValues: [{architecture}]",
        template,
    )
    return FUNCTION_NAME.sub(r"\g<0>\1CodeUri: functions/\2.zip\n", template)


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
