"""The settings and the commands with which an administrator deploys."""

import re
import tomllib

from dist import ROOT, without_build


def test_sam_uploads_the_code_even_if_the_bucket_has_an_object_of_its_name() -> None:
    source = (ROOT / "samconfig.toml").read_text()
    for config in (source, without_build(source)):
        assert tomllib.loads(config)["default"]["deploy"]["parameters"].get("force_upload") is True


def test_each_command_of_an_upgrade_gives_paused_and_no_other_parameter() -> None:
    """Without the flag, SAM would send the answers that `--guided` saved, and those include `Paused=false`."""
    section = (ROOT / "docs/installing.md").read_text().split("\n## Upgrading\n")[1].split("\n## ")[0]
    commands = re.findall(r"^ *(sam deploy .*)", section, re.MULTILINE)
    assert [command.partition(" --parameter-overrides ")[2] for command in commands] == [
        "Paused=true",
        "Paused=true",
        "Paused=false",
    ]
    assert not any("--guided" in command for command in commands)
