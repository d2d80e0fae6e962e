"""Installs packages of conda-forge into a folder, with conda's own library, so that no conda program is needed.

Usage: install_from_conda.py FOLDER PACKAGE...
"""

import asyncio
import os
import sys

import rattler


async def main(folder: str, *packages: str) -> None:
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=folder, show_progress=False)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
    # rattler's threads may still call into Python while it shuts down, which aborts the process. So skip the shutdown.
    os._exit(0)
