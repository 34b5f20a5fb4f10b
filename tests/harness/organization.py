"""A sandbox the size of a real organization: `python organization.py DIRECTORY` writes one."""

import json
import sys
from pathlib import Path
from typing import Any

ACCOUNTS = [str(100000000000 + number) for number in range(40)]
REGIONS = ["eu-central-1", "eu-west-1", "us-east-1", "us-west-2"]
SUBSCRIPTION = "5b3c2a10-0000-4000-8000-00000000a2e1"
HUB = (
    f"/subscriptions/{SUBSCRIPTION}/resourcegroups/net"
    "/providers/microsoft.network/virtualnetworks/hub"
)


def write_organization(directory: Path, mode: str = "dry_run") -> None:
    """Nothing has an owner. A rule gives one to the first AWS account and to the other clouds."""
    networks: list[dict[str, Any]] = []
    subnets: list[dict[str, Any]] = []

    def add(network: dict[str, Any], *inside: tuple[str, str | None, str]) -> None:
        networks.append({"tags": {}, **network})
        place = {key: network[key] for key in ("provider", "account", "region")}
        for id_, name, cidr in inside:
            row = {"id": id_, "name": name, "cidrs": [cidr], "network_id": network["id"]}
            subnets.append({**place, **row, "tags": {}})

    for number, account in enumerate(ACCOUNTS):
        for at, region in enumerate(REGIONS):
            place, stem = {"provider": "aws", "account": account, "region": region}, f"{number:02}"
            default = {"id": f"vpc-0def{stem}{at:011}", "cidrs": ["172.31.0.0/16"]}
            zones = [
                (f"subnet-0def{stem}{at}{n:010}", None, f"172.31.{16 * n}.0/20") for n in range(3)
            ]
            add({**place, **default, "is_default": True}, *zones)
        apps = [
            (f"subnet-0a{stem}{n:013}", f"app-{n}", f"10.{number}.{n}.0/24")
            for n in range(12 if number < 2 else 2)
        ]
        own = {"id": f"vpc-0a{stem}{0:013}", "name": f"team-{stem}"}
        add({**place, **own, "cidrs": [f"10.{number}.0.0/16"]}, *apps)
    azure = {"provider": "azure", "account": SUBSCRIPTION, "region": "westeurope"}
    add(
        {**azure, "id": HUB, "name": "hub", "cidrs": ["10.100.0.0/16"]},
        (f"{HUB}/subnets/data", "data", "10.100.0.0/24"),
    )
    shared = {"id": "projects/acme-prod/global/networks/shared", "name": "shared", "cidrs": []}
    add(
        {"provider": "gcp", "account": "acme-prod", "region": "global", **shared},
        ("projects/acme-prod/regions/europe-west3/subnetworks/gke", "gke", "10.101.0.0/20"),
    )
    subnets[-1]["region"] = "europe-west3"

    scope = f'name = "acme"\nsandbox = "estate.json"\n[aws]\nregions = {json.dumps(REGIONS)}\n'
    tables = {"aws.accounts": ACCOUNTS, "gcp.projects": ["acme-prod"]}
    for name, ids in {**tables, "azure.subscriptions": [SUBSCRIPTION]}.items():
        for id_ in ids:
            scope += f'[[{name}]]\nid = "{id_}"\nwritable = true\n'
    scope += f'[auto_import]\nmode = "{mode}"\n'
    for id_ in (ACCOUNTS[0], "acme-prod", SUBSCRIPTION):
        scope += f'[[auto_import.account_defaults]]\naccount = "{id_}"\n'
        scope += 'tags = { owner = "team-net" }\n'
    scope += '[claims.web]\nnetwork = "team-02"\nprefix_length = 22\nowner = "team-web"\n'
    scope += 'zones = ["us-west-2a"]\n'

    directory.mkdir(parents=True, exist_ok=True)
    estate = {"format_version": 1, "networks": networks, "subnets": subnets}
    (directory / "estate.json").write_text(json.dumps(estate))
    (directory / "subnetctl.toml").write_text(scope)


if __name__ == "__main__":
    write_organization(Path(sys.argv[1]), *sys.argv[2:])
