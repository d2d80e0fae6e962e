"""The package, made from stand-in binaries that have only an ELF header and a version of glibc."""

import subprocess
import tarfile
import zipfile
from pathlib import Path

import dist
import pytest
from samtranslator.yaml_helper import yaml_parse


def binaries(directory: Path, machine: int = 0x3E) -> Path:
    programs = [f"settle-fn-{source.stem}" for source in dist.ROOT.glob("functions/src/bin/*.rs")]
    for name in ["settle", "terraform-provider-settle", *programs]:
        header = b"\x7fELF".ljust(18, b"\0") + machine.to_bytes(2, "little")
        (directory / name).write_bytes(header + b"GLIBC_2.4\0GLIBC_2.34\0" + name.encode())
    return directory


def bootstrap_in(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        assert archive.getinfo("bootstrap").external_attr >> 16 == 0o100755
        return archive.read("bootstrap")


def test_each_function_of_the_packaged_template_gets_the_zip_of_its_program(tmp_path: Path) -> None:
    dist.main(tmp_path / "settle", binaries(tmp_path, machine=0xB7), tmp_path / "dist")

    package = tmp_path / "dist/settle"
    template = yaml_parse((package / "template.yaml").read_text())
    programs = {function["logicalId"]: function["binary"] for function in dist.FUNCTIONS}
    for logical_id, resource in template["Resources"].items():
        if resource["Type"] == "AWS::Serverless::Function":
            assert "Metadata" not in resource
            expected = (tmp_path / programs.pop(logical_id)).read_bytes()
            assert bootstrap_in(package / resource["Properties"]["CodeUri"]) == expected
    assert not programs
    assert template["Parameters"]["Architecture"]["Default"] == "arm64"
    subprocess.run(["cfn-lint", package / "template.yaml"], check=True)


def test_the_archive_holds_each_program_once_and_the_sandbox_finds_it_beside_settle(tmp_path: Path) -> None:
    dist.main(tmp_path / "settle", binaries(tmp_path), tmp_path / "dist")

    [archive] = (tmp_path / "dist").glob("*-linux-x86_64.tar.gz")
    with tarfile.open(archive) as contents:
        files = [member.name for member in contents if member.isfile()]
    assert {"settle/bin/settle", "settle/state-machine.asl.json"} <= set(files)
    assert {"settle/bin/terraform-provider-settle", "settle/infra/terraform/main.tf"} <= set(files)
    (tmp_path / "unpacked").mkdir()
    subprocess.run(["tar", "xzf", archive], cwd=tmp_path / "unpacked", check=True)
    for name in dist.PROGRAMS:
        assert sum(name in file for file in files) == 1
        assert bootstrap_in(tmp_path / f"unpacked/settle/bin/{name}.zip") == (tmp_path / name).read_bytes()


def test_a_binary_that_needs_a_newer_glibc_is_refused_by_name(tmp_path: Path) -> None:
    door = binaries(tmp_path) / "settle-fn-door"
    door.write_bytes(door.read_bytes() + b"\0GLIBC_2.38\0")
    with pytest.raises(SystemExit, match=r"settle-fn-door needs GLIBC_2\.38"):
        dist.main(tmp_path / "settle", tmp_path, tmp_path / "dist")
    assert not (tmp_path / "dist").exists()
