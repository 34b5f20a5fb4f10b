"""OpenTofu with a provider from this machine."""

import json
from pathlib import Path

from harness.programs import find_program
from harness.subnetctl import Subnetctl


def tofu_environment(subnetctl: Subnetctl, provider: str) -> dict[str, str]:
    """The binary's environment, in which OpenTofu needs no `tofu init`, and so no registry."""
    plugins = Path(find_program(f"terraform-provider-{provider}")).resolve().parent
    override = f'"hashicorp/{provider}" = {json.dumps(str(plugins))}'
    settings = subnetctl.write(
        "tofurc", f"provider_installation {{\n  dev_overrides {{\n    {override}\n  }}\n}}\n"
    )
    return subnetctl.env | {"TF_CLI_CONFIG_FILE": str(settings), "TF_INPUT": "false"}
