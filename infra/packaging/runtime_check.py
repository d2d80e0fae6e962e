"""Checks that Lambda can run a binary. Both `sam build` and `make dist` use it.

Usage: runtime_check.py BINARY
"""

import re
import sys
from pathlib import Path

# That of Amazon Linux 2023, which the functions run on.
NEWEST_GLIBC = (2, 34)
# By the machine field of an ELF header.
ARCHITECTURES = {0x3E: "x86_64", 0xB7: "arm64"}


def architecture_of(binary: Path) -> str:
    """Ends the program if Lambda could not run the binary."""
    if not binary.is_file():
        sys.exit(f"{binary} is missing: run `make dist`")
    contents = binary.read_bytes()
    architecture = ARCHITECTURES.get(int.from_bytes(contents[18:20], "little"))
    if not contents.startswith(b"\x7fELF") or not architecture:
        sys.exit(f"{binary} is not for Linux on x86-64 or arm64: build on Linux, or set CARGO_BUILD_TARGET")
    if needed := newer_glibc(contents):
        sys.exit(
            f"{binary} needs GLIBC_{needed}, and Lambda has {NEWEST_GLIBC[0]}.{NEWEST_GLIBC[1]}: "
            "build on Amazon Linux 2023 or Debian 12, or with cargo-zigbuild (see docs/installing.md)"
        )
    return architecture


def newer_glibc(contents: bytes) -> str | None:
    """The version that a binary needs and Lambda lacks, if any."""
    # Packed relocations came with 2.36, under a name in place of a number.
    if b"GLIBC_ABI_DT_RELR" in contents:
        return "ABI_DT_RELR"
    versions = [(int(major), int(minor)) for major, minor in re.findall(rb"GLIBC_(\d+)\.(\d+)", contents)]
    needed = max(versions, default=NEWEST_GLIBC)
    return f"{needed[0]}.{needed[1]}" if needed > NEWEST_GLIBC else None


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    architecture_of(Path(sys.argv[1]))
