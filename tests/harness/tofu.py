"""OpenTofu with providers from this machine."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.programs import find_program
from harness.subnetctl import Subnetctl


def overrides(directories: Mapping[str, Path]) -> str:
    """Settings by which each provider is taken from its directory, and none from a registry."""
    lines = [f'    "{source}" = {json.dumps(str(path))}' for source, path in directories.items()]
    return "\n".join(["provider_installation {", "  dev_overrides {", *lines, "  }", "}", ""])


def hashicorp(provider: str) -> dict[str, Path]:
    program = Path(find_program(f"terraform-provider-{provider}"))
    return {f"hashicorp/{provider}": program.resolve().parent}


def tofu_environment(subnetctl: Subnetctl, provider: str) -> dict[str, str]:
    """The binary's environment, in which OpenTofu needs no `tofu init`, and so no registry."""
    settings = subnetctl.write("tofurc", overrides(hashicorp(provider)))
    return subnetctl.env | {"TF_CLI_CONFIG_FILE": str(settings), "TF_INPUT": "false"}


def run_tofu(subnetctl: Subnetctl, provider: str, *args: str, code: int | None = 0) -> str:
    """What OpenTofu prints in the binary's directory. A `code` of None allows any."""
    done = subprocess.run(
        [find_program("tofu"), *args],
        cwd=subnetctl.directory,
        env=tofu_environment(subnetctl, provider),
        capture_output=True,
        text=True,
    )
    assert code in (None, done.returncode), done.stdout[-4000:] + done.stderr
    return done.stdout
