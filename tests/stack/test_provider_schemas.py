"""The attributes that are read from states and plans, against the providers' own schemas."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import find_program

SOURCE = (Path(__file__).parents[2] / "src/formats/terraform/resources.rs").read_text()
STRINGS = (["list", "string"], ["set", "string"])
SHAPES = {"prefix_length": ("number",), "address_space": STRINGS, "address_prefixes": STRINGS}
"""What is not one string."""
PARENTS = {"google": "network", "azurerm": "virtual_network_name"}
OTHERS = {
    "google": [
        ("google_compute_network", "auto_create_subnetworks"),
        ("google_compute_subnetwork", "project"),
        ("google_compute_subnetwork", "region"),
    ],
    "azurerm": [
        ("azurerm_virtual_network", "subnet"),
        ("azurerm_virtual_network", "location"),
        ("azurerm_subnet", "resource_group_name"),
    ],
}
"""What says where a resource is, and which subnets come with a network."""


def resource_schemas(provider: str, directory: Path):
    plugins = Path(find_program(f"terraform-provider-{provider}")).resolve().parent
    # An override needs no `tofu init`, and so no registry.
    override = f'"hashicorp/{provider}" = {json.dumps(str(plugins))}'
    settings = directory / "tofurc"
    settings.write_text(f"provider_installation {{\n  dev_overrides {{\n    {override}\n  }}\n}}\n")
    (directory / "main.tf").write_text(f'provider "{provider}" {{}}\n')
    done = subprocess.run(
        [find_program("tofu"), "providers", "schema", "-json"],
        cwd=directory,
        env={"HOME": str(directory), "TF_CLI_CONFIG_FILE": str(settings)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    [schema] = json.loads(done.stdout)["provider_schemas"].values()
    return schema["resource_schemas"]


@pytest.mark.parametrize("provider", list(PARENTS))
def test_every_attribute_that_is_read_exists(provider: str, tmp_path: Path):
    schemas = resource_schemas(provider, tmp_path)
    rows = re.findall(rf'\("({provider}_\w+)", \w+, (\w+), &(\[.*\])\),', SOURCE)
    assert len(rows) == SOURCE.count(f'"{provider}_') > 0

    for name, attribute in OTHERS[provider]:
        assert attribute in schemas[name]["block"]["attributes"], (name, attribute)

    for name, kind, ranges in rows:
        block = schemas[name]["block"]
        read = ["id", "name", *json.loads(ranges)]
        if provider == "google":
            read.append("self_link")
        if kind not in ("Network", "Hub"):
            read.append(PARENTS[provider])
        for attribute in read:
            assert re.search(rf"^    {attribute}: ", SOURCE, re.MULTILINE), attribute
            if attribute == "secondary_ip_range":
                nested = block["block_types"][attribute]
                assert nested["nesting_mode"] in ("list", "set")
                assert nested["block"]["attributes"]["ip_cidr_range"]["type"] == "string"
            else:
                shape = block["attributes"][attribute]["type"]
                assert shape in SHAPES.get(attribute, ("string",)), (name, attribute)
