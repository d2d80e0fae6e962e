"""The package, made from stand-in binaries that have only an ELF header and a version of glibc."""

import re
import subprocess
import tarfile
import zipfile
from pathlib import Path

import dist
import pytest


def binaries(directory: Path, machine: int = 0x3E) -> Path:
    for name in ["settle", *(f"settle-fn-{source.stem}" for source in dist.ROOT.glob("functions/src/bin/*.rs"))]:
        header = b"\x7fELF".ljust(18, b"\0") + machine.to_bytes(2, "little")
        (directory / name).write_bytes(header + b"GLIBC_2.4\0GLIBC_2.34\0" + name.encode())
    return directory


def test_each_function_of_the_packaged_template_gets_its_own_executable_binary(tmp_path: Path) -> None:
    dist.main(tmp_path / "settle", binaries(tmp_path, machine=0xB7), tmp_path / "dist")

    package = tmp_path / "dist/settle"
    template = (package / "template.yaml").read_text()
    zips = re.findall(r"-fn-(\S+)\n +CodeUri: (\S+)", template)
    assert len(zips) == template.count("CodeUri") == template.count("AWS::Serverless::Function")
    for name, path in zips:
        with zipfile.ZipFile(package / path) as archive:
            assert archive.read("bootstrap").endswith(f"settle-fn-{name}".encode())
            assert archive.getinfo("bootstrap").external_attr >> 16 == 0o100755
    assert "Default: arm64" in template
    subprocess.run(["cfn-lint", package / "template.yaml"], check=True)
    [archive_path] = (tmp_path / "dist").glob("*-linux-arm64.tar.gz")
    with tarfile.open(archive_path) as contents:
        assert {"settle/bin/settle", "settle/state-machine.asl.json"} <= set(contents.getnames())


def test_functions_with_the_same_binary_are_archived_once_and_unpack_whole(tmp_path: Path) -> None:
    shared = (binaries(tmp_path) / "settle-fn-create-role").read_bytes()
    (tmp_path / "settle-fn-delete-role").write_bytes(shared)
    dist.main(tmp_path / "settle", tmp_path, tmp_path / "dist")

    [archive_path] = (tmp_path / "dist").glob("*.tar.gz")
    with tarfile.open(archive_path) as contents:
        assert sum(member.islnk() for member in contents) == 2
    (tmp_path / "unpacked").mkdir()
    subprocess.run(["tar", "xzf", archive_path], cwd=tmp_path / "unpacked", check=True)
    assert (tmp_path / "unpacked/settle/bin/settle-fn-delete-role").read_bytes() == shared
    with zipfile.ZipFile(tmp_path / "unpacked/settle/functions/delete-role.zip") as archive:
        assert archive.read("bootstrap") == shared


def test_sam_builds_each_function_apart_and_does_not_copy_the_first() -> None:
    template, function = (dist.ROOT / "infra/template.yaml").read_text(), "Type: AWS::Serverless::Function\n"
    assert template.count(function + dist.BUILD_METHOD) == template.count(function) > 0


def test_a_binary_that_needs_a_newer_glibc_is_refused_by_name(tmp_path: Path) -> None:
    plan = binaries(tmp_path) / "settle-fn-plan"
    plan.write_bytes(plan.read_bytes() + b"\0GLIBC_2.38\0")
    with pytest.raises(SystemExit, match=r"settle-fn-plan needs GLIBC_2\.38"):
        dist.main(tmp_path / "settle", tmp_path, tmp_path / "dist")
    assert not (tmp_path / "dist").exists()
