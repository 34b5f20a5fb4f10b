"""A sandbox of a company that grew without a plan: `python enterprise.py DIRECTORY [ACCOUNTS]`.

Seven accounts in ten are on AWS, and the rest on Google Cloud and Azure. All were set up from the
same templates, so names repeat. Some have lost their tags, copied a range, or filled a subnet.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

Row = dict[str, Any]

TEAMS = ["payments", "search", "data", "web", "mobile", "identity", "billing", "ml", "support"]
TEAMS += ["logistics", "security", "ads", "catalog"]
STAGES = ["prod", "staging", "dev"]
REGIONS = ["eu-central-1", "eu-west-1", "us-east-1", "us-west-2"]
TRANSIT_GATEWAY = "tgw-0a1b2c3d4e5f60718"

SCOPE = f"""name = "acme"
sandbox = "estate.json"
required_tags = ["owner", "env"]

[aws]
regions = {json.dumps(REGIONS)}

[pools.company]
cidrs = ["10.0.0.0/8"]

[pools.europe]
parent = "company"
cidrs = ["10.0.0.0/10"]
description = "Networks in Frankfurt, Dublin and Amsterdam"

[pools.previews]
parent = "company"
cidrs = ["10.250.0.0/16"]

[[external]]
name = "head office"
cidrs = ["10.3.0.0/20"]
connected = true

[leases.previews]
pool = "previews"
prefix_length = 24
owner = "team-web"
env = "dev"
ttl = "3d"
"""


def _aws_id(kind: str, *parts: object) -> str:
    return f"{kind}-0{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"


class Enterprise:
    def __init__(self, accounts: int = 40) -> None:
        self.networks: list[Row] = []
        self.subnets: list[Row] = []
        self.scope = SCOPE
        for number in range(accounts):
            add = {7: self._gcp, 8: self._azure, 9: self._azure if number % 20 < 10 else self._gcp}
            add.get(number % 10, self._aws)(number)
        self._claims()

    def write(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        estate = {"format_version": 1, "networks": self.networks, "subnets": self.subnets}
        (directory / "estate.json").write_text(json.dumps(estate))
        (directory / "subnetctl.toml").write_text(self.scope)

    def first(self, provider: str) -> Row:
        """The first network of a cloud that somebody made."""
        return next(it for it in self.networks if it["provider"] == provider and it.get("name"))

    def _aws(self, number: int) -> None:
        account = str(100000000000 + number * 7919)
        self._account("aws.accounts", account, _name(number))
        for region in REGIONS:
            place = {"provider": "aws", "account": account, "region": region}
            default: Row = {**place, "id": _aws_id("vpc", number, region), "is_default": True}
            self.networks.append({**default, "cidr": "172.31.0.0/16"})
            for at, zone in enumerate("abc"):
                row = {"id": _aws_id("subnet", number, region, zone), "zone": region + zone}
                row |= {"network_id": default["id"], "cidr": f"172.31.{16 * at}.0/20"}
                self.subnets.append(row)
        region = REGIONS[number % 2]
        network = {"provider": "aws", "account": account, "region": region, "name": "main"}
        network |= {"id": _aws_id("vpc", number), "cidr": f"{_block(number)}.0.0/16"}
        peers = [TRANSIT_GATEWAY] if number % 3 == 0 else []
        subnets = [
            {"id": _aws_id("subnet", number, name), "name": name, "zone": region + name[-1]}
            for name in (f"{tier}-{zone}" for tier in ("public", "private", "db") for zone in "abc")
        ]
        self._add(number, {**network, "peers": peers}, subnets)

    def _gcp(self, number: int) -> None:
        project, region = f"acme-{_name(number)}", "europe-west3"
        self._account("gcp.projects", project, None)
        network = {"provider": "gcp", "account": project, "name": "main"}
        path = f"projects/{project}/regions/{region}/subnetworks"
        subnets = [{"id": f"{path}/{name}", "region": region} for name in ("gke", "apps", "db")]
        self._add(number, {**network, "id": f"projects/{project}/global/networks/main"}, subnets)

    def _azure(self, number: int) -> None:
        subscription = f"5b3c{number:04x}-7d1e-4c52-9a30-6f0e2b8d41a7"
        self._account("azure.subscriptions", subscription, _name(number))
        path = (
            f"/subscriptions/{subscription}/resourcegroups/rg-network"
            "/providers/microsoft.network/virtualnetworks/vnet-main"
        )
        network = {"provider": "azure", "account": subscription, "region": "westeurope"}
        network |= {"id": path, "name": "vnet-main", "cidr": f"{_block(number)}.0.0/16"}
        subnets = [{"id": f"{path}/subnets/{name}"} for name in ("aks", "apps", "db", "endpoints")]
        self._add(number, network, subnets)

    def _account(self, table: str, id_: str, name: str | None) -> None:
        self.scope += f'\n[[{table}]]\nid = "{id_}"\nwritable = true\n'
        self.scope += f'name = "{name}"\n' if name else ""

    def _add(self, number: int, network: Row, subnets: list[Row]) -> None:
        labels = {"owner": f"team-{TEAMS[number % len(TEAMS)]}", "env": STAGES[number % 3]}
        self.networks.append({**network, **(labels if number % 4 != 1 else {})})
        for at, subnet in enumerate(subnets):
            turn = number * 5 + at
            free = 0 if turn % 23 == 0 else turn % 40 + 1 if turn % 7 == 0 else 120 + turn % 100
            row = {"network_id": network["id"], "cidr": f"{_block(number)}.{at}.0/24"}
            is_tagged = number % 4 != 1 and turn % 6 != 0
            self.subnets.append(
                {**subnet, **row, "available_ips": free, **(labels if is_tagged else {})}
            )

    def _claims(self) -> None:
        places = {
            "aws": 'zones = ["eu-central-1a", "eu-central-1b"]',
            "gcp": 'region = "europe-west3"\nwithin = "10.200.0.0/16"',
            "azure": "",
        }
        labels = 'owner = "team-data"\nenv = "prod"\n'
        for provider, place in places.items():
            self.scope += f"\n[claims.reporting-{provider}]\nprefix_length = 24\n{place}\n"
            self.scope += f'network = "{self.first(provider)["id"]}"\n{labels}'
        self.scope += f'\n[claims.checkout-eu]\npool = "europe"\nprefix_length = 18\n{labels}'
        untagged = (it for it in self.subnets if "owner" not in it and it["id"].startswith("/"))
        self.scope += f'\n[[imports]]\nresource = "{next(untagged)["id"]}"\n{labels}'


def _name(number: int) -> str:
    """Such as `search-staging`, and with a number once those run out."""
    name = f"{TEAMS[number % len(TEAMS)]}-{STAGES[number % 3]}"
    lap = number // (len(TEAMS) * len(STAGES))
    return f"{name}-{lap + 1}" if lap else name


def _block(number: int) -> str:
    """The first half of an account's addresses. Some kept those of the template."""
    return "10.0" if number % 6 == 0 or number == 8 else f"10.{number % 190}"


if __name__ == "__main__":
    Enterprise(*map(int, sys.argv[2:])).write(Path(sys.argv[1]))
